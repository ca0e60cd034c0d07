package bus_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nkeys"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config/paths"
)

// clientRig is a daemon, a client of its own, and a simulated session named worker.
type clientRig struct {
	*bus.Client
	t      *testing.T
	ctx    context.Context
	box    *sandbox.Sandbox
	daemon *daemontest.Daemon
	worker *claudesim.Session
}

func newClientRig(t *testing.T) *clientRig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(bus.WithCaller(t.Context(), bus.Caller{PID: os.Getpid()}), livetest.Timeout)
	t.Cleanup(cancel)
	r := &clientRig{t: t, ctx: ctx, box: livetest.Sandbox(t)}
	r.worker, r.daemon = r.session("worker"), daemontest.Start(t, r.box)
	var err error
	r.Client, err = bus.Connect(ctx, bus.Options{Home: r.box.BusHome, NoStart: true})
	livetest.Must(t, err)
	t.Cleanup(r.Close)
	return r
}

func (r *clientRig) session(name string) *claudesim.Session {
	r.t.Helper()
	s, err := claudesim.Start(r.box, claudesim.Options{Name: name})
	livetest.Must(r.t, err)
	r.t.Cleanup(func() { livetest.Must(r.t, s.Close()) })
	return s
}

// slowTurn makes the worker's next turn last until finish is called.
func (r *clientRig) slowTurn() (finish func()) {
	done := make(chan struct{})
	r.worker.Script(claudesim.Turn{claudesim.Tool(claudesim.On(done)), claudesim.Reply("finished")})
	return func() { close(done) }
}

// whenProcessing runs then, once, within a wait for a message that a turn has taken up.
func whenProcessing(ctx context.Context, then func()) context.Context {
	return bus.WithProgress(ctx, func(p bus.Progress) {
		if p.Receipt != nil && p.Receipt.State == bus.Processing && then != nil {
			then()
			then = nil
		}
	})
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func TestAWaitForAnAckOutlivesTheDaemon(t *testing.T) {
	r := newClientRig(t)
	finish := r.slowTurn()
	receipt, err := r.Send(whenProcessing(r.ctx, func() {
		// The name was resolved once: that it has become ambiguous changes nothing.
		r.session("worker")
		r.daemon.Restart()
		finish()
	}), bus.Message{To: "worker", Body: "build", AwaitAck: true})
	if err != nil || receipt.Reply != "finished" || len(r.worker.Prompts()) != 1 {
		t.Errorf("got %+v, %v, after the prompts %+v", receipt, err, r.worker.Prompts())
	}
}

func TestAContextEndsTheWaitAndNotTheMessage(t *testing.T) {
	r := newClientRig(t)
	finish := r.slowTurn()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	receipt, err := r.Send(whenProcessing(ctx, cancel), bus.Message{To: "worker", Body: "build", AwaitAck: true})
	wantErr(t, err, context.Canceled)

	pending, err := r.Lookup(r.ctx, bus.ReceiptRequest{IDs: []bus.MessageID{receipt.MessageID}, AwaitAck: true, Timeout: bus.Duration(time.Millisecond)})
	if wantErr(t, err, bus.ErrTimeout); pending[0].State != bus.Processing {
		t.Errorf("after the time-out: %+v", pending)
	}
	finish()
	if receipt, err = r.Await(r.ctx, receipt.MessageID); err != nil || receipt.State != bus.Acked {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestCloseEndsCallsInProgress(t *testing.T) {
	r := newClientRig(t)
	r.slowTurn()
	receipt, err := r.Send(whenProcessing(r.ctx, r.Close), bus.Message{To: "worker", Body: "build", AwaitAck: true})
	if wantErr(t, err, bus.ErrUnavailable); receipt.MessageID == "" {
		t.Error("the message was stored, and its receipt was not returned")
	}
	for _, err = range r.Watch(r.ctx, bus.WatchOptions{}) {
		wantErr(t, err, bus.ErrUnavailable)
	}
}

func TestErrorsSurviveTheWire(t *testing.T) {
	r := newClientRig(t)
	r.session("twin")
	r.session("twin")

	_, err := r.Get(r.ctx, "twin")
	if failure, ok := errors.AsType[*bus.Error](err); !ok || len(failure.Candidates) != 2 || !errors.Is(err, bus.ErrAmbiguousSession) || errors.Is(err, bus.ErrUnknownSession) {
		t.Errorf("got %#v", err)
	}
	_, err = r.Get(r.ctx, "nobody")
	wantErr(t, err, bus.ErrUnknownSession)
	_, err = r.Receipt(r.ctx, "nothing")
	wantErr(t, err, bus.ErrUnknownMessage)
	_, err = r.Send(bus.WithCaller(r.ctx, bus.Caller{SessionID: bus.SessionID(r.worker.ID())}), bus.Message{To: "worker", Body: "me", AwaitAck: true})
	wantErr(t, err, bus.ErrDeadlock)

	r.worker.Script(claudesim.Turn{claudesim.ServerError()}, claudesim.Turn{claudesim.Permission(claudesim.Forever)})
	receipt, err := r.Send(r.ctx, bus.Message{To: "worker", Body: "fail", AwaitAck: true, NoRetry: true})
	if wantErr(t, err, bus.ErrNacked); receipt.Reason != bus.ReasonError {
		t.Errorf("nacked: %+v", receipt)
	}
	receipt, err = r.Send(r.ctx, bus.Message{To: "worker", Body: "ask", AwaitAck: true, ReturnOnWaiting: true})
	wantErr(t, err, bus.ErrNeedsPerson)
	livetest.WaitFor(t, "a turn to have it", func() bool { got, _ := r.Receipt(r.ctx, receipt.MessageID); return got.State == bus.Processing })
	_, err = r.Cancel(r.ctx, receipt.MessageID)
	wantErr(t, err, bus.ErrConflict)

	_, err = r.Seal(r.ctx, "worker")
	livetest.Must(t, err)
	_, err = r.Send(r.ctx, bus.Message{To: "worker", Body: "late"})
	wantErr(t, err, bus.ErrSealed)
}

func TestTheLargestBodyArrivesWhole(t *testing.T) {
	r := newClientRig(t)
	// Go's encoder writes each of these in six bytes; the limit counts one.
	body := strings.Repeat("<", bus.MaxBody)
	_, err := r.Send(r.ctx, bus.Message{To: "worker", Body: body, AwaitAck: true})
	if livetest.Must(t, err); !strings.Contains(r.worker.Prompts()[0].Text, body) {
		t.Error("the body was changed")
	}
	for _, bad := range []string{body + "<", strings.Repeat("\n", bus.MaxBody/2) + "x", "caf\xe9", " "} {
		_, err = r.Send(r.ctx, bus.Message{To: "worker", Body: bad})
		wantErr(t, err, bus.ErrBadRequest)
	}
}

func TestAListLongerThanAPageComesWhole(t *testing.T) {
	r := newClientRig(t)
	const inputs = 450
	at, old := time.Now().Add(-time.Hour), claudesim.NewTranscript("0f0f0f0f-0000-4000-8000-000000000000", r.box.Path("proj"))
	for i := range inputs {
		old.Prompt(at, claudesim.Message{Origin: claudesim.OriginHuman, Text: fmt.Sprint("task ", i)})
		old.Reply(at, "ok")
		old.EndTurn(at)
	}
	path := claudesim.TranscriptPath(r.box.Path(".claude"), r.box.Path("proj"), "0f0f0f0f-0000-4000-8000-000000000000")
	livetest.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, old.Take(), 0o600)))
	receipts, err := r.Receipts(r.ctx, "0f0f0f0f")
	if err != nil || len(receipts) != inputs {
		t.Fatalf("got %d receipts, %v", len(receipts), err)
	}
	for i, receipt := range receipts {
		if string(receipt.Preview) != fmt.Sprint("task ", i) {
			t.Fatalf("receipt %d is for %q", i, receipt.Preview)
		}
	}
}

func TestConnectSaysWhyThereIsNoDaemon(t *testing.T) {
	box := livetest.Sandbox(t)
	_, err := bus.Connect(t.Context(), bus.Options{Home: box.BusHome, NoStart: true})
	wantErr(t, err, bus.ErrUnavailable)
	_, err = bus.Connect(t.Context(), bus.Options{Home: box.BusHome, Command: box.Path("missing"), Env: box.Env()})
	if wantErr(t, err, bus.ErrUnavailable); !strings.Contains(err.Error(), "missing") {
		t.Errorf("the error does not name the command: %v", err)
	}
}

func TestConnectTrustsOnlyALockedEndpointAndEndsWithItsContext(t *testing.T) {
	home := paths.Under(t.TempDir())
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	livetest.Must(t, err)
	defer mute.Close()
	key, err := nkeys.CreateUser()
	livetest.Must(t, err)
	seed, _ := key.Seed()
	endpoint, _ := json.Marshal(bus.Env{NatsURL: "nats://" + mute.Addr().String()})
	livetest.Must(t, errors.Join(os.WriteFile(home.Endpoint(), endpoint, 0o600), os.WriteFile(home.UserKey(), seed, 0o600)))

	// The first connection to arrive ends the context.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		if conn, err := mute.Accept(); err == nil {
			cancel()
			context.AfterFunc(t.Context(), func() { conn.Close() })
		}
	}()
	_, err = bus.Connect(ctx, bus.Options{Home: home.State, NoStart: true})
	wantErr(t, err, bus.ErrUnavailable)

	lock := flock.New(home.Lock())
	livetest.Must(t, lock.Lock())
	defer lock.Close()
	_, err = bus.Connect(ctx, bus.Options{Home: home.State, NoStart: true})
	wantErr(t, err, context.Canceled)
}

// A daemon refuses a field that it does not know, and an older one runs on until it is stopped.
func TestEveryRequestsCallerHasOnlyFieldsThatEveryDaemonKnows(t *testing.T) {
	t.Setenv("PATH", "/senders/bin")
	data, err := json.Marshal(bus.ThisProcess())
	livetest.Must(t, err)
	var known struct {
		SessionID, Name string
		PID             int
		Env             map[string]string
	}
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&known); err != nil || known.Env["PATH"] != "/senders/bin" {
		t.Errorf("%s: %v", data, err)
	}
}
