// These tests hold a real daemon to its NATS contract, as a plain NATS client sees it.
package wire_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

// rig is a daemon, a simulated session named worker, and a connection with the user's key.
type rig struct {
	t      *testing.T
	ctx    context.Context
	box    *sandbox.Sandbox
	daemon *daemontest.Daemon
	worker *claudesim.Session
	nc     *nats.Conn
	js     jetstream.JetStream
	// violations has the server's refusals of what nc published.
	violations chan error
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	t.Cleanup(cancel)
	box := livetest.Sandbox(t)
	worker, err := claudesim.Start(box, claudesim.Options{Name: "worker"})
	livetest.Must(t, err)
	t.Cleanup(func() { livetest.Must(t, worker.Close()) })
	r := &rig{t: t, ctx: ctx, box: box, daemon: daemontest.Start(t, box), worker: worker, violations: make(chan error, 100)}
	r.connect()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	livetest.Must(r.t, err)
}

func (r *rig) dial(options ...nats.Option) *nats.Conn {
	r.t.Helper()
	key, err := nats.NkeyOptionFromSeed(r.daemon.Env.NkeyFile)
	r.must(err)
	nc, err := nats.Connect(r.daemon.Env.NatsURL, append(options, key, nats.NoReconnect())...)
	r.must(err)
	r.t.Cleanup(nc.Close)
	return nc
}

func (r *rig) connect() {
	r.t.Helper()
	r.nc = r.dial(nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			r.violations <- err
		}
	}))
	var err error
	r.js, err = jetstream.New(r.nc)
	r.must(err)
}

func (r *rig) restart() {
	r.t.Helper()
	r.daemon.Restart()
	r.connect()
}

func (r *rig) request(verb, payload string) *nats.Msg {
	r.t.Helper()
	reply, err := r.nc.RequestWithContext(r.ctx, "ccbus.api.v1."+verb, []byte(payload))
	r.must(err)
	return reply
}

// ask calls a verb that must succeed.
func ask[Answer any](r *rig, verb, payload string) Answer {
	r.t.Helper()
	reply := r.request(verb, payload)
	if code := reply.Header.Get("Nats-Service-Error-Code"); code != "" {
		r.t.Fatalf("%s %.200s: %s", verb, payload, reply.Data)
	}
	return decode[Answer](r.t, reply.Data)
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatalf("%v in %.200q", err, data)
	}
	return value
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

func (r *rig) sendAndAwait(body string) bus.Receipt {
	r.t.Helper()
	receipt := ask[bus.Receipt](r, "send", `{"to":"worker","awaitAck":true,"body":`+quoted(body)+`}`)
	if receipt.State != bus.Acked {
		r.t.Fatalf("not acked: %+v", receipt)
	}
	return receipt
}

func (r *rig) drained() bus.Session {
	r.t.Helper()
	return ask[bus.Session](r, "wait", `{"session":"worker","until":"drained"}`)
}

// history is all that the daemon says has happened to the worker.
func (r *rig) history() string {
	r.t.Helper()
	session := r.drained()
	data, err := json.Marshal([]any{
		session.QueueGeneration, session.IsSealed, session.LastTurnOutcome,
		ask[json.RawMessage](r, "receipts", `{"session":"worker"}`),
		ask[json.RawMessage](r, "claims", `{}`),
		len(ask[[]bus.Session](r, "ls", `{"all":true}`)),
	})
	r.must(err)
	return string(data)
}
