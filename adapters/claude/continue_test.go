package claude

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// limited makes a bus message meet a usage limit. The client announces, in the given words, that it will continue.
func (r *rig) limited(words string) (kill func()) {
	_, kill = r.process(nil)
	r.write(r.turn("first"))
	r.look(0)
	r.takeMessage(r.Transcript, events.BusMessage{Body: "request"})
	r.UsageLimit(r.at(), time.Now().Add(time.Hour))
	r.ContinueArmed(r.at(), time.Now().Add(time.Hour))
	r.write(strings.Replace(string(r.Take()), "Usage limit reached · set to continue automatically", words, 1))
	r.look(time.Minute)
	return kill
}

func (r *rig) awaitsContinue() bool {
	// A message that the bus has back could be cancelled.
	msg, _ := r.state.Receipt(events.DeriveID("request"))
	_, err := r.state.Decide(projections.Call{Verb: "cancel", Key: "key", Receipt: msg, Request: bus.MessageRequest{}}, events.At(time.Now()))
	return msg.State == bus.Retrying && errors.Is(err, bus.ErrConflict)
}

func TestTheClientsOwnContinueIsWaitedForWhateverItsWords(t *testing.T) {
	for _, words := range []string{
		"Usage limit reached · set to continue automatically", "Usage limit reached · continuing automatically", "Resting until the reset",
	} {
		t.Run(words, func(t *testing.T) {
			r := newRig(t)
			if r.limited(words); !r.awaitsContinue() {
				t.Fatalf("receipts: %+v", r.state.Receipts(id))
			}
			r.last, r.ahead = time.Now().Add(61*time.Minute), 62*time.Minute
			r.Prompt(r.at(), claudesim.Message{Origin: claudesim.OriginContinuation, Text: "Other words than today's."})
			r.answer(r.Transcript, "continued")
			r.look(0)
			r.want("first acked", "request acked")
			if r.wantReply("continued"); !r.damage().None() {
				t.Errorf("damage: %+v", r.damage())
			}
		})
	}
}

func TestAContinueThatIsCalledOffIsNotWaitedFor(t *testing.T) {
	for name, callOff := range map[string]func(*rig){
		"by Esc": func(r *rig) { r.ContinueCancelled(r.at()) },
		"by a typed prompt": func(r *rig) {
			r.Prompt(r.at(), claudesim.Typed("typed"))
			r.Interrupt(r.at())
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.limited("Usage limit reached · set to continue automatically")
			callOff(r)
			r.write()
			r.look(time.Minute)
			// Once the limit has reset, the message goes without a wait for the client.
			if step, _ := r.state.Due(projections.SessionEntity(id), events.At(time.Now().Add(61*time.Minute))); r.awaitsContinue() || !delivers(step) {
				t.Errorf("due: %+v; receipts: %+v", step, r.state.Receipts(id))
			}
		})
	}
}

func TestAContinuationThatAnUnseenExitCutsGoesAgain(t *testing.T) {
	r := newRig(t)
	kill := r.limited("Usage limit reached · set to continue automatically")
	r.Prompt(r.at(), claudesim.Continuation())
	r.CutStream(r.at(), "half")
	lines := strings.SplitAfter(string(r.Take()), "\n")
	r.write(lines[:len(lines)-3]...)
	kill()
	r.write(r.turn("typed after a resume"))
	r.restart()
	r.look(0)
	r.want("first acked", "request retrying session_exited", "typed after a resume acked")
}

func TestAnMCPCallInTheBackgroundKeepsAnIdleSessionAtWork(t *testing.T) {
	for name, end := range map[string]func(r *rig, task string){
		"until it reports": func(r *rig, task string) {
			r.Enqueue(r.at(), claudesim.TaskFinished(task))
			r.Dequeue(r.at())
			r.Prompt(r.at(), claudesim.TaskFinished(task))
			r.answer(r.Transcript, "it is done")
		},
		"until it is stopped": func(r *rig, task string) { r.TaskStopped(r.at(), task) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.process(nil)
			r.Prompt(r.at(), claudesim.Typed("call"))
			task := r.BackgroundCall(r.at(), "slow", "wait")
			r.answer(r.Transcript, "waiting")
			if view := r.look(time.Hour); !view.BackgroundPending || view.ExecutionState != bus.Idle {
				t.Errorf("during the call: %+v", view)
			}
			end(r, task)
			r.write()
			if view := r.look(0); view.BackgroundPending || view.QueuedMessagesCount != 0 {
				t.Errorf("after the call: %+v", view)
			}
		})
	}
}
