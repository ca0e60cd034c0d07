package claude

import (
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// killedInMidTurn kills a background session during a tool call, in a turn that has taken a bus message.
func (r *rig) killedInMidTurn() (keep func(...string)) {
	keep, _ = r.supervisor()
	keep(string(id))
	entry, kill := r.process(inBackground(id))
	r.write(r.turn("first"))
	r.look(0)
	r.change(entry, fields{"status": "busy"})
	r.takeMessage(r.Transcript, events.BusMessage{Body: "request"})
	r.Bash(r.at(), "make")
	r.write()
	r.look(0)
	kill()
	r.last = time.Now()
	return keep
}

func (r *rig) deliveryIsDue() bool {
	step, _ := r.state.Due(projections.SessionEntity(id), events.At(time.Now().Add(r.ahead)))
	return delivers(step)
}

func delivers(step *projections.Step) bool {
	return step != nil && strings.HasPrefix(string(step.EffectID()), "deliver ")
}

func TestATurnThatARespawnedProcessGoesOnWithAnswersItsMessage(t *testing.T) {
	const dormant, respawned, continued = 1, 2, 3
	for name, firstLook := range map[string]int{"seen throughout": dormant, "seen from the respawn": respawned, "seen late": continued, "seen when over": 4} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.killedInMidTurn()
			wantWait := func(step int) {
				if step < firstLook {
					return
				}
				if view := r.look(time.Second); !r.awaitsContinue() || r.deliveryIsDue() || view.IsDrained {
					t.Fatalf("at step %d: %+v", step, r.state.Receipts(id))
				}
			}
			wantWait(dormant)
			entry, _ := r.process(inBackground(id))
			wantWait(respawned)
			r.change(entry, fields{"status": "busy"})
			r.Respawned(r.at())
			if r.write(); firstLook <= continued {
				r.restart()
				r.look(time.Minute)
				r.want("first acked", "request processing")
				r.commit(events.Frame{Session: id, At: events.At(time.Now()), Events: []events.Event{events.Rescanned{}}})
				r.look(0)
			}
			r.answer(r.Transcript, "finished")
			r.look(0)
			r.want("first acked", "request acked")
			r.wantReply("finished")
		})
	}
}

func TestABusMessageGoesAgainIfNoRespawnedProcessFinishesItsTurn(t *testing.T) {
	for name, next := range map[string]func(*rig){
		"it stays at rest": func(*rig) {},
		"it is told something else": func(r *rig) {
			r.Resume()
			r.write(r.turn("other"))
		},
		"it goes on with another branch": func(r *rig) {
			r.Withdraw()
			r.Respawned(r.at())
			r.answer(r.Transcript, "not the message's")
		},
		"it fails": func(r *rig) {
			r.Respawned(r.at())
			r.ServerError(r.at())
			r.write()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.killedInMidTurn()
			r.look(0)
			r.process(inBackground(id))
			next(r)
			r.look(time.Minute)
			if r.look(time.Minute); !r.deliveryIsDue() {
				t.Errorf("receipts: %+v", r.state.Receipts(id))
			}
		})
	}
	t.Run("the session is stopped", func(t *testing.T) {
		r := newRig(t)
		keep := r.killedInMidTurn()
		r.look(0)
		keep()
		if r.look(0); r.awaitsContinue() {
			t.Errorf("receipts: %+v", r.state.Receipts(id))
		}
	})
}

func TestAPromptThatARespawnedProcessFinishedIsAnsweredInOldHistory(t *testing.T) {
	r := newRig(t)
	r.Prompt(r.at(), claudesim.Typed("typed"))
	r.Bash(r.at(), "make")
	r.Respawned(r.at())
	r.answer(r.Transcript, "finished")
	r.look(0)
	r.want("typed acked")
}
