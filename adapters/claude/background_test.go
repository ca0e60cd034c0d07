package claude

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// supervisor starts a process, and returns a function that makes it the supervisor of some sessions.
func (r *rig) supervisor() (keep func(...string), kill func()) {
	path, kill := r.process(nil)
	entry, err := claudesim.ReadEntry(path)
	livetest.Must(r.t, err)
	livetest.Must(r.t, os.Remove(path))
	return func(sessions ...string) {
		livetest.Must(r.t, claudesim.WriteSupervisor(r.box.Path(".claude"), entry.Identity, sessions...))
	}, kill
}

func inBackground(session events.SessionID) fields {
	job := claudesim.JobID(string(session))
	return fields{"sessionId": session, "kind": "bg", "jobId": job, "name": job}
}

func (r *rig) wantOf(session events.SessionID, receipts ...string) {
	r.t.Helper()
	var got []string
	for _, each := range r.state.Receipts(session) {
		got = append(got, strings.TrimSpace(fmt.Sprint(each.Preview, " ", each.State, " ", each.Reason)))
	}
	if !slices.Equal(got, receipts) {
		r.t.Errorf("the receipts of %s are %q, want %q", session, got, receipts)
	}
}

func TestABackgroundSessionIsGoneOnlyOnceItsSupervisorLetsItGo(t *testing.T) {
	for _, end := range []string{"it is stopped", "the supervisor ends", "the job has been cleared"} {
		t.Run(end, func(t *testing.T) {
			r := newRig(t)
			keep, killSupervisor := r.supervisor()
			keep(string(id))
			entry, kill := r.process(inBackground(id))
			r.change(entry, fields{"status": "busy"})
			r.Prompt(r.at(), claudesim.Typed("one"))
			r.write()
			r.look(0)
			kill()
			view := r.look(0)
			if r.wantState(view, bus.Dormant, "supervisor"); view.IsDrained {
				t.Error("it is drained, though its next process will go on with the turn")
			}

			// A process that is still loading the session has an id of its own.
			loading, _ := r.process(inBackground(id))
			r.change(loading, fields{"sessionId": otherID, "status": nil})
			r.restart()
			r.wantState(r.look(time.Hour), bus.Dormant, "supervisor")
			r.wantSessions(1)

			switch end {
			case "it is stopped":
				keep()
			case "the supervisor ends":
				killSupervisor()
			default:
				r.change(jobStatePath(r.box.Path(".claude"), "11111111"), fields{"resumeSessionId": otherID})
			}
			r.wantState(r.look(0), bus.Gone, "has ended")
		})
	}
}

func TestARosterThatCannotBeReadIsNoEvidenceOfDeath(t *testing.T) {
	r := newRig(t)
	keep, _ := r.supervisor()
	keep()
	r.put(r.box.Path(".claude", "daemon", "roster.json"), `{"workers":`)
	_, kill := r.process(inBackground(id))
	kill()
	r.wantState(r.look(0), bus.Unknown, "roster.json cannot be read")
}

func TestASessionThatIsParkedInMidTurnGoesOnInTheBackground(t *testing.T) {
	r := newRig(t)
	keep, _ := r.supervisor()
	shell, _ := r.process(fields{"name": "worker"})
	r.write(r.turn("one"))
	r.look(0)
	r.Prompt(r.at(), r.logDelivery("bench"))
	r.Bash(r.at(), "make")
	r.BashResult(r.at(), "ok")
	r.write()
	r.change(shell, fields{"status": "busy", "parkedJobId": claudesim.JobID(string(otherID))})
	r.wantState(r.look(time.Second), bus.Unknown, "being sent to the background")

	r.last = time.Now()
	next := r.Park(r.at(), string(otherID))
	r.write()
	r.wantState(r.look(0), bus.Unknown, "being sent to the background")
	keep(string(otherID))
	view := r.look(0)
	if r.wantState(view, bus.Gone, "goes on as"); view.SupersededBy != otherID {
		t.Errorf("session: %+v", view)
	}
	r.wantMessage(otherID, "processing")

	r.process(inBackground(otherID))
	r.put(r.pathOf(otherID), string(claudesim.InBackground(string(otherID), []byte(r.content()), nil)))
	r.look(time.Second)
	r.wantMessage(otherID, "processing")
	next.Reply(r.at(), "benchmarked")
	next.EndTurn(r.at())
	r.put(r.pathOf(otherID), string(claudesim.InBackground(string(otherID), []byte(r.content()), next.Take())))
	r.look(0)
	r.want("one acked")
	r.wantOf(otherID, "bench acked")
	if view, _ := r.state.Session(otherID); view.Name != "worker" {
		t.Errorf("session: %+v", view)
	}
}

func TestASessionWithNoTranscriptIsParkedToo(t *testing.T) {
	r := newRig(t)
	keep, _ := r.supervisor()
	keep(string(otherID))
	r.process(fields{"parkedJobId": claudesim.JobID(string(otherID))})
	if view := r.look(time.Second); view.SupersededBy != otherID {
		t.Errorf("session: %+v", view)
	}
}

func TestParkedSessionsInOldHistory(t *testing.T) {
	for name, c := range map[string]struct {
		midTurn, finishes, noPromptID, resumed bool
		parked, background                     []string
	}{
		"between turns":               {parked: []string{"one acked", "two nacked error"}, background: []string{"three acked"}},
		"with copies that have no id": {noPromptID: true, parked: []string{"one acked", "two nacked error"}, background: []string{"three acked"}},
		"in mid-turn":                 {midTurn: true, finishes: true, parked: []string{"one acked"}, background: []string{"two acked", "three acked"}},
		"and resumed since": {
			midTurn: true, finishes: true, resumed: true,
			parked: []string{"one acked", "two nacked unconfirmed", "back acked"}, background: []string{"two acked", "three acked"},
		},
	} {
		for _, first := range []events.SessionID{id, otherID} {
			t.Run(name+", "+string(first[:1])+" first", func(t *testing.T) {
				r := newRig(t)
				r.write(r.turn("one"))
				if r.Prompt(r.at(), claudesim.Typed("two")); !c.midTurn {
					r.ServerError(r.at())
				}
				next := r.Park(r.at(), string(otherID))
				r.write()
				if c.finishes {
					next.Reply(r.at(), "ok")
					next.EndTurn(r.at())
				}
				next.Prompt(r.at(), claudesim.Typed("three"))
				next.Reply(r.at(), "ok")
				next.EndTurn(r.at())
				file := claudesim.InBackground(string(otherID), []byte(r.content()), next.Take())
				if c.noPromptID {
					copies := claudesim.InBackground(string(otherID), []byte(r.content()), nil)
					lines := strings.SplitAfter(string(file), "\n")
					file = slices.Concat(copies, []byte(strings.Join(lines[strings.Count(string(copies), "\n"):], "")))
				}
				r.put(r.pathOf(otherID), string(file))
				if c.resumed {
					r.Resume()
					r.write(r.turn("back"))
				}

				r.observe(first)
				if view := r.look(0); (view.SupersededBy == otherID) == c.resumed || !r.damage().None() {
					t.Errorf("session: %+v, damage: %+v", view, r.damage())
				}
				r.wantOf(id, c.parked...)
				r.wantOf(otherID, c.background...)
			})
		}
	}
}

func TestABackgroundCallWakesTheSessionThatClearBegins(t *testing.T) {
	for name, overAtOnce := range map[string]bool{"it ends later": false, "it has ended already": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			entry, _ := r.process(nil)
			r.Prompt(r.at(), claudesim.Typed("query"))
			r.Bash(r.at(), "query")
			r.BashResult(r.at(), `MCP tool db/query runs in the background as task abc123def.`)
			r.Reply(r.at(), "started")
			r.EndTurn(r.at())
			r.write()
			r.look(0)

			next := claudesim.NewTranscript(string(otherID), "/p")
			next.Cleared(r.at())
			cleared := string(next.Take())
			wakeUp := claudesim.Message{Origin: claudesim.OriginTask, Text: "<task-notification><task-id>abc123def</task-id></task-notification>"}
			next.Enqueue(r.at(), wakeUp)
			over := cleared + string(next.Take())
			if overAtOnce {
				cleared = over
			}
			pending := func(transcript string) bool {
				r.put(r.pathOf(otherID), transcript)
				r.look(time.Second)
				view, _ := r.state.Session(otherID)
				return view.BackgroundPending
			}
			r.change(entry, fields{"sessionId": otherID})
			if pending(cleared) == overAtOnce {
				t.Errorf("backgroundPending is %v after /clear", overAtOnce)
			}
			if r.restart(); pending(over) {
				t.Error("backgroundPending outlasts the call")
			}
		})
	}
}

func TestABusMessageWhoseParkedTurnFailsGoesAgainWhicheverSessionIsReadFirst(t *testing.T) {
	for _, first := range []events.SessionID{id, otherID} {
		t.Run(string(first[:1])+" first", func(t *testing.T) {
			r := newRig(t)
			shell, _ := r.process(fields{"status": "busy"})
			r.write(r.turn("one"))
			r.look(0)
			r.Prompt(r.at(), r.logDelivery("bench"))
			r.Bash(r.at(), "make")
			r.BashResult(r.at(), "ok")
			r.write()
			r.look(0)

			r.change(shell, fields{"parkedJobId": claudesim.JobID(string(otherID))})
			next := r.Park(r.at(), string(otherID))
			r.write()
			r.process(inBackground(otherID))
			next.ServerError(r.at())
			r.put(r.pathOf(otherID), string(claudesim.InBackground(string(otherID), []byte(r.content()), next.Take())))
			r.restart()
			r.ahead = time.Minute
			r.observe(first)
			r.look(0)
			r.wantMessage(otherID, "retrying error")
			r.want("one acked")
		})
	}
}
