package projections

import (
	"bytes"
	"cmp"

	"github.com/ccbus/ccbus/events"
)

// Command is something that may add to the log: a request, the result of an effect, or
// news from a client or another machine. It carries every fact that the state lacks.
type Command interface {
	decide(d *decision) error
}

// Decide returns the frames that carry out a command, numbered and ready for the log, or
// a refusal. The frames must be committed together or not at all. Decide changes nothing.
func (st *State) Decide(c Command, now events.Time) ([]events.Frame, error) {
	d := decision{State: st, now: now}
	if err := c.decide(&d); err != nil {
		return nil, err
	}
	ahead := map[events.SessionID]uint64{}
	for i := range d.frames {
		frame := &d.frames[i]
		*frame = st.withoutForgotten(*frame)
		ahead[frame.Session]++
		frame.Seq, frame.At = st.Seq(frame.Session)+ahead[frame.Session], cmp.Or(frame.At, now)
	}
	return d.frames, nil
}

// decision collects the frames of one command. Its State does not show them yet.
type decision struct {
	*State
	now    events.Time
	frames []events.Frame
}

// log adds a frame for a session, or for events.BusSession.
func (d *decision) log(session events.SessionID, list ...events.Event) {
	d.frames = append(d.frames, events.Frame{Session: session, Events: list})
}

// Observe logs what the adapters have read from their clients' files.
type Observe []Reading

// Reading is what an adapter read from one session's files, starting at the cursor From.
type Reading struct {
	From  events.Cursor
	Frame events.Frame
	// Replaces means that the files were read from their start instead, so the frame replaces the
	// session's receipts. Those that settled before Pruned do not come back.
	Replaces bool
	Pruned   events.Time
	// More means that the reading stopped before the end of the files.
	More bool
	// Failure says why the files could not be read. The session's cursor then stays where it is.
	Failure error
}

// A reading is left out if a rescan has moved the session's cursor since it began.
func (c Observe) decide(d *decision) error {
	for _, r := range c {
		if r.Failure != nil {
			d.logFailure(r)
			continue
		}
		if r.Replaces {
			r.Frame.Events = append([]events.Event{events.Rescanned{Pruned: max(r.Pruned, d.PrunedBefore)}}, r.Frame.Events...)
		}
		if d.UnreadCause(r.Frame.Session) != "" && !r.More {
			r.Frame.Events = append([]events.Event{events.ReadAgain{}}, r.Frame.Events...)
		}
		if _, cursor := d.Cursor(r.Frame.Session); bytes.Equal(cursor, r.From) {
			d.frames = append(d.frames, r.Frame)
		}
	}
	return nil
}

// RescanAll has the files of every session read again from their start.
type RescanAll struct{}

func (RescanAll) decide(d *decision) error {
	for id := range d.Sessions {
		d.log(id, events.Rescanned{Pruned: d.PrunedBefore})
	}
	return nil
}

// Prune forgets the history that was logged as settled before a time.
type Prune struct{ Before, At events.Time }

func (c Prune) decide(d *decision) error {
	d.frames = []events.Frame{{Session: events.BusSession, At: c.At, Events: []events.Event{events.Pruned{Before: c.Before}}}}
	return nil
}
