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
	// Message keeps its preview, which is all that the record of a hold has of the text.
	Message events.Message `msgpack:"i"`
	// Dialog: the client asks its user. Otherwise a setting holds it.
	Dialog bool `msgpack:"d,omitempty"`
	// BySettings: the settings that ccbus can read explain the hold.
	BySettings bool `msgpack:"s,omitempty"`
	// PassedOver: the client has since released held messages, and this one did not join the queue.
	PassedOver bool `msgpack:"o,omitempty"`
	// Expired: the client has reported that the hold expired, which it also does when it exits.
	Expired bool `msgpack:"x,omitempty"`
	// Released: the client has reported the release, and has written no record of it. It may never write one.
	Released bool `msgpack:"in,omitempty"`
	// HeardBy is the run of the daemon that got the client's report of the hold, and so will get the report of its end.
	HeardBy DaemonRun `msgpack:"l,omitempty"`
}

// DaemonRun identifies one run of the daemon. A report that the client sends between two runs is lost.
type DaemonRun int64

// UnseenSetting explains a hold or a refusal that no settings file accounts for, and says how to end it.
func UnseenSetting(gate events.Gate) string {
	if gate == events.GateOpen {
		return ""
	}
	return fmt.Sprintf(`the session %ss messages from outside; set "crossSessionInbound" to "accept" in the settings that it was started with, `+
		`or in your organization's`, gate)
}

var (
	heldNotice = regexp.MustCompile(`(?s)from (.*?)(?: \[verified[^\]]*\])?(?: \([^)]*\))?; preview: «(.*)»(.*)`)
	// Only a hold for the permission mode opens a dialog. A hold with any other wording is assumed to have none.
	dialogCause = regexp.MustCompile(`permission mode|Review it below`)
)

func (t *Tracker) held(text string) {
	parts := heldNotice.FindStringSubmatch(text)
	if parts == nil {
		return
	}
	from, preview, cause := parts[1], parts[2], parts[3]
	msg := events.Message{Source: events.FromPeer, Preview: events.Preview(preview), From: events.Party{Session: t.Lookup.Session(from, t.at)}}
	if marked, ok := adapters.ReadMark(preview); ok && strings.Contains(from, envelope.BusMark) {
		msg = events.Message{ID: marked.ID, Source: events.FromBus, Attempt: marked.Attempt}
		t.keepReplyAddress(from)
	} else {
		msg.ID = t.derivedID(events.Message{Digest: events.DigestOf(text)}, len(t.Holds))
	}
	msg.At = t.at
	t.hold(msg).Dialog = dialogCause.MatchString(cause)
}

// Report is the client's report, on the reply socket at Address, that a bus message did not go straight into its queue.
type Report struct {
	Message events.Message
	Address string
	// Held and Released mark the start and the end of a hold. Any other report has a Reason.
	Held, Released bool
	Reason         events.Reason
	Cause          string
}

// Heard applies a report that a run of the daemon has received. Only a terminal also writes a record of a hold.
func (t *Tracker) Heard(report Report, by DaemonRun) {
	msg := report.Message
	// A report names no attempt. After a restart, only the holds still have it.
	if i := slices.IndexFunc(t.Holds, func(h hold) bool { return h.Message.ID == msg.ID }); i >= 0 && msg.Attempt == 0 {
		msg.Attempt = t.Holds[i].Message.Attempt
	}
	switch msg.At = t.Now; {
	case msg.Attempt == 0:
	case report.Released:
		if i := slices.IndexFunc(t.Holds, func(h hold) bool { return same(h.Message, msg) }); i >= 0 {
			t.Holds[i].Released = true
			t.emit(events.MessageHeld{Message: msg, Detail: "it is being let in"})
		}
	case report.Held:
		t.keepReplyAddress(report.Address)
		t.hold(msg).HeardBy = by
	case report.Reason == events.ReasonExpired:
		// The client also reports this when it exits, so it counts as an expiry only if the process lives on.
		t.release(msg)
		t.Holds = append(t.Holds, hold{Message: msg, Expired: true})
		t.emit(events.MessageHeld{Message: msg, Detail: "its hold is ending"})
	default:
		if t.release(msg); report.Cause == "" && t.Gate != events.GateRefuse {
			report.Cause = UnseenSetting(events.GateRefuse)
		}
		t.emit(events.MessageLost{Message: msg, Reason: report.Reason, Detail: report.Cause})
	}
}

// hold reports that a message is held, and returns its hold, which may be known already.
func (t *Tracker) hold(msg events.Message) *hold {
	i := slices.IndexFunc(t.Holds, func(h hold) bool { return msg.Attempt > 0 && same(h.Message, msg) })
	if i < 0 {
		i, t.Holds = len(t.Holds), append(t.Holds, hold{Message: msg, BySettings: t.Gate == events.GateHold})
	}
	e := events.MessageHeld{Message: msg}
	if t.Gate != events.GateHold {
		e.Detail = UnseenSetting(events.GateHold)
	}
	t.emit(e)
	return &t.Holds[i]
}

// ReviewHolds applies the changes to holds that leave no record. A setting that holds all messages closes the dialog
// and keeps the message, and the dialog returns when the setting goes. asks says that the process shows a permission
// prompt. The end of a hold that an earlier run of the daemon heard of may have been missed. Call it before Settle.
func (t *Tracker) ReviewHolds(holdsAll, asks bool, listener DaemonRun) {
	for i := range t.Holds {
		h := &t.Holds[i]
		if holdsAll {
			h.Dialog, h.PassedOver = false, false
		} else if asks && t.Turn == nil && t.Gate == events.GateHold && !t.Delegating() {
			h.Dialog = true
		}
		if h.HeardBy != listener {
			h.HeardBy = 0
		}
	}
}

// previewKey removes from a text the characters that the preview of a hold may drop or change.
func previewKey(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || strings.ContainsRune(`[]<>«»"…`, r) {
			return -1
		}
		return r
	}, text)
}

// release ends the hold of a message, if there is one, and returns the message as it was held.
func (t *Tracker) release(msg events.Message) (events.Message, bool) {
	i := slices.IndexFunc(t.Holds, func(h hold) bool {
		if msg.Attempt > 0 || h.Message.Attempt > 0 {
			return same(h.Message, msg)
		}
		return msg.Source != events.FromClient && strings.HasPrefix(previewKey(msg.Preview), previewKey(h.Message.Preview))
	})
	if i < 0 {
		return events.Message{}, false
	}
	held := t.Holds[i].Message
	t.Holds = slices.Delete(t.Holds, i, i+1)
	return held, true
}

func (t *Tracker) loseHeld(lost func(hold) bool, reason events.Reason, cause string) {
	t.Holds = slices.DeleteFunc(t.Holds, func(h hold) bool {
		if !lost(h) {
			return false
		}
		if h.Released {
			t.lose(h.Message, events.ReasonUnconfirmed, "the session let it in, and no file shows what became of it")
		} else {
			t.lose(h.Message, reason, cause)
		}
		return true
	})
}

// endedUnseen reports whether a hold must be over, given that the session is at rest. ccbus's own reading of the
// settings never ends the hold of a bus message, because the client may still run the message.
func (t *Tracker) endedUnseen(h hold) bool {
	switch {
	case h.Expired, h.Released:
		return true
	case h.HeardBy != 0:
		return false
	}
	return h.Dialog || h.PassedOver || h.Message.Attempt == 0 && h.BySettings && t.Gate != events.GateHold
}

// loseEndedHolds settles the holds whose end left no record.
func (t *Tracker) loseEndedHolds(now events.Time) {
	declined := func(h hold) bool {
		return t.endedUnseen(h) && h.Dialog && !h.Expired && now.Sub(h.Message.At) < dialogExpiry
	}
	t.loseHeld(declined, events.ReasonRefused, "the dialog that held it has closed without letting it in")
	t.loseHeld(func(h hold) bool { return t.endedUnseen(h) && t.Gate == events.GateRefuse }, events.ReasonRefused, "")
	t.loseHeld(t.endedUnseen, events.ReasonExpired, "its hold has ended without letting it in")
}
