package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	fastjson "github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// MaxRequest is the most bytes that the daemon takes in one request, other than one that adds tasks.
const MaxRequest = wire.MaxRequest

const (
	// restartPause lets a daemon that is stopping finish before it is started again.
	restartPause = 250 * time.Millisecond
	// maxFutileTries bounds the tries in a row that each fail within futileWithin.
	maxFutileTries = 20
	futileWithin   = time.Second
)

var errDaemonLost = errors.New("lost the connection to the daemon")

// call makes a request that has no timeout.
func call[Request, Answer any](ctx context.Context, c *Client, verb wire.Typed[Request, Answer], request Request) (Answer, error) {
	return callWithin(ctx, c, verb, &request, new(Duration))
}

// callWithin makes a request, and again whenever the daemon is lost before it answers. Each try has the
// same key, by which the daemon knows a request that it has carried out. timeout is the request's own
// field, and is counted down so that a repeat keeps the deadline. Zero, for no limit, stays zero.
//
// The daemon ends a wait at the deadline. If the daemon is silent then, the error is errSilent.
func callWithin[Request, Answer any](ctx context.Context, c *Client, verb wire.Typed[Request, Answer], request *Request, timeout *Duration) (Answer, error) {
	answer, _, err := callInDoubt(ctx, c, verb, request, timeout)
	return answer, err
}

// callInDoubt is callWithin, and also says whether a daemon may have had the request without answering it.
func callInDoubt[Request, Answer any](ctx context.Context, c *Client, verb wire.Typed[Request, Answer], request *Request, timeout *Duration) (answer Answer, doubt bool, err error) {
	key, start, limit := rand.Text(), time.Now(), *timeout
	within, cancel := c.untilSilent(ctx, limit)
	defer cancel()
	try := func() error {
		nc, err := c.attentive(within)
		if err != nil {
			return err
		}
		if limit != 0 {
			*timeout = max(limit-Duration(time.Since(start)), Duration(time.Millisecond))
		}
		data, err := encodeRequest(verb.Verb, c.caller(ctx), request)
		if err != nil {
			return err
		}
		reply, err := exchange(within, nc, verb.Verb, key, data)
		if doubt = err != nil && (errors.Is(err, errDaemonLost) || errors.Is(err, within.Err())); err != nil {
			return err
		}
		return fastjson.Unmarshal(reply, &answer)
	}
	for futile := 0; ; futile++ {
		began := time.Now()
		if err = try(); !errors.Is(err, errDaemonLost) {
			break
		}
		if time.Since(began) > futileWithin {
			futile = 0
		}
		if futile == maxFutileTries {
			return answer, doubt, Errorf(CodeUnavailable, "%v; see %s", err, c.paths.DaemonLog())
		}
		if err = pause(within, restartPause); err != nil {
			break
		}
	}
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		err = errSilent
	}
	return answer, doubt, err
}

// encodeRequest returns the request's fields with the caller beside them.
func encodeRequest[Request any](verb *wire.Verb, caller Caller, request Request) ([]byte, error) {
	data, requestErr := json.Marshal(request)
	from, callerErr := json.Marshal(caller)
	fields := map[string]json.RawMessage{"caller": from}
	if err := cmp.Or(requestErr, callerErr, json.Unmarshal(data, &fields)); err != nil {
		return nil, Errorf(CodeBadRequest, "%v", err)
	}
	data, _ = json.Marshal(fields) // Each field is valid JSON by now.
	if err := verb.CheckSize(data); err != nil {
		return nil, Errorf(CodeBadRequest, "%v", err)
	}
	return data, nil
}

// exchange sends one request and returns the final answer. The daemon drops a
// request once nobody listens for its answer, so the inbox is this call's own.
func exchange(ctx context.Context, nc *nats.Conn, verb *wire.Verb, key string, data []byte) ([]byte, error) {
	inbox, err := nc.SubscribeSync(nc.NewInbox())
	if err != nil {
		return nil, errDaemonLost
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only when the connection, and so the inbox, is gone.

	request := &nats.Msg{Subject: verb.Subject(), Reply: inbox.Subject, Data: data, Header: nats.Header{wire.RequestHeader: {key}}}
	report, _ := ctx.Value(progressKey{}).(func(Progress))
	if report != nil {
		request.Header.Set(wire.ProgressHeader, "1")
	}
	if err := nc.PublishMsg(request); err != nil {
		return nil, errDaemonLost
	}
	for {
		reply, err := inbox.NextMsgWithContext(ctx)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			return nil, errDaemonLost
		case reply.Header.Get(wire.StoppingHeader) != "":
			continue // No daemon can take the repeat before this one has closed the connection.
		case reply.Header.Get(micro.ErrorCodeHeader) != "":
			return nil, decodeError(reply.Data)
		case reply.Header.Get(wire.ProgressHeader) == "":
			return reply.Data, nil
		}
		var progress Progress
		if report != nil && json.Unmarshal(reply.Data, &progress) == nil {
			report(progress)
		}
	}
}

func decodeError(data []byte) error {
	var body struct {
		Error Error `json:"error"`
	}
	if err := json.Unmarshal(data, &body); err != nil {
		return fmt.Errorf("reading the daemon's error: %w", err)
	}
	return &body.Error
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
