package track

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/events"
)

// dialogExpiry is how long the client's dialog waits by default.
const dialogExpiry = 5 * time.Minute

// hold is a message that waits for approval. Its end may leave no record.
type hold struct {
	// Input keeps its preview, which is all that the record has of it.
	Input events.Input `msgpack:"i"`
	// Dialog: the client asks its user. Otherwise the setting holds it.
	Dialog bool `msgpack:"d,omitempty"`
	// Seen: the settings that ccbus can read were the cause.
	Seen bool `msgpack:"s,omitempty"`
	// Overdue: the client has released messages since.
	Overdue bool `msgpack:"o,omitempty"`
	// Expired: the client has said so, as it also does when it exits.
	Expired bool `msgpack:"x,omitempty"`
}

var heldNotice = regexp.MustCompile(`(?s)from (.*?)(?: \[verified[^\]]*\])?(?: \([^)]*\))?; preview: «(.*)»`)

func (t *Tracker) held(text string) {
	parts := heldNotice.FindStringSubmatch(text)
	if parts == nil {
		return
	}
	in := events.Input{Source: events.FromPeer, Preview: events.Preview(parts[2]), From: events.Party{Session: t.World.Session(parts[1], t.at)}}
	if marked, ok := adapters.ReadMark(parts[2]); ok && strings.Contains(parts[1], envelope.BusMark) {
		in = events.Input{ID: marked.ID, Source: events.FromBus, Attempt: marked.Attempt}
	} else {
		in.ID = t.derivedID(events.Input{Digest: events.DigestOf(text)}, len(t.Holds))
	}
	in.At = t.at
	dialog := !strings.Contains(text[strings.LastIndex(text, "»"):], `setting is "hold"`)
	t.Holds = append(t.Holds, hold{Input: in, Dialog: dialog, Seen: t.Gate == events.GateHold})
	e := events.InputHeld{Input: in}
	if t.Gate != events.GateHold {
		e.Detail = `the session holds messages from outside; set "crossSessionInbound" to "accept" in the settings that it was started with`
	}
	t.emit(e)
}

func (t *Tracker) released() {
	for i := range t.Holds {
		t.Holds[i].Overdue = !t.Holds[i].Dialog && t.Gate != events.GateHold
	}
}

// squeezed is a text as far as the preview of a hold keeps it.
func squeezed(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`[]<>«»"…`, r) {
			return -1
		}
		return r
	}, text)
}

// release ends the hold of an input that has joined the queue, and returns it as it was held.
func (t *Tracker) release(in events.Input) (events.Input, bool) {
	i := slices.IndexFunc(t.Holds, func(h hold) bool {
		if in.Attempt > 0 || h.Input.Attempt > 0 {
			return same(h.Input, in)
		}
		return in.Source != events.FromClient && strings.HasPrefix(squeezed(in.Preview), squeezed(h.Input.Preview))
	})
	if i < 0 {
		return events.Input{}, false
	}
	held := t.Holds[i].Input
	t.Holds = slices.Delete(t.Holds, i, i+1)
	return held, true
}

func (t *Tracker) loseHeld(lost func(hold) bool, reason events.Reason, cause string) {
	t.Holds = slices.DeleteFunc(t.Holds, func(h hold) bool {
		if !lost(h) {
			return false
		}
		t.lose(h.Input, reason, cause)
		return true
	})
}

// endedUnseen reports whether a hold must be over, given that the session is at rest.
func (t *Tracker) endedUnseen(h hold) bool {
	return h.Dialog || h.Expired || h.Overdue || h.Seen && t.Gate != events.GateHold
}

// loseEndedHolds settles the holds whose end left no record.
func (t *Tracker) loseEndedHolds(now events.Time) {
	t.loseHeld(func(h hold) bool { return h.Dialog && now.Sub(h.Input.At) < dialogExpiry && !h.Expired }, events.ReasonRefused,
		"the dialog that held it has closed without letting it in")
	t.loseHeld(func(h hold) bool { return t.endedUnseen(h) && t.Gate == events.GateRefuse }, events.ReasonRefused, "")
	t.loseHeld(t.endedUnseen, events.ReasonExpired, "its hold has ended without letting it in")
}

// TurnedAway follows the client's word that bus mail will not reach its queue.
func (t *Tracker) TurnedAway(in events.Input, reason events.Reason, cause string) {
	if reason == events.ReasonExpired {
		// It counts once the process has outlived it.
		t.release(in)
		t.Holds = append(t.Holds, hold{Input: in, Expired: true})
		t.emit(events.InputHeld{Input: in, Detail: "its hold is ending"})
		return
	}
	t.release(in)
	t.emit(events.InputLost{Input: in, Reason: reason, Detail: cause})
}

// HeldAttempt returns the attempt at which some bus mail is held, or zero.
func (s *State) HeldAttempt(id events.MessageID) int {
	for _, h := range s.Holds {
		if h.Input.ID == id {
			return h.Input.Attempt
		}
	}
	return 0
}
