package track

import (
	"regexp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const endedFirst = "the session ended before a turn took the message"

// stampSlack is how far apart the timestamps of two records of the same event may be.
const stampSlack = 2 * time.Second

// queued is a message in the client's queue.
type queued struct {
	Message events.Message `msgpack:"i"`
	// Absorbed: the client has moved the message into the running turn. Old clients write no record of the turn taking
	// it, so for them RemovedAt holds the time.
	Absorbed  bool        `msgpack:"a,omitempty"`
	RemovedAt events.Time `msgpack:"r,omitempty"`
	// Blank: the enqueue record has no text. The message gets a receipt once a turn takes it, or it is lost at an exit.
	Blank bool `msgpack:"bl,omitempty"`
	// MaybeOrphan: one of several processes has ended since the message was queued.
	MaybeOrphan bool `msgpack:"bf,omitempty"`
}

// withoutPreview returns the part of a message that the cursor needs to report it again.
func withoutPreview(msg events.Message) events.Message {
	msg.Preview, msg.From, msg.Was = "", events.Party{}, ""
	return msg
}

// same reports whether two descriptions may be of the same message.
func same(a, b events.Message) bool {
	if a.Attempt > 0 || b.Attempt > 0 {
		return a.ID == b.ID && a.Attempt == b.Attempt
	}
	return a.Digest == b.Digest
}

func (t *Tracker) findQueued(msg events.Message) int {
	// A fork's copied prompts are older than its queue, and must not take messages out of it.
	return slices.IndexFunc(t.Queue, func(q queued) bool {
		return same(q.Message, msg) && (!t.prefix.open || q.Message.At <= t.at.Add(stampSlack))
	})
}

func (t *Tracker) queueOperation(r *record.Record) {
	switch text := r.Content.Prose(); {
	case r.Operation.Is("enqueue") && r.StoppedTask.IsText():
		// The note that a person stopped a task starts no turn. It waits for the next one.
		t.finishTask(r.StoppedTask.Text())
	case r.Operation.Is("enqueue"):
		t.enqueue(text)
	case r.Operation.Is("popAll"):
		t.takeBack(text)
	case r.Operation.Is("remove") && (!r.Get("reason").Present() || r.Get("reason").Is("absorbed_mid_turn")):
		t.remove(text, r.Get("reason").Present())
	default:
		t.Dequeued++
		t.Batch++
	}
}

// remove handles a message leaving the queue for the running turn. recorded says that an attachment will follow.
func (t *Tracker) remove(text string, recorded bool) {
	msg := Describe(text)
	// An old client does not say which message left. It keeps its own wake-ups for last.
	i := slices.IndexFunc(t.Queue, func(q queued) bool {
		return !q.Absorbed && (text == "" && (q.Blank || q.Message.Source != events.FromClient) || text != "" && same(q.Message, msg))
	})
	if i < 0 && text == "" {
		i = slices.IndexFunc(t.Queue, func(q queued) bool { return !q.Absorbed })
	}
	if i < 0 {
		return
	}
	if t.Queue[i].Absorbed = true; !recorded {
		t.Queue[i].RemovedAt = t.at
	}
}

var slashCommand = regexp.MustCompile(`^/[\w:-]+(\s|$)`)

func (t *Tracker) enqueue(text string) {
	msg, blank := Describe(text), text == ""
	isIt := func(early events.Message) bool {
		return (same(early, msg) || blank && early.Source == events.FromUser) && t.at < early.At
	}
	if i := slices.IndexFunc(t.TakenEarly, isIt); i >= 0 {
		t.TakenEarly = slices.Delete(t.TakenEarly, i, i+1)
		t.Dequeued--
		return
	}
	if blank || slashCommand.MatchString(text) {
		msg.Source = events.FromClient
	}
	if msg.Source == events.FromClient {
		msg.Preview = ""
		// A silent task ends here, since nothing else would end it if a person removed its wake-up from the queue.
		t.Tasks = slices.DeleteFunc(t.Tasks, func(k task) bool { return k.Silent && namesTask(text, k.ID) })
	}
	// A bus message is sent again only after the client has lost it, so earlier attempts have left the queue.
	t.loseQueued(func(q queued) bool { return q.Message.ID == msg.ID && q.Message.Attempt < msg.Attempt }, events.ReasonSessionExited, endedFirst)
	if held, ok := t.release(msg); ok {
		msg.ID, msg.Source = held.ID, held.Source
	}
	for twins := 0; msg.ID == ""; twins++ {
		if id := t.derivedID(msg, twins); !slices.ContainsFunc(t.Queue, func(q queued) bool { return q.Message.ID == id }) {
			msg.ID = id
		}
	}
	msg.At, msg.Offset = t.at, t.offset
	t.Orphans = slices.DeleteFunc(t.Orphans, func(id events.MessageID) bool { return id == msg.ID })
	t.Queue = append(t.Queue, queued{Message: withoutPreview(msg), Blank: blank})
	t.emit(events.MessageQueued{Message: msg})
}

// unqueue takes a message out of the queue, and returns when it was enqueued, or zero if it was not there.
func (t *Tracker) unqueue(msg *events.Message) events.Time {
	i := t.findQueued(*msg)
	if i < 0 && msg.Source == events.FromUser {
		i = t.firstBlank()
	}
	return t.unqueueAt(i, msg)
}

// unqueueAt is unqueue for the message at an index of the queue, which may be -1.
func (t *Tracker) unqueueAt(i int, msg *events.Message) events.Time {
	if i < 0 {
		return 0
	}
	q := t.Queue[i]
	t.Queue = slices.Delete(t.Queue, i, i+1)
	if !q.Absorbed {
		t.Dequeued--
	}
	if msg.ID == "" {
		msg.ID = q.Message.ID
	} else if msg.ID != q.Message.ID {
		msg.Was = q.Message.ID
	}
	return q.Message.At
}

// takeBack handles a person pulling queued text back into the editor.
func (t *Tracker) takeBack(text string) {
	const cause = "it was taken back into the editor"
	i := t.findQueued(Describe(text))
	if i < 0 {
		t.loseQueued(func(q queued) bool { return text == "" && q.Message.Source == events.FromUser }, events.ReasonInterrupted, cause)
		return
	}
	t.lose(t.Queue[i].Message, events.ReasonInterrupted, cause)
	t.Queue = slices.Delete(t.Queue, i, i+1)
}

func (t *Tracker) lose(msg events.Message, reason events.Reason, cause string) {
	msg.At = max(msg.At, t.Newest)
	t.emit(events.MessageLost{Message: msg, Reason: reason, Detail: cause})
}

func (t *Tracker) loseQueued(lost func(queued) bool, reason events.Reason, cause string) {
	t.Queue = slices.DeleteFunc(t.Queue, func(q queued) bool {
		if !lost(q) {
			return false
		}
		if q.Blank && reason == events.ReasonSessionExited {
			q.Message.Source, q.Message.Preview = events.FromUser, unrecordedText
		}
		t.lose(q.Message, reason, cause)
		return true
	})
	t.Dequeued = min(t.Dequeued, len(t.Queue))
}

// loseDequeued reports as lost the messages that left the queue and that no turn took. The session must be at rest.
func (t *Tracker) loseDequeued() {
	for _, commandsOnly := range []bool{true, false} {
		t.loseQueued(func(q queued) bool {
			if q.Absorbed {
				return true
			}
			if t.Dequeued <= 0 || commandsOnly && q.Message.Source != events.FromClient {
				return false
			}
			t.Dequeued--
			return true
		}, events.ReasonDropped, "it left the session's queue, and no turn took it")
	}
	t.Dequeued = 0
}

// absorb handles the attachment that records a message joining the running turn.
func (t *Tracker) absorb(r *record.Record) {
	t.advance()
	msg := t.message(r)
	// An absorbed message has a remove record, which may be written later, and no dequeue record.
	dequeued := t.Dequeued
	t.unqueue(&msg)
	t.Dequeued = dequeued
	if open := t.owner; open == nil || open.decided() || open.EndSign == withdrawn {
		t.start(r, beginning{})
	}
	t.take(msg)
	// What the model wrote before it saw this message is no answer to the message.
	open := t.owner
	open.Verdict, open.HasOutput, open.EndsInText, open.Yielded, open.ReplyAt, open.LastMessageAt = undecided, false, false, false, 0, t.offset
}

// takeAbsorbed gives the owner of an assistant record the messages that an old client removed from its queue before
// that record. A remove record names no turn, so with two turns at work the messages end as unconfirmed.
func (t *Tracker) takeAbsorbed() {
	removed := func(q queued) bool { return q.RemovedAt != 0 && q.RemovedAt <= t.at }
	if slices.ContainsFunc(t.turns(), func(open *turn) bool { return open != t.owner && open.atWork() }) {
		t.loseQueued(removed, events.ReasonUnconfirmed, "it joined one of two turns, and the session's files do not show which")
	}
	t.Queue = slices.DeleteFunc(t.Queue, func(q queued) bool {
		if removed(q) {
			t.take(q.Message)
		}
		return removed(q)
	})
}
