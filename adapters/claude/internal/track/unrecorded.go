package track

import "github.com/ccbus/ccbus/events"

// HeldUnrecorded follows the word of a run with -p that it holds bus mail. Unlike a
// terminal, it writes no record of that.
func (t *Tracker) HeldUnrecorded(in events.Input) {
	t.release(in)
	t.Holds = append(t.Holds, hold{Input: in})
	e := events.InputHeld{Input: in}
	if t.Gate != events.GateHold {
		e.Detail = `the session holds messages from outside; set "crossSessionInbound" to "accept" in the settings that it was started with`
	}
	t.emit(e)
}

// LetIn follows its word that the hold is over. The transcript shows the rest.
func (t *Tracker) LetIn(in events.Input) { t.release(in) }
