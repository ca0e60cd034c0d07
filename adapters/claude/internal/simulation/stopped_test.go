package simulation

import (
	"errors"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// stopped is a client that Ctrl-Z, a debugger or a frozen container has stopped. Its
// files do not change, and its socket keeps every delivery until it goes on.
type stopped struct {
	is     bool
	socket []claudesim.Message
}

func init() {
	isStopped := func(w *world) bool { return faultOf[stopped](w).is }
	addFault[stopped](
		weighted(2, "stop", alive, func(w *world) { faultOf[stopped](w).is = true }),
		weighted(5, "go on", isStopped, func(w *world) { faultOf[stopped](w).mend(w) }),
		weighted(1, "kill the stopped client", isStopped, func(w *world) { faultOf[stopped](w).kill(w) }),
	)
}

// mend has the client write what it had in memory, as it does at once, and read its socket.
func (s *stopped) mend(w *world) {
	if s.is {
		w.client.flush(len(w.client.unflushed))
	}
	for _, in := range s.socket {
		w.client.receive(in)
	}
	*s = stopped{}
}

func (s *stopped) kill(w *world) {
	w.client.suffer(events.ReasonSessionExited, s.socket)
	w.client.end(false)
	*s = stopped{}
}

func (s *stopped) freezesClient() bool { return s.is }

func (s *stopped) intercept(_ *world, in claudesim.Message) bool {
	if s.is {
		s.socket = append(s.socket, in)
	}
	return s.is
}

func (s *stopped) keeps(id events.MessageID) bool {
	return slices.Contains(busMessagesIn(s.socket), id)
}

func (s *stopped) check(w *world, _ events.Frame) {
	if view, _ := w.daemon.state.Session(session); view.IsDrained && len(s.socket) > 0 {
		w.failf("a session is drained with a message in its socket")
	}
	for _, id := range busMessagesIn(s.socket) {
		if r, _ := w.daemon.state.Receipt(id); r.State.Final() {
			w.failf("%s is %s (%s) while it lies in the socket", r.Preview, r.State, r.Reason)
		}
	}
}

// ping gives up at once on a client that is not running.
func (w *world) ping() projections.Pinged {
	if !alive(w) {
		return projections.Pinged{Session: session, Failure: errors.New("no answer"), TimedOut: w.client.alive}
	}
	return projections.Pinged{Session: session}
}

func TestAStoppedClientGetsOneCopyAndNoFinalWord(t *testing.T) {
	for _, names := range []string{
		"stop; send; pass 20m0s; go on",
		"stop; send --no-retry; pass 20m0s; barrier; pass 20m0s; go on",
		"stop; send --steer; work, crash after the write; start; pass 20m0s; cancel; go on",
		"send; work; flush; answer and finish; stop; pass 20m0s; go on",
		"stop; send --ttl; pass 20m0s; crash; start; pass 20m0s; kill the stopped client",
	} {
		runNamed(t, names)
	}
}
