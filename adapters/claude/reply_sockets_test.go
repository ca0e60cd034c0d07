package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// deliverFrom delivers a message of a sender to a session, and returns the sender's reply address.
func (r deliveryRig) deliverFrom(sender string, to events.SessionID) string {
	r.t.Helper()
	r.delivery.ID, r.delivery.From, r.delivery.To = events.DeriveID(sender), events.Party{Name: sender}, to
	r.deliver()
	return r.adapter.replySockets.address(r.own, r.delivery.From.Key())
}

func (r deliveryRig) wantOpen(addresses ...string) {
	r.t.Helper()
	var want []string
	for _, address := range addresses {
		conn, err := socket.Dial(r.t.Context(), envelope.Socket(address))
		livetest.Must(r.t, err)
		livetest.Must(r.t, conn.Close())
		want = append(want, envelope.Socket(address))
	}
	got, err := filepath.Glob(r.box.Path("a b", envelope.BusMark+"*"))
	livetest.Must(r.t, err)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Errorf("there are %d reply sockets, want %d: %.300s", len(got), len(want), fmt.Sprint(got))
	}
}

func TestReplySocketsAreOpenOnlyWhileTheirSessionHasAProcess(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	addresses := []string{r.from}
	for n := range 8 {
		addresses = append(addresses, r.deliverFrom(fmt.Sprint("sender ", n), id))
	}
	r.look(24 * time.Hour)
	r.wantOpen(addresses...)

	// A reply that was sent just before the exit may not have been accepted yet.
	r.kill()
	r.look(0)
	r.wantOpen(addresses...)
	_, cursor := r.state.Cursor(id)
	o, err := r.adapter.Observe(id, cursor, events.At(time.Now().Add(r.ahead)))
	if livetest.Must(t, err); o.Again == 0 {
		t.Error("the adapter asks for no observation at which to close them")
	}
	r.look(time.Minute)
	r.wantOpen()

	// The model of a resumed session still has the addresses.
	r.process(fields{"messagingSocketPath": r.own})
	r.look(0)
	r.wantOpen(addresses...)
	r.adapter.Close()
	r.wantOpen()
}

func TestAReplySocketStaysOpenForAnotherSessionThatNeedsIt(t *testing.T) {
	for name, share := range map[string]func(deliveryRig){
		"it has a message of that sender too": func(r deliveryRig) {
			r.process(fields{"sessionId": otherID, "messagingSocketPath": r.own})
			r.look(0)
			r.deliverFrom("", otherID)
			r.kill()
		},
		"it has taken over the process": func(r deliveryRig) { r.change(r.entry, fields{"sessionId": otherID}) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newDeliveryRig(t, "{}")
			share(r)
			r.pass()
			r.wantState(r.look(time.Hour), bus.Gone, "")
			r.wantOpen(r.from)
		})
	}
}

func TestASessionKeepsTheReplySocketsOfItsLatestSenders(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	var addresses []string
	for n := range maxDeliveries + 10 {
		addresses = append(addresses, r.deliverFrom(fmt.Sprint("sender ", n), id))
		r.deliverFrom("", id)
	}
	r.wantOpen(append(addresses[11:], r.from)...)
}

func TestAHeldMessagesReplySocketIsOpenAfterARestart(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	r.say("held", "")
	r.look(0)
	r.restart()
	r.wantOpen()
	r.look(0)
	r.wantOpen(r.from)
}

func TestAReplySocketIsOpenedAgainOrItsFailureReported(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	path := envelope.Socket(r.from)
	r.restartDaemon()
	livetest.Put(t, path+"/in the way", "")
	r.look(0)
	r.deliver()
	if problems := r.adapter.Report().Problems; len(problems) != 1 || !strings.Contains(problems[0], r.box.Path("a b")) {
		t.Errorf("problems: %q", problems)
	}
	for range 2 {
		livetest.Must(t, os.RemoveAll(path))
		r.deliver()
	}
	r.say("held", "")
	if problems := r.adapter.Report().Problems; len(problems) > 0 {
		t.Errorf("problems: %q", problems)
	}
}

func TestReplySocketsStayOpenWhileItIsUnknownWhetherTheirSessionLives(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	r.write(r.turn("one"))
	r.kill()
	r.look(0)
	r.last = time.Now().Add(time.Minute)
	r.write(r.turn("written by a process that cannot be found"))
	livetest.Must(t, os.Chtimes(r.path(), time.Time{}, time.Now().Add(time.Second)))
	for range 3 {
		r.wantState(r.look(time.Minute), bus.Unknown, "")
	}
	r.wantOpen(r.from)
}
