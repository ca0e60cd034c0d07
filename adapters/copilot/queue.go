package copilot

import (
	"math"
	"slices"

	"github.com/ccbus/ccbus/events"
)

const (
	forever = events.Time(math.MaxInt64)
	// rememberTaken is by how many messages the extension's report may lag behind the transcript.
	rememberTaken = 8
)

// queue holds the messages that the extension has reported as queued. The client keeps its queue only
// in memory, and writes a message to the transcript only when a turn takes it.
type queue struct {
	Items []queueItem `msgpack:"i,omitempty"`
	// Taken are the attemptKeys of the latest messages that turns took. A stale report must not queue them again.
	Taken []events.Digest `msgpack:"t,omitempty"`
}

type queueItem struct {
	Message  events.Message `msgpack:"i"`
	ClientID string         `msgpack:"c,omitempty"`
}

func (q *queue) take(message events.Message) {
	key := attemptKey(message)
	q.Items = slices.DeleteFunc(q.Items, func(item queueItem) bool { return attemptKey(item.Message) == key })
	q.Taken = append(q.Taken[max(0, len(q.Taken)+1-rememberTaken):], key)
}

// showQueue reports the messages that are new in the extension's report. It returns how many of the report's items still wait.
func (t *tracker) showQueue(report *extensionReport) (count int) {
	for _, item := range report.Queue {
		message := describeMessage(item.MessageID, item.Text, item.Source)
		// The report holds only the start of the text, so the text's digest is not known.
		message.At, message.Digest = report.At, 0
		key := attemptKey(message)
		// A slash command has no id, and a steer has none until it is recorded.
		named := item.MessageID != "" || message.Source == events.FromBus
		if named && slices.Contains(t.Queue.Taken, key) {
			continue
		}
		count++
		reported := slices.ContainsFunc(t.Queue.Items, func(item queueItem) bool { return attemptKey(item.Message) == key })
		if named && message.Source != events.FromClient && !reported {
			t.Queue.Items = append(t.Queue.Items, queueItem{message, item.MessageID})
			t.emit(events.MessageQueued{Message: message})
		}
	}
	return count
}

// loseQueued reports as lost, at the time at, the messages that were queued before the time before.
func (t *tracker) loseQueued(at, before events.Time, reason events.Reason, detail string) {
	t.Queue.Items = slices.DeleteFunc(t.Queue.Items, func(item queueItem) bool {
		if item.Message.At >= before {
			return false
		}
		lost := events.MessageLost{Message: item.Message, Reason: reason, Detail: detail}
		if t.DeletedAt >= item.Message.At {
			lost.Reason, lost.Detail = events.ReasonUnconfirmed, "the transcript was deleted, so nothing shows whether a turn took the message"
		}
		lost.Message.At = at
		t.emit(lost)
		return true
	})
}
