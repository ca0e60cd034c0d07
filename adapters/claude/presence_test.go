package claude

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

type fields = map[string]any

func TestWhatARegistryEntryShows(t *testing.T) {
	for name, c := range map[string]struct {
		entry  fields
		state  bus.ExecutionState
		reason string
	}{
		"idle":                  {nil, bus.Idle, "is alive"},
		"a background shell":    {fields{"status": "shell"}, bus.Idle, "is alive"},
		"a question":            {fields{"status": "waiting", "waitingFor": "input needed"}, bus.Waiting, "asked a question"},
		"a reused pid":          {fields{"procStart": "1"}, bus.Gone, "another start time"},
		"another pid namespace": {fields{"pidDomain": "linux:other:pid:[1]"}, bus.Unknown, "another pid domain"},
		"an unknown start time": {fields{"procStart": "yesterday"}, bus.Unknown, "in no form"},
		"a status to come":      {fields{"status": "pondering"}, bus.Unknown, "does not say"},
		"old VS Code":           {fields{"status": nil, "messagingSocketPath": nil, "entrypoint": "claude-vscode"}, bus.Unknown, "does not say"},
		"a spare process":       {fields{"spare": true}, bus.Gone, "registers every process"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.process(c.entry)
			r.write(r.turn("one"))
			view := r.look(time.Minute)
			if r.wantState(view, c.state, c.reason); (view.IsRunning == nil) != (c.state == bus.Unknown) {
				t.Errorf("session: %+v", view)
			}
			if noSocket := name == "old VS Code"; noSocket != strings.Contains(string(view.InboxProblem), "no inbox socket") {
				t.Errorf("inboxProblem: %q", view.InboxProblem)
			}
		})
	}
}

func TestAProcessIsFollowedWhateverHappensToItsEntry(t *testing.T) {
	r := newRig(t)
	entry, kill := r.process(fields{"name": "worker"})
	r.write(r.turn("one"))
	r.look(0)
	r.put(entry, `{"pid":`)
	r.wantState(r.look(0), bus.Idle, "is alive")
	if problems := r.adapter.Report().Problems; len(problems) != 1 || !strings.Contains(problems[0], entry) {
		t.Errorf("problems: %q", problems)
	}
	livetest.Must(t, os.Remove(entry))
	r.restart()
	r.Prompt(r.at(), claudesim.Typed("two"))
	r.write()
	r.wantState(r.look(time.Hour), bus.Running, "is alive")
	kill()
	view := r.look(0)
	if r.wantState(view, bus.Gone, "has ended"); view.Name != "worker" {
		t.Errorf("session: %+v", view)
	}
	r.want("one acked", "two nacked session_exited")
}

func TestATurnBetweenTwoLooksEndsTheQuiet(t *testing.T) {
	r := newRig(t)
	entry, _ := r.process(fields{"statusUpdatedAt": r.at().UnixMilli()})
	r.write(r.turn("one"))
	r.look(0)
	for _, step := range []struct {
		name    string
		do      func()
		drained bool
	}{
		{"a new name", func() { r.change(entry, fields{"name": "worker"}) }, true},
		{"idle again, with its records still in memory", func() { r.change(entry, fields{"statusUpdatedAt": r.at().UnixMilli()}) }, false},
		{"an entry that is being rewritten", func() { r.put(entry, "") }, false},
		{"an entry that stays broken", func() {}, true},
	} {
		r.commit(events.Frame{Session: id, At: events.At(time.Now()), Events: []events.Event{events.Quiet{}}})
		if step.do(); r.look(0).IsDrained != step.drained {
			t.Errorf("after %s, drained is not %v", step.name, step.drained)
		}
	}
}

func TestHalfAnEntryIsNoEvidenceOfDeath(t *testing.T) {
	r := newRig(t)
	entry, _ := r.process(nil)
	whole, err := os.ReadFile(entry)
	livetest.Must(t, err)
	r.put(entry, "")
	r.write(r.turn("one"))
	livetest.Must(t, os.Chtimes(r.path(), time.Time{}, time.Now().Add(time.Second)))
	r.wantState(r.look(0), bus.Unknown, entry+" cannot be read")
	r.put(entry, `{"sessionId":"`+string(id)+`","pi`)
	r.wantState(r.look(0), bus.Unknown, "no start time")
	r.put(entry, string(whole))
	r.wantState(r.look(0), bus.Idle, "is alive")
}

func TestATranscriptWithNoProcess(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("one"))
	r.wantState(r.look(0), bus.Gone, "registers every process")
	r.write(r.turn("two"))
	livetest.Must(t, os.Chtimes(r.path(), time.Time{}, time.Now().Add(time.Second)))
	r.wantState(r.look(time.Minute), bus.Unknown, "has grown")
	r.wantState(r.look(1000*time.Hour), bus.Unknown, "has grown")
	livetest.Must(t, os.Chtimes(r.path(), time.Time{}, time.Unix(1, 0)))
	r.wantState(r.look(0), bus.Gone, "")
}

func TestATurnEndsOnlyOnEvidence(t *testing.T) {
	r := newRig(t)
	entry, kill := r.process(fields{"status": "busy"})
	r.write(r.turn("timed"))
	r.Prompt(r.at(), claudesim.Typed("hooked"))
	r.Reply(r.at(), "done")
	r.write()
	r.look(time.Hour)
	r.want("timed acked", "hooked processing")
	kill()
	r.look(0)
	r.want("timed acked", "hooked nacked session_exited")

	livetest.Must(t, os.Remove(entry))
	entry, _ = r.process(fields{"status": "busy"})
	r.Prompt(r.at(), claudesim.Typed("empty"))
	r.EndTurn(r.at())
	r.Prompt(r.at(), claudesim.Typed("withdrawn"))
	r.write()
	r.change(entry, fields{"status": "idle"})
	r.look(time.Minute)
	r.want("timed acked", "hooked nacked session_exited", "empty nacked error", "withdrawn nacked interrupted")
}

func TestOnlyClearHandsASessionOn(t *testing.T) {
	for name, cleared := range map[string]bool{"/clear": true, "a slow /clear": true, "/resume": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			entry, _ := r.process(nil)
			r.write(r.turn("one"))
			r.look(0)
			next := claudesim.NewTranscript("next", "/p")
			if next.Prompt(r.at(), claudesim.Typed("earlier")); cleared {
				next.Take()
			}
			if name == "/clear" {
				next.Cleared(r.at())
			}
			r.put(claudesim.TranscriptPath(r.box.Path(".claude"), "/p", "next"), string(next.Take()))
			r.change(entry, fields{"sessionId": "next"})
			view := r.look(time.Second)
			if r.wantState(view, bus.Gone, "now hosts session next"); (view.SupersededBy == "next") != cleared {
				t.Errorf("supersededBy is %q", view.SupersededBy)
			}
		})
	}
}

func TestAHoldWhoseEndLeftNoRecordNeverSticks(t *testing.T) {
	r := newRig(t)
	r.PermissionMode = claudesim.Bypassing
	entry, _ := r.process(fields{"status": "waiting", "waitingFor": "permission prompt"})
	r.write(r.turn("one"))
	r.Held(r.at(), claudesim.Peer("uds:/a.sock", "", "asked"), claudesim.HeldByMode, 1)
	r.write()
	view := r.look(time.Minute)
	if view.WaitingFor.Kind != events.WaitHeldMessage || !strings.Contains(string(view.InboxProblem), r.box.Path(".claude", "settings.json")) {
		t.Errorf("session: %+v", view)
	}
	r.change(entry, fields{"status": "idle"})
	r.look(time.Minute)
	r.want("one acked", "asked nacked refused")

	settings := r.box.Path(".claude", "settings.json")
	r.put(settings, "\uFEFF{\r\n\"crossSessionInbound\": \"hold\"}")
	r.Held(r.at(), claudesim.Peer("uds:/a.sock", "", "kept"), claudesim.HeldBySetting, 1)
	r.write()
	r.look(time.Hour)
	r.want("one acked", "asked nacked refused", "kept held")
	r.put(settings, `{"crossSessionInbound": "accept"}`)
	r.look(0)
	r.want("one acked", "asked nacked refused", "kept held")
	r.look(time.Minute)
	r.want("one acked", "asked nacked refused", "kept nacked expired")
}
