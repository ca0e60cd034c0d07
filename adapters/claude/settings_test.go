package claude

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// deliveryRig is a live session in a project of its own, to which one bus message has been delivered.
type deliveryRig struct {
	*rig
	entry    string
	kill     func()
	delivery events.Delivery
	// from is the address of the sender's reply socket, and own is the path of the session's inbox.
	from, own string
}

func newDeliveryRig(t *testing.T, userSettings string) deliveryRig {
	r := deliveryRig{rig: newRig(t)}
	r.put(r.box.Path(".claude", "settings.json"), userSettings)
	past := time.Now().Add(-time.Hour)
	livetest.Must(t, os.Chtimes(r.box.Path(".claude", "settings.json"), past, past))
	r.own = r.box.Path("a b", "inbox.sock")
	livetest.Must(t, os.Mkdir(r.box.Path("a b"), 0o700))
	inbox, err := socket.Listen(r.own)
	livetest.Must(t, err)
	t.Cleanup(func() { _ = inbox.Close() })
	go func() {
		for conn, err := inbox.Accept(); err == nil; conn, err = inbox.Accept() {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	r.entry, r.kill = r.process(fields{"cwd": r.box.Path("proj"), "messagingSocketPath": r.own})
	r.look(0)

	r.delivery = events.Delivery{BusMessage: events.BusMessage{ID: events.DeriveID("request"), Body: "request"}, To: id, Attempt: 1}
	r.commit(events.Frame{Session: id, At: events.At(time.Now()), Events: []events.Event{
		events.MessageStored{Message: r.delivery.BusMessage}, events.DeliveryStarted{ID: r.delivery.ID, Attempt: 1},
	}})
	r.deliver()
	r.from = r.adapter.replySockets.address(r.own, r.delivery.From.Key())
	return r
}

func (r deliveryRig) deliver() {
	_, cursor := r.state.Cursor(r.delivery.To)
	livetest.Must(r.t, r.adapter.Deliver(r.t.Context(), r.delivery, cursor))
}

func (r deliveryRig) peerMessage() claudesim.Message {
	return claudesim.Peer(r.from, string(r.delivery.ID), envelope.Envelope{From: r.from, Name: "me", Body: adapters.Compose(r.delivery)}.String())
}

// say sends a control frame about the delivery, and waits until the adapter has it.
func (r deliveryRig) say(status, detail string) {
	r.t.Helper()
	conn, err := socket.Dial(r.t.Context(), envelope.Socket(r.from))
	livetest.Must(r.t, err)
	defer conn.Close()
	livetest.Must(r.t, json.NewEncoder(conn).Encode(frame{Type: "control", From: envelope.Address(r.own), Status: status, Detail: detail, Original: r.delivery.ID}))
	livetest.WaitFor(r.t, "the frame to be heard", func() bool {
		r.adapter.replySockets.mu.Lock()
		defer r.adapter.replySockets.mu.Unlock()
		return len(r.adapter.replySockets.reports[id]) > 0
	})
}

func (r deliveryRig) record(cause claudesim.HoldCause) {
	r.Held(time.Now(), r.peerMessage(), cause, 1)
	r.write()
}

// pass lets every quiet period go by, and returns the session's inboxProblem.
func (r deliveryRig) pass() string {
	r.look(0)
	r.look(time.Hour)
	return string(r.look(time.Hour).InboxProblem)
}

func (r deliveryRig) project(content string) {
	r.put(r.box.Path("proj", ".claude", "settings.json"), content)
}

func (r deliveryRig) restartDaemon() {
	r.adapter.Close()
	r.restart()
}

func TestNoReadingOfTheSettingsEndsAHoldOfABusMessage(t *testing.T) {
	for name, cause := range map[string]claudesim.HoldCause{"a project": claudesim.HeldByRepository, "new words": "It waits for a reason of its own."} {
		t.Run(name, func(t *testing.T) {
			r := newDeliveryRig(t, "{}")
			r.project(`{"crossSessionInbound": "hold"}`)
			r.record(cause)
			if problem := r.pass(); !strings.Contains(problem, r.box.Path("proj")) {
				t.Errorf("inboxProblem: %q", problem)
			}
			r.restartDaemon()
			for _, content := range []string{"{}", `{"crossSessionInbound": "refuse"}`} {
				r.project(content)
				r.pass()
				r.want("request held")
			}
			r.say("expired", "refused")
			r.pass()
			r.want("request nacked refused")
		})
	}
}

func TestADialogThatClosesEndsAHoldOnlyIfNobodyCouldHearOfIt(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	r.say("held", "")
	r.record(claudesim.HeldByMode)
	r.pass()
	r.want("request held")
	r.restartDaemon()
	r.pass()
	r.want("request nacked expired")
}

func TestADialogThatASettingClosesKeepsItsMessage(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	r.change(r.entry, fields{"status": "waiting", "waitingFor": "permission prompt"})
	r.record(claudesim.HeldByMode)
	r.pass()
	r.project(`{"crossSessionInbound": "hold"}`)
	r.change(r.entry, fields{"status": "idle"})
	r.pass()
	r.want("request held")
}

func TestAHoldThatLeavesNoRecordIsHeldAndItsReleaseIsNeverResent(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	r.say("held", "")
	if problem := r.pass(); !strings.Contains(problem, "holds messages") {
		t.Errorf("inboxProblem: %q", problem)
	}
	r.want("request held")
	r.say("delivered", "")
	if problem := r.pass(); problem != "" {
		t.Errorf("inboxProblem: %q", problem)
	}
	r.want("request nacked unconfirmed")
}

func TestWhatTheClientDoesOutranksTheFiles(t *testing.T) {
	t.Run("it refuses", func(t *testing.T) {
		r := newDeliveryRig(t, "{}")
		r.say("expired", "refused")
		if problem := r.pass(); !strings.Contains(problem, "refuses messages") {
			t.Errorf("inboxProblem: %q", problem)
		}
	})
	t.Run("it takes messages", func(t *testing.T) {
		r := newDeliveryRig(t, `{"crossSessionInbound": "refuse", "model": 5}`)
		r.Enqueue(time.Now(), r.peerMessage())
		r.write()
		if problem := r.look(0).InboxProblem; problem != "" {
			t.Errorf("inboxProblem: %q", problem)
		}
		r.put(r.box.Path(".claude", "settings.json"), `{"crossSessionInbound": "refuse"}`)
		if r.look(0).InboxProblem == "" {
			t.Error("what it did under other settings still counts")
		}
	})
}

func TestASurveyNoticesAProjectsSettings(t *testing.T) {
	r := newDeliveryRig(t, "{}")
	sighted := func() bool {
		return slices.ContainsFunc(r.adapter.Survey(adapters.Live, new(tail.Look)), func(s adapters.Sighting) bool { return s.ID == id })
	}
	r.write(r.turn("one"))
	livetest.WaitFor(t, "the session to be left alone", func() bool { r.look(0); return !sighted() })
	if r.project("{}"); !sighted() {
		t.Error("the new file was not noticed")
	}
}

func TestASessionIsGuardedOnlyIfEachOfItsProcessesRunsTheHook(t *testing.T) {
	r := newRig(t)
	r.adapter.opts.Home = r.box.BusHome
	r.put(r.box.Path(".claude", "settings.json"), `{"hooks": {"UserPromptSubmit": [{"hooks": [{"command": "ccbus hook claude"}]}]}}`)
	program, err := os.Executable()
	livetest.Must(t, err)
	enforced := func() bool {
		r.look(0)
		return r.state.BarrierProgress(id, "", false).Result.Enforced
	}
	for range 2 {
		path, _ := r.process(nil)
		if enforced() {
			t.Error("it is enforced before a process has run the hook")
		}
		e, err := claudesim.ReadEntry(path)
		livetest.Must(t, err)
		stack := layers.Read(new(tail.Look), layers.Process{ConfigDir: r.box.Path(".claude"), ManagedDir: layers.ManagedDir()})
		if livetest.Must(t, stack.Prove(r.box.BusHome, e.PID, layers.OnPrompt, program)); !enforced() {
			t.Error("it is not enforced once every process has")
		}
	}
}
