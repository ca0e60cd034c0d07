package track

import (
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// A supervisor starts a background session again when its process dies. The new process may tell the model to continue
// the turn that the exit cut. Otherwise it writes nothing.

// followsCut reports whether a parent is on the branch of State.Restartable, and if so adds the current record to it.
func (t *Tracker) followsCut(parent record.Value) bool {
	if t.Restartable == nil || !parent.Present() {
		return false
	}
	if at, found := t.Lookup.Where(parent, t.offset); !found || !t.Restartable.holds(at) {
		return false
	}
	t.Restartable.Spans = append(t.Restartable.Spans, span{t.offset, t.offset})
	return true
}

// toldToContinue handles a new process telling the model to continue. In a supervisor's process that starts a turn
// which inherits the messages of the turn that was cut. In any other process it only shows a resume.
func (t *Tracker) toldToContinue(r *record.Record) {
	supervised := r.SessionKind.Is("bg") && r.TurnPosition.Present()
	if open := t.owner; supervised && open != nil && !open.decided() {
		t.branchOff()
		t.cutShort(open, false, true)
		t.afterCut = t.Restartable == open
	}
	if !supervised || !t.afterCut {
		t.resumed()
		return
	}
	t.advance()
	t.start(r, beginning{known: true, continues: &cutTurn{Key: t.Restartable.Key, HasBusMessage: t.Restartable.HasBusMessage}})
	t.owner.Restarted = true
}

// stopAwaitingRestart reports that no process will continue the turn that an exit cut.
func (t *Tracker) stopAwaitingRestart() {
	t.Restartable = nil
	t.emit(events.ContinueOff{At: t.Now})
}
