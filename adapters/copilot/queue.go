package copilot

import (
	"math"
	"slices"

	"github.com/ccbus/ccbus/events"
)

const (
	forever = events.Time(math.MaxInt64)
	// rememberTaken is how many inputs the extension's report may lag behind the transcript.
	rememberTaken = 8
)

// queue follows the inputs that the extension has shown. The client keeps them
// in memory alone, and records one only when a turn takes it.
type queue struct {
	Items []queueItem `msgpack:"i,omitempty"`
	// Taken are the latest inputs, which a late report must not queue again.
	Taken []events.Digest `msgpack:"t,omitempty"`
}

type queueItem struct {
	Message  events.Message `msgpack:"i"`
	ClientID string         `msgpack:"c,omitempty"`
}

func (q *queue) index(key events.Digest) int {
	return slices.IndexFunc(q.Items, func(item queueItem) bool { return attemptKey(item.Message) == key })
}

func (q *queue) take(message events.Message) {
	key := attemptKey(message)
	if i := q.index(key); i >= 0 {
		q.Items = slices.Delete(q.Items, i, i+1)
	}
	q.Taken = append(q.Taken[max(0, len(q.Taken)+1-rememberTaken):], key)
}

func (q *queue) byClientID(id string) (events.Message, bool) {
	i := slices.IndexFunc(q.Items, func(item queueItem) bool { return item.ClientID == id && id != "" })
	if i < 0 {
		return events.Message{}, false
	}
	return q.Items[i].Message, true
}

// showQueue reports what is new in the extension's list, and returns how many of
// its items no turn has taken.
func (t *tracker) showQueue(report *extensionReport) (count int) {
	for _, item := range report.Queue {
		message := describeMessage(item.MessageID, item.Text, item.Source)
		// Only the start of the text is shown, so there is nothing to digest.
		message.At, message.Digest = report.At, 0
		key := attemptKey(message)
		// A command has no id, nor has a steer before it is recorded.
		named := item.MessageID != "" || message.Source == events.FromBus
		if named && slices.Contains(t.Queue.Taken, key) {
			continue
		}
		count++
		if named && message.Source != events.FromClient && t.Queue.index(key) < 0 {
			t.Queue.Items = append(t.Queue.Items, queueItem{message, item.MessageID})
			t.emit(events.MessageQueued{Message: message})
		}
	}
	return count
}

// loseQueued gives up the inputs that were queued before a time.
func (t *tracker) loseQueued(at, before events.Time, reason events.Reason, detail string) {
	t.Queue.Items = slices.DeleteFunc(t.Queue.Items, func(item queueItem) bool {
		if item.Message.At >= before {
			return false
		}
		lost := events.MessageLost{Message: item.Message, Reason: reason, Detail: detail}
		if t.DeletedAt >= item.Message.At {
			lost.Reason, lost.Detail = events.ReasonUnconfirmed, "the transcript was deleted, so nothing shows whether a turn took it"
		}
		lost.Message.At = at
		t.emit(lost)
		return true
	})
}
