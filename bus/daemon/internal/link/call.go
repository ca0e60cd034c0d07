package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/projections"
)

// callKind says what a message between a caller and an owner is.
type callKind string

const (
	asking    callKind = "request"
	progress  callKind = "progress"
	answering callKind = "answer"
	greets    callKind = "greeting"
	welcomes  callKind = "welcome"
)

// call is one message of a request to an owner. The hub stores none, so the caller
// repeats the request until it is answered, and the owner serves it once.
type call struct {
	Kind callKind `json:"kind"`
	ID   string   `json:"id"`
	// For is the owner's connection, so that a request cannot be replayed on a later one.
	For   string          `json:"for,omitempty"`
	Verb  string          `json:"verb,omitempty"`
	Body  json.RawMessage `json:"body,omitempty"`
	Error *bus.Error      `json:"error,omitempty"`
}

const (
	repeatEvery   = time.Second
	reachPatience = 3 * time.Second
	// callPatience is how long either side of a call waits while the other is silent.
	callPatience = 20 * time.Second
)

type callKey struct {
	peer bus.Machine
	id   string
}

// served is a request of another machine.
type served struct {
	cancel context.CancelFunc
	// expiry cancels the request and drops its answer, once the caller has stopped repeating it.
	expiry     *time.Timer
	connection string
	answer     *call
}

// WhileInReach follows a machine and runs work, which it ends with the cause once the machine has been out of
// reach for callPatience. The work does not begin unless the machine is in reach within
// reachPatience, which allows for a machine that has just come back.
func (l *Link) WhileInReach(ctx context.Context, to bus.Machine, work func(context.Context) error) error {
	patience, cancel := context.WithTimeout(ctx, reachPatience)
	defer cancel()
	defer l.Follow(ctx, to)()
	if !l.await(patience, func() bool { return l.hub.CheckReach(to, l.member(to).facts()) == nil }) {
		if err := cmp.Or(context.Cause(ctx), l.Reach(to)); err != nil {
			return err
		}
	}
	ctx, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer end(nil)
	reached := time.Now()
	watching.Go(func() {
		every(ctx, repeatEvery, nil, func() {
			if err := l.Reach(to); err == nil {
				reached = time.Now()
			} else if time.Since(reached) > callPatience {
				end(err)
			}
		})
	})
	return work(ctx)
}

// Call asks the owner of a session, under WhileInReach, and returns its answer. request
// is called for each repeat; report may be nil. The owner ends a request that is no
// longer repeated after callPatience.
func (l *Link) Call(ctx context.Context, to bus.Machine, verb string, request func() json.RawMessage, report func(bus.Progress)) (body json.RawMessage, _ error) {
	key, answers := callKey{to, rand.Text()}, make(chan call, 16)
	l.mu.Lock()
	l.calling[key] = answers
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.calling, key)
	}()

	err := l.WhileInReach(ctx, to, func(ctx context.Context) error {
		for repeat := time.After(0); ; {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-repeat:
				repeat = time.After(repeatEvery)
				l.sendCall(to, call{Kind: asking, ID: key.id, Verb: verb, Body: request()})
			case answer := <-answers:
				var step bus.Progress
				switch {
				case answer.Error != nil:
					return answer.Error
				case answer.Kind == answering:
					body = answer.Body
					return nil
				case report != nil && json.Unmarshal(answer.Body, &step) == nil:
					report(step)
				}
			}
		}
	})
	return body, err
}

// sendCall may lose the message. The caller's next repeat makes up for that.
func (l *Link) sendCall(to bus.Machine, m call) {
	l.mu.Lock()
	c, p := l.conn, l.member(to)
	if p != nil {
		m.For = p.Last.Connection
	}
	l.mu.Unlock()
	if c != nil && p != nil {
		_ = c.nc.PublishMsg(p.channel.Encrypt(hubwire.CallSubject(to, l.name), Encode(m)))
	}
}

// hearCall passes on an answer, or serves a request. Requests outlive the connection, so they
// run under the context run, and in calls.
func (c *connection) hearCall(run context.Context, calls *sync.WaitGroup, msg *nats.Msg) {
	from := hubwire.Author(msg.Subject)
	if from == c.name {
		c.answerProbe(msg)
		return
	}
	var m call
	switch {
	case !decrypt(c.Link, msg, &m):
		return
	case m.Kind == greets:
		c.answerGreeting(from, m)
		return
	case m.Kind == welcomes:
		c.hearWelcome(from, m)
		return
	}

	key := callKey{from, m.ID}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch s := c.serving[key]; {
	case m.Kind == answering || m.Kind == progress:
		select {
		case c.calling[key] <- m:
		default:
		}
	case m.For != c.id || m.Kind != asking || c.member(from) == nil || c.member(from).Revoked:
	case s == nil:
		ctx := c.begin(run, key, m.Verb)
		calls.Go(func() { c.serve(ctx, key, m) })
	default:
		s.connection = c.id
		s.expiry.Reset(callPatience)
		if answer := s.answer; answer != nil {
			calls.Go(func() { c.sendCall(from, call{Kind: answering, ID: m.ID, Body: answer.Body, Error: answer.Error}) })
		}
	}
}

// begin records a request, and forgets the requests that can no longer be repeated. The
// caller holds mu.
func (c *connection) begin(run context.Context, key callKey, verb string) context.Context {
	maps.DeleteFunc(c.serving, func(_ callKey, s *served) bool { return s.connection != c.id && s.answer == expired })
	ctx, cancel := context.WithCancel(run)
	s, l := &served{cancel: cancel, connection: c.id}, c.Link
	s.expiry = time.AfterFunc(callPatience, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		// A request that does no harm if it is replayed need not be remembered.
		if s.answer = expired; wire.Verbs[verb] != nil && wire.Verbs[verb].Remote == wire.ForAnyMember || slices.Contains(l.Replayable, verb) {
			delete(l.serving, key)
		}
		cancel()
	})
	c.serving[key] = s
	return ctx
}

// expired stands for the answer to a request that its caller has stopped repeating.
var expired = &call{Error: projections.ErrRequestExpired}

func (l *Link) serve(ctx context.Context, key callKey, request call) {
	body, err := l.Host.Answer(ctx, key.peer, request.Verb, request.Body, func(step bus.Progress) {
		l.sendCall(key.peer, call{Kind: progress, ID: key.id, Body: Encode(step)})
	})
	if ctx.Err() != nil {
		// The caller has gone, or will ask the next daemon.
		return
	}
	if len(body) > maxPacket {
		err = projections.ErrAnswerTooLarge
	}
	answer := call{Kind: answering, ID: key.id, Body: body}
	if err != nil {
		answer.Body, answer.Error = nil, bus.ErrorOf(err)
	}
	l.mu.Lock()
	if s := l.serving[key]; s != nil && s.answer == nil {
		s.answer = &answer
		s.cancel()
	}
	l.mu.Unlock()
	l.sendCall(key.peer, answer)
}
