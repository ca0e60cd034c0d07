package track

import (
	"regexp"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const (
	// continuation begins the prompt with which the client goes on after a usage limit.
	continuation = "Your claude.ai usage"
	// goalSet begins the wake-up for a goal that was set during a turn. It has a continuation's origin.
	goalSet = "Goal set: "
	// longestWait is the furthest reset that the client waits for unasked.
	longestWait = 24 * time.Hour
)

// cutTurn is what a continuation takes over from the turn that it goes on with.
type cutTurn struct {
	Key           events.TurnKey `msgpack:"k"`
	HasBusMessage bool           `msgpack:"m,omitempty"`
}

// limit is the turn that a usage limit has cut, until the next one begins.
type limit struct {
	Turn cutTurn `msgpack:"c"`
	// Record is the limit's own, and Tip the last on its branch.
	Record   link        `msgpack:"r,omitempty"`
	Tip      link        `msgpack:"t,omitempty"`
	At       events.Time `msgpack:"at,omitempty"`
	ResetsAt events.Time `msgpack:"rs,omitempty"`
}

// noteLimit remembers the present record's turn if the record is a usage limit.
func (t *Tracker) noteLimit() {
	if open := t.owner; open.End.Outcome == events.UsageLimited {
		t.Limit = &limit{Turn: cutTurn{open.Key, open.HasBusMessage}, Record: t.self, Tip: t.self, At: t.at, ResetsAt: open.End.ResetsAt}
	}
}

// continues reports whether a prompt is the client going on with the turn that a limit cut.
// Other wake-ups have the same origin, so it must also come after the reset, or name it.
func (t *Tracker) continues(r *record.Record) bool {
	if !t.afterLimit || !r.TurnOrigin.Is("auto_continuation") && !r.Origin.Get("kind").Is("auto-continuation") {
		return false
	}
	text := r.Message.Prose()
	return strings.HasPrefix(text, continuation) || t.at >= t.Limit.ResetsAt && !strings.HasPrefix(text, "Goal")
}

var willContinue = regexp.MustCompile(`^(Usage limit reached|Claude Code will).*continu(e|ing) automatically`)

// announcement follows the words in which the client says whether it will continue by
// itself, and reports whether they were such.
func (t *Tracker) announcement(text string) bool {
	switch {
	case strings.HasPrefix(text, "Automatic continue"):
		t.arm(false)
	case willContinue.MatchString(text):
		t.arm(true)
	default:
		return false
	}
	return true
}

// announcesContinue tells the announcement by its place, since its words change between
// releases. It is the notice that a terminal hangs on a limit at once, if the reset is near.
func (t *Tracker) announcesContinue(r *record.Record) bool {
	l := t.Limit
	return l != nil && l.ResetsAt != 0 && l.Record != 0 && linkOf(r.Parent) == l.Record &&
		r.Subtype.Is("informational") && r.Level.Is("notice") && r.Entrypoint.Is("cli") &&
		t.at.Sub(l.At) < stampSlack && l.ResetsAt.Sub(l.At) < longestWait
}

// arm follows the client announcing or cancelling its own continue after a limit.
func (t *Tracker) arm(on bool) {
	switch open := t.owner; {
	case on && open != nil:
		open.ContinueArmed = true
	case on:
		t.emit(events.ContinueArmed{})
	default:
		if open != nil {
			open.ContinueArmed = false
		}
		t.emit(events.ContinueOff{At: t.at})
	}
}
