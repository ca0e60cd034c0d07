package track

import (
	"fmt"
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
	Input events.Message `msgpack:"i"`
	// Dialog: the client asks its user. Otherwise a setting holds it.
	Dialog bool `msgpack:"d,omitempty"`
	// Seen: the settings that ccbus can read were the cause.
	Seen bool `msgpack:"s,omitempty"`
	// Overdue: the client has released messages since.
	Overdue bool `msgpack:"o,omitempty"`
	// Expired: the client has said so, as it also does when it exits.
	Expired bool `msgpack:"x,omitempty"`
	// LetIn: the client has said so, and its record of that is not on disk. It may keep none.
	LetIn bool `msgpack:"in,omitempty"`
	// Listener has heard of the hold from the client, and so will hear of its end.
	Listener Listener `msgpack:"l,omitempty"`
}

// Listener names one run of the daemon, on whose sockets clients say what becomes of bus mail.
type Listener int64

// UnseenSetting explains a gate that the client has shown and that no file accounts for, with the fix.
func UnseenSetting(gate events.Gate) string {
	if gate == events.GateOpen {
		return ""
	}
	return fmt.Sprintf(`the session %ss messages from outside; set "crossSessionInbound" to "accept" in the settings that it was started with, `+
		`or in your organization's`, gate)
}

var (
	heldNotice = regexp.MustCompile(`(?s)from (.*?)(?: \[verified[^\]]*\])?(?: \([^)]*\))?; preview: «(.*)»(.*)`)
	// Only a hold for the permission mode opens a dialog. A cause in other words is taken to open none.
	dialogCause = regexp.MustCompile(`permission mode|Review it below`)
)

func (t *Tracker) held(text string) {
	parts := heldNotice.FindStringSubmatch(text)
	if parts == nil {
		return
	}
	from, preview, cause := parts[1], parts[2], parts[3]
	in := events.Message{Source: events.FromPeer, Preview: events.Preview(preview), From: events.Party{Session: t.World.Session(from, t.at)}}
	if marked, ok := adapters.ReadMark(preview); ok && strings.Contains(from, envelope.BusMark) {
		in = events.Message{ID: marked.ID, Source: events.FromBus, Attempt: marked.Attempt}
		t.keepReplyAddress(from)
	} else {
		in.ID = t.derivedID(events.Message{Digest: events.DigestOf(text)}, len(t.Holds))
	}
	in.At = t.at
	t.hold(in).Dialog = dialogCause.MatchString(cause)
}

// HeardHeld follows the client's word, on the socket at an address, that it holds bus mail.
// Only in a terminal does it write a record of that too.
func (t *Tracker) HeardHeld(in events.Message, address string, by Listener) {
	t.keepReplyAddress(address)
	t.hold(in).Listener = by
}

// HeardLetIn follows the client's word that held bus mail has joined its queue.
func (t *Tracker) HeardLetIn(in events.Message) {
	if i := slices.IndexFunc(t.Holds, func(h hold) bool { return same(h.Input, in) }); i >= 0 {
		t.Holds[i].LetIn = true
		t.emit(events.MessageHeld{Message: in, Detail: "it is being let in"})
	}
}

// hold reports that an input is held, and returns its hold, which may be known already.
func (t *Tracker) hold(in events.Message) *hold {
	i := slices.IndexFunc(t.Holds, func(h hold) bool { return in.Attempt > 0 && same(h.Input, in) })
	if i < 0 {
		i, t.Holds = len(t.Holds), append(t.Holds, hold{Input: in, Seen: t.Gate == events.GateHold})
	}
	e := events.MessageHeld{Message: in}
	if t.Gate != events.GateHold {
		e.Detail = UnseenSetting(events.GateHold)
	}
	t.emit(e)
	return &t.Holds[i]
}

func (t *Tracker) released() {
	for i := range t.Holds {
		t.Holds[i].Overdue = !t.Holds[i].Dialog && t.Gate != events.GateHold
	}
}

// ReviewHolds follows what changes a hold and leaves no record. A setting that holds all mail
// closes the dialog and keeps the message, and the dialog is back when the setting goes. asks says
// that the process shows a prompt. What an earlier listener was to hear may have been missed.
func (t *Tracker) ReviewHolds(holdsAll, asks bool, listener Listener) {
	for i := range t.Holds {
		h := &t.Holds[i]
		if holdsAll {
			h.Dialog, h.Overdue = false, false
		} else if asks && t.Turn == nil && t.Gate == events.GateHold && !t.Delegating() {
			h.Dialog = true
		}
		if h.Listener != listener {
			h.Listener = 0
		}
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
func (t *Tracker) release(in events.Message) (events.Message, bool) {
	i := slices.IndexFunc(t.Holds, func(h hold) bool {
		if in.Attempt > 0 || h.Input.Attempt > 0 {
			return same(h.Input, in)
		}
		return in.Source != events.FromClient && strings.HasPrefix(squeezed(in.Preview), squeezed(h.Input.Preview))
	})
	if i < 0 {
		return events.Message{}, false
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
		if h.LetIn {
			t.lose(h.Input, events.ReasonUnconfirmed, "the session let it in, and no file shows what became of it")
		} else {
			t.lose(h.Input, reason, cause)
		}
		return true
	})
}

// endedUnseen reports whether a hold must be over, given that the session is at rest. The
// settings as ccbus reads them never end one of bus mail, which the client may yet run.
func (t *Tracker) endedUnseen(h hold) bool {
	switch {
	case h.Expired, h.LetIn:
		return true
	case h.Listener != 0:
		return false
	}
	return h.Dialog || h.Overdue || h.Input.Attempt == 0 && h.Seen && t.Gate != events.GateHold
}

// loseEndedHolds settles the holds whose end left no record.
func (t *Tracker) loseEndedHolds(now events.Time) {
	declined := func(h hold) bool {
		return t.endedUnseen(h) && h.Dialog && !h.Expired && now.Sub(h.Input.At) < dialogExpiry
	}
	t.loseHeld(declined, events.ReasonRefused, "the dialog that held it has closed without letting it in")
	t.loseHeld(func(h hold) bool { return t.endedUnseen(h) && t.Gate == events.GateRefuse }, events.ReasonRefused, "")
	t.loseHeld(t.endedUnseen, events.ReasonExpired, "its hold has ended without letting it in")
}

// TurnedAway follows the client's word that bus mail will not reach its queue.
func (t *Tracker) TurnedAway(in events.Message, reason events.Reason, cause string) {
	if reason == events.ReasonExpired {
		// It counts once the process has outlived it.
		t.release(in)
		t.Holds = append(t.Holds, hold{Input: in, Expired: true})
		t.emit(events.MessageHeld{Message: in, Detail: "its hold is ending"})
		return
	}
	t.release(in)
	t.emit(events.MessageLost{Message: in, Reason: reason, Detail: cause})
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
