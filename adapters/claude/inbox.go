package claude

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/events"
)

const (
	// maxFrame is the most that the client itself takes: 1,048,576 characters.
	maxFrame = 4 << 20
	// maxExpected is more than a client holds or queues.
	maxExpected = 256
)

// inboxes are the sockets on which clients answer the bus. Each sender has its own, so
// that a reply names its addressee. They are safe for concurrent use.
type inboxes struct {
	adapter *Adapter
	ctx     context.Context
	stop    context.CancelFunc
	serving sync.WaitGroup

	mu        sync.Mutex
	listening map[string]bool
	// expected holds the latest letters of each session, and heard its answers that are not observed yet.
	expected map[events.SessionID][]events.Input
	heard    map[events.SessionID][]answer
}

// answer is a client's word that some mail will not reach its queue.
type answer struct {
	input  events.Input
	reason events.Reason
	cause  string
	// held and letIn tell of a hold that leaves no record.
	held, letIn bool
}

func (n answer) apply(t *track.Tracker, now events.Time) {
	// A daemon that has restarted knows the attempt only of what is held.
	if n.input.Attempt == 0 {
		n.input.Attempt = t.HeldAttempt(n.input.ID)
	}
	if n.cause == "" && t.Gate != events.GateRefuse {
		n.cause = `the session refuses messages from outside; set "crossSessionInbound" to "accept" in the settings that it was started with`
	}
	switch n.input.At = now; {
	case n.input.Attempt == 0:
	case n.held:
		t.HeldUnrecorded(n.input)
	case n.letIn:
		t.LetIn(n.input)
	default:
		t.TurnedAway(n.input, n.reason, n.cause)
	}
}

func (b *inboxes) open(a *Adapter) {
	b.adapter = a
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.listening, b.expected, b.heard = map[string]bool{}, map[events.SessionID][]events.Input{}, map[events.SessionID][]answer{}
}

func (b *inboxes) close() {
	b.mu.Lock()
	b.stop()
	b.mu.Unlock()
	b.serving.Wait()
}

// ownMark is in the name of this daemon's inboxes.
func (b *inboxes) ownMark() string {
	return fmt.Sprintf("%s%06x-", envelope.BusMark, events.DigestOf(b.adapter.opts.Home)&0xffffff)
}

// address returns a sender's inbox beside a session's own. The client answers nowhere else.
func (b *inboxes) address(beside string, sender events.Digest) string {
	dir, name := beside[:strings.LastIndexAny(beside, `/\`)+1], b.ownMark()+strconv.FormatUint(uint64(sender), 36)
	if socket.IsPipe(beside) {
		return envelope.Scheme + dir + "cc-msg-" + name
	}
	return envelope.Scheme + dir + name + ".sock"
}

// listen opens an inbox of this daemon's, unless it is open.
func (b *inboxes) listen(address string) error {
	_, name, own := strings.Cut(address, b.ownMark())
	sender, err := strconv.ParseUint(strings.TrimSuffix(name, ".sock"), 36, 64)
	b.mu.Lock()
	defer b.mu.Unlock()
	if !own || err != nil || b.listening[address] || b.ctx.Err() != nil {
		return err
	}
	listener, err := socket.Listen(strings.TrimPrefix(address, envelope.Scheme))
	if err != nil {
		return err
	}
	b.listening[address] = true
	b.serving.Go(func() {
		<-b.ctx.Done()
		_ = listener.Close()
	})
	b.serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			b.serving.Go(func() { b.serve(conn, events.Digest(sender)) })
		}
	})
	return nil
}

func (b *inboxes) serve(conn net.Conn, sender events.Digest) {
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxFrame)
	for lines.Scan() {
		var f frame
		if json.Unmarshal(lines.Bytes(), &f) != nil {
			continue
		}
		from, known := b.adapter.registry.find(f.From)
		switch e, _ := envelope.Open(f.Message.Content); {
		case f.Type == "control":
			b.hear(f, from)
		case f.Type == "user" && known && strings.TrimSpace(e.Body) != "":
			b.adapter.host.Reply(from.Session, sender, events.DeriveID(string(f.ID), e.Body), e.Body)
		}
	}
}

// hear takes word of a message that is turned away. A hold and a release are in the
// transcript, but not that of a run with -p.
func (b *inboxes) hear(f frame, from entry) {
	var n answer
	switch {
	case from.Entrypoint == "sdk-cli" && (f.Status == "held" || f.Status == "delivered"):
		n.held, n.letIn = f.Status == "held", f.Status == "delivered"
	case f.Status == "denied":
		n.reason, n.cause = events.ReasonRefused, "a person declined it"
	case f.Status == "expired" && f.Detail == "refused":
		n.reason = events.ReasonRefused
	case f.Status == "dropped":
		n.reason, n.cause = events.ReasonDropped, "the session's guard dropped it: "+events.Preview(f.DropReason)
	case f.Status == "expired":
		n.reason = events.ReasonExpired
	default:
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range append(f.Dropped, f.Original) {
		n.input = events.Input{ID: id, Source: events.FromBus}
		to := from.Session
		for addressee, letters := range b.expected {
			for _, in := range letters {
				if in.ID == id {
					n.input, to = in, addressee
				}
			}
		}
		if to != "" && len(b.heard[to]) < maxExpected {
			b.heard[to] = append(b.heard[to], n)
			b.adapter.host.Touch(to)
		}
	}
}

func (b *inboxes) expect(letter events.Letter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	letters := b.expected[letter.To]
	in := events.Input{ID: letter.ID, Source: events.FromBus, Attempt: letter.Attempt}
	b.expected[letter.To] = append(letters[max(len(letters)+1-maxExpected, 0):], in)
}

// answers returns what a session has said since the last call.
func (b *inboxes) answers(id events.SessionID) []answer {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.heard, id)
	return b.heard[id]
}

func (b *inboxes) forget(id events.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.expected, id)
}

// handOn has what is said about a session's letters go to the one that /clear has replaced it with.
func (b *inboxes) handOn(from, to events.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected[to] = append(b.expected[from], b.expected[to]...)
	delete(b.expected, from)
}
