package claude

import (
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// takeMessage logs the delivery of a bus message, and has a terminal start a turn with it.
func (r *rig) takeMessage(terminal *claudesim.Transcript, msg events.BusMessage) {
	const from = "uds:/run/ccbus-0.sock"
	msg.ID = events.DeriveID(msg.Body)
	r.commit(events.Frame{Session: id, At: events.At(r.at()), Events: []events.Event{
		events.MessageStored{Message: msg}, events.DeliveryStarted{ID: msg.ID, Attempt: 1},
	}})
	in := claudesim.Peer(from, string(msg.ID), claudesim.Envelope(from, "bus", adapters.Compose(events.Delivery{BusMessage: msg, Attempt: 1})))
	terminal.Enqueue(r.at(), in)
	terminal.Dequeue(r.at())
	terminal.Prompt(r.at(), in)
}

// answer ends a terminal's turn with a reply, and writes its records.
func (r *rig) answer(terminal *claudesim.Transcript, reply string) {
	terminal.Reply(r.at(), reply)
	terminal.EndTurn(r.at())
	r.write(string(terminal.Take()))
}

func (r *rig) wantReply(reply string) {
	r.t.Helper()
	if msg, _ := r.state.Receipt(events.DeriveID("request")); string(msg.Reply) != reply {
		r.t.Errorf("the message has the reply %q, want %q", msg.Reply, reply)
	}
}

func TestARepeatedLineGivesATurnNoneOfAnotherTerminalsRecords(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("first"))
	other := r.SecondTerminal(1)
	r.takeMessage(r.Transcript, events.BusMessage{Body: "request", NoRetry: true})
	r.write()
	r.Bash(r.at(), "make")
	r.write()
	r.BashResult(r.at(), "done")
	result := string(r.Take())
	other.Aside(r.at(), "a word of the client's")
	r.write(result, string(other.Take()), result)
	r.answer(other, "not for the message")
	r.look(time.Minute)
	r.want("first acked", "request nacked session_exited")
}

func TestTwoTerminalsThatFollowOneCutRecordKeepTheirTurns(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("first"))
	r.Prompt(r.at(), claudesim.Typed("work"))
	r.Bash(r.at(), "make")
	r.write()
	r.BashResult(r.at(), "its output")
	cut, _, _ := strings.Cut(string(r.Take()), "its output")
	other := r.SecondTerminal(1)
	r.takeMessage(other, events.BusMessage{Body: "request", NoRetry: true})
	r.write(cut+"\n", string(other.Take()))
	r.answer(r.Transcript, "not for the message")
	r.look(time.Minute)
	r.want("first acked", "work acked", "request nacked session_exited")
}

func TestWordsBeforeAStopHookDoNotStandInForAReplyThatIsCut(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("first"))
	r.takeMessage(r.Transcript, events.BusMessage{Body: "request"})
	r.Reply(r.at(), "early")
	r.StopHook(r.at(), "go on")
	r.write()
	r.Reply(r.at(), "the reply")
	cut, _, _ := strings.Cut(string(r.Take()), "the reply")
	r.EndTurn(r.at())
	r.write(cut+"\n", string(r.Take()))
	r.look(time.Minute)
	r.want("first acked", "request nacked unconfirmed")
}

func TestABusMessageIsAnsweredOnlyByItsOwnTerminal(t *testing.T) {
	for _, resumes := range []string{"before the message", "during its turn"} {
		t.Run(resumes, func(t *testing.T) {
			r := newRig(t)
			r.process(fields{"status": "busy"})
			r.write(r.turn("first"))
			r.look(0)
			other := r.SecondTerminal(1)
			r.takeMessage(r.Transcript, events.BusMessage{Body: "request"})
			if r.write(); resumes == "during its turn" {
				other = r.SecondTerminal(1)
			}
			other.Prompt(r.at(), claudesim.Typed("typed"))
			r.answer(other, "the other's")
			r.wantState(r.look(time.Hour), bus.Running, "a turn is open")
			r.want("first acked", "request processing", "typed acked")

			r.restart()
			r.answer(r.Transcript, "its own")
			r.look(0)
			r.want("first acked", "request acked", "typed acked")
			r.wantReply("its own")
		})
	}
}

func TestAFailedTurnIsNotAckedByWhatFollowsIt(t *testing.T) {
	for name, c := range map[string]struct {
		next func(*rig)
		want []string
	}{
		"a goal":            {func(r *rig) { r.Goal(r.at(), "green") }, []string{"/goal green acked"}},
		"a teammate":        {func(r *rig) { r.Teammate(r.at(), "mate", "news") }, []string{"news acked"}},
		"a goal's wake-up":  {func(r *rig) { r.Prompt(r.at(), claudesim.GoalWakeUp("green")) }, nil},
		"an unknown origin": {func(r *rig) { r.Prompt(r.at(), claudesim.Message{Origin: "novel", Text: "words"}) }, nil},
		"hidden words":      {func(r *rig) { r.Aside(r.at(), "words") }, nil},
		"an unknown kind":   {func(r *rig) { r.Novel(r.at()) }, nil},
		"nothing":           {func(*rig) {}, nil},
	} {
		for reason, fail := range map[string]func(*rig){
			"error":       func(r *rig) { r.ServerError(r.at()) },
			"interrupted": func(r *rig) { r.Interrupt(r.at()) },
			"usage_limited": func(r *rig) {
				r.UsageLimit(r.at(), time.Now().Add(time.Hour))
				r.ContinueArmed(r.at(), time.Now().Add(time.Hour))
			},
		} {
			t.Run(reason+" then "+name, func(t *testing.T) {
				r := newRig(t)
				r.Prompt(r.at(), claudesim.Typed("failed"))
				fail(r)
				c.next(r)
				r.answer(r.Transcript, "done")
				if view := r.look(0); view.LastTurnOutcome != events.Completed {
					t.Errorf("the last turn is %s", view.LastTurnOutcome)
				}
				r.want(append([]string{"failed nacked " + reason}, c.want...)...)
			})
		}
	}
}

func TestABusMessageOfALostStoreEndsAsItsLastAttemptDid(t *testing.T) {
	r := newRig(t)
	const from = "uds:/run/ccbus-0.sock"
	for attempt := 1; attempt <= 2; attempt++ {
		delivery := events.Delivery{BusMessage: events.BusMessage{ID: messageID, Body: "request"}, Attempt: attempt}
		in := claudesim.Peer(from, string(messageID), claudesim.Envelope(from, "bus", adapters.Compose(delivery)))
		r.Enqueue(r.at(), in)
		r.Dequeue(r.at())
		if r.Prompt(r.at(), in); attempt == 1 {
			r.ServerError(r.at())
		}
	}
	r.answer(r.Transcript, "done")
	r.look(0)
	r.want("request acked")
}

func TestATurnGoesOnThroughRecordsOfUnknownKinds(t *testing.T) {
	r := newRig(t)
	r.Prompt(r.at(), claudesim.Typed("one"))
	r.Novel(r.at())
	r.Bash(r.at(), "make")
	r.BashResult(r.at(), "done")
	r.Aside(r.at(), "a skill's text")
	r.answer(r.Transcript, "done")
	r.Prompt(r.at(), claudesim.Typed("two"))
	r.Novel(r.at())
	r.write()
	r.look(0)
	r.want("one acked", "two nacked session_exited")
}

func TestAPromptThatWasTakenBackRaisesNoAlarm(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"at once":         func(*rig) {},
		"after a command": func(r *rig) { r.Command(r.at(), "model") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(r.turn("first"))
			r.Prompt(r.at(), claudesim.Typed("oops"))
			r.Withdraw()
			between(r)
			r.write(r.turn("better"))
			if view := r.look(0); view.LastTurnOutcome != events.Completed || view.UnansweredCount != 0 {
				t.Errorf("session: %+v", view)
			}
			r.want("first acked", "oops nacked interrupted", "better acked")
		})
	}
}

func TestASkillThatASubagentRunsIsBackgroundWork(t *testing.T) {
	r := newRig(t)
	entry, _ := r.process(fields{"status": "busy"})
	r.write(r.turn("first"))
	task := r.ForkedSkill(r.at(), "review")
	r.write()
	if view := r.look(time.Hour); !view.BackgroundPending || view.LastTurnOutcome != events.Completed {
		t.Errorf("while it runs: %+v", view)
	}
	r.Prompt(r.at(), claudesim.TaskFinished(task))
	r.Reply(r.at(), "reviewed")
	r.EndTurn(r.at())
	r.write()
	r.change(entry, fields{"status": "idle"})
	if view := r.look(0); view.BackgroundPending {
		t.Errorf("afterwards: %+v", view)
	}
	r.want("first acked")
}

func TestACutLineLeavesATurnUnconfirmedUnlessItWasAnOrdinaryStep(t *testing.T) {
	for keep, want := range map[string]string{`"tool_result"`: "one acked", `"parentUuid"`: "one nacked unconfirmed"} {
		t.Run(keep, func(t *testing.T) {
			r := newRig(t)
			r.Prompt(r.at(), claudesim.Typed("one"))
			r.Bash(r.at(), "make")
			r.write()
			r.BashResult(r.at(), "done")
			line := string(r.Take())
			r.write(line[:strings.Index(line, keep)+len(keep)], "\n")
			r.answer(r.Transcript, "done")
			if view := r.look(0); view.UnansweredCount != 0 {
				t.Errorf("session: %+v", view)
			}
			r.want(want)
		})
	}
}

func TestABusMessageThatStartsATeammateIsAckedWithoutTheMarkOfItsEnd(t *testing.T) {
	r := newRig(t)
	r.process(fields{"status": "busy"})
	r.write(r.turn("first"))
	r.look(0)
	r.takeMessage(r.Transcript, events.BusMessage{Body: "request"})
	r.SpawnTeammate(r.at(), "mate")
	r.Reply(r.at(), "spawned")
	r.Teammate(r.at(), "mate", "news\n</teammate-message>\n\n<teammate-message teammate_id=\"mate\">\n"+`{"type":"idle_notification"}`)
	r.write()
	r.look(0)
	r.want("first acked", "request acked", "news processing")
	r.wantReply("spawned")
}

func TestWhatOneOfTwoTerminalsHadEndsWithIt(t *testing.T) {
	r := newRig(t)
	_, kill := r.process(fields{"status": "busy"})
	r.write(r.turn("first"))
	r.process(nil)
	r.look(0)
	r.Prompt(r.at(), claudesim.Typed("typed"))
	r.Bash(r.at(), "make")
	r.Enqueue(r.at(), r.logDelivery("request"))
	r.write()
	r.look(time.Minute)
	r.want("first acked", "typed processing", "request queued")

	kill()
	r.look(0)
	r.restart()
	r.look(0)
	r.want("first acked", "typed nacked session_exited", "request retrying session_exited")
}

func TestTheEntryOfAKilledProcessSaysNothingAboutALaterOnesTurn(t *testing.T) {
	r := newRig(t)
	_, kill := r.process(fields{"status": "busy"})
	r.Prompt(r.at(), claudesim.Typed("cut"))
	kill()
	r.Resume()
	r.Entrypoint = claudesim.Headless
	r.write(r.turn("answered"))
	r.look(0)
	r.want("cut nacked session_exited", "answered acked")
}

func TestABusMessageWhoseTurnAnUnknownPromptBreaksIntoIsNeitherAckedNorSentAgain(t *testing.T) {
	r := newRig(t)
	r.process(nil)
	r.write(r.turn("first"))
	r.look(0)
	r.takeMessage(r.Transcript, events.BusMessage{Body: "request"})
	r.Bash(r.at(), "make")
	r.BashResult(r.at(), "done")
	r.Prompt(r.at(), claudesim.Message{Origin: "novel", Text: "words"})
	r.answer(r.Transcript, "done")
	r.look(time.Minute)
	r.want("first acked", "request nacked unconfirmed")
}
