package track

import (
	"regexp"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const (
	// continuation begins the prompt with which the client continues after a usage limit.
	continuation = "Your claude.ai usage"
	// goalSet begins the wake-up for a goal that was set during a turn. It has the same origin as a continuation.
	goalSet = "Goal set: "
	// longestWait is how far off a reset may be for the client to wait for it without asking.
	longestWait = 24 * time.Hour
)

// cutTurn is what a continuation inherits from the turn that it continues.
type cutTurn struct {
	Key           events.TurnKey `msgpack:"k"`
	HasBusMessage bool           `msgpack:"m,omitempty"`
}

// limit describes the turn that a usage limit has cut, until the next turn starts.
type limit struct {
	Turn cutTurn `msgpack:"c"`
	// Record is the record of the limit, and Tip the last record on its branch.
	Record   link        `msgpack:"r,omitempty"`
	Tip      link        `msgpack:"t,omitempty"`
	At       events.Time `msgpack:"at,omitempty"`
	ResetsAt events.Time `msgpack:"rs,omitempty"`
}

// continues reports whether a prompt is the client's continuation of the turn that a limit cut. Other wake-ups have the
// same origin, so the prompt must also have the usual words, or come after the reset.
func (t *Tracker) continues(r *record.Record) bool {
	if !t.afterLimit || !r.TurnOrigin.Is("auto_continuation") && !r.Origin.Get("kind").Is("auto-continuation") {
		return false
	}
	text := r.Message.Prose()
	return strings.HasPrefix(text, continuation) || t.at >= t.Limit.ResetsAt && !strings.HasPrefix(text, "Goal")
}

var willContinue = regexp.MustCompile(`^(Usage limit reached|Claude Code will).*continu(e|ing) automatically`)

// announcement reports whether a text says that the client will or will not continue by itself, and applies it if so.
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

// announcesContinue recognises the announcement by its place, since its words change between releases: if the reset is
// near, a terminal at once writes an informational record whose parent is the limit's.
func (t *Tracker) announcesContinue(r *record.Record) bool {
	l := t.Limit
	return l != nil && l.ResetsAt != 0 && l.Record != 0 && linkOf(r.Parent) == l.Record &&
		r.Subtype.Is("informational") && r.Get("level").Is("notice") && r.Entrypoint.Is("cli") &&
		t.at.Sub(l.At) < stampSlack && l.ResetsAt.Sub(l.At) < longestWait
}

// arm handles the client announcing or cancelling its automatic continue after a limit.
func (t *Tracker) arm(on bool) {
	if t.owner != nil {
		t.owner.ContinueArmed = on
	}
	if !on {
		t.emit(events.ContinueOff{At: t.at})
	} else if t.owner == nil {
		t.emit(events.ContinueArmed{})
	}
}
