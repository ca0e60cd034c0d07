package codex

import (
	"cmp"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
)

// trigger is what started a task. Any but these is Codex's own doing, such as a goal.
type trigger string

const (
	byAnything trigger = "" // turn/start, a shell command, a compaction, a review
	byUser     trigger = "user"
	byQueue    trigger = "queue"
	byExec     trigger = "exec"
)

// followsAtOnce is the most that a queued task starts after the one it waited for.
const followsAtOnce = time.Second

// task is what Codex brackets with task_started and task_complete. Not every
// task is a turn: a compaction or a `!` command must not stand in for the outcome
// of the turn before it. So a task is announced only once it shows itself as one.
type task struct {
	ID string `msgpack:"id,omitempty"`
	// Parent is the id under which a review ends.
	Parent    string      `msgpack:"p,omitempty"`
	Trigger   trigger     `msgpack:"t,omitempty"`
	At        events.Time `msgpack:"at,omitempty"`
	Announced bool        `msgpack:"a,omitempty"`
	// Headless: `codex exec` runs it. Doomed: that run is already exiting.
	Headless bool `msgpack:"x,omitempty"`
	Doomed   bool `msgpack:"d,omitempty"`
	// Key is that of its first input.
	Key events.Digest `msgpack:"k,omitempty"`
	// Spoke: the model has said something. Late are the inputs since it last did.
	Spoke bool           `msgpack:"s,omitempty"`
	Late  []events.Input `msgpack:"l,omitempty"`
	// Said is its last text, where the task's end may not repeat it.
	Said string `msgpack:"r,omitempty"`
	// Calls counts its tool calls that have no output yet. The last is at offset Call.
	Calls    int               `msgpack:"n,omitempty"`
	Call     int64             `msgpack:"c,omitempty"`
	CalledAt events.Time       `msgpack:"ca,omitempty"`
	Resets   events.Time       `msgpack:"rs,omitempty"`
	Failure  *events.TurnEnded `msgpack:"f,omitempty"`
}

// is reports whether a record with this turn id, which old ones lack, belongs to the task.
func (k *task) is(turn string) bool { return turn == "" || turn == k.ID || turn == k.Parent }

// awaitsItem reports whether the task has taken an item off the queue and not recorded it yet.
func (k *task) awaitsItem() bool { return k != nil && k.Trigger == byQueue && k.Key == 0 }

func (t *tracker) start(k task) {
	t.cut()
	k.Doomed = k.Trigger == byQueue && k.At.Sub(t.Headless) < followsAtOnce
	k.Headless = k.Trigger == byExec || k.Doomed
	t.Task, t.Paused = &k, false
	switch k.Trigger {
	case byAnything, byUser, byQueue, byExec:
	default:
		t.announce()
		t.emit(events.InputTaken{Input: events.Input{
			ID: events.DeriveID(string(t.id), k.ID), Source: events.FromClient, Preview: events.Preview(string(k.Trigger)), At: k.At,
		}})
	}
}

func (t *tracker) announce() {
	if !t.Task.Announced {
		t.Task.Announced = true
		t.emit(events.TurnStarted{At: t.Task.At})
	}
}

func (t *tracker) progress(r record, offset int64) {
	k := t.Task
	switch r.kind {
	case kindToolCall:
		k.Calls++
		k.Call, k.CalledAt, k.Said, t.active = offset, r.at, "", r.at
	case kindToolOutput:
		k.Calls, t.active = max(k.Calls-1, 0), r.at
	case kindSpoke, kindSaid:
		k.Spoke, k.Late, k.Failure, t.active = true, nil, nil, r.at
		if r.kind == kindSaid {
			k.Said = events.CutReply(r.message().text())
			if !t.Mail {
				k.Said = events.Preview(k.Said)
			}
		}
	case kindAllowances:
		k.Resets = r.Allowances.resetsAt()
	case kindFailure:
		end := failure{r.Message, r.ErrorInfo}.ending(r.at, k.Resets)
		k.Failure = &end
	}
}

// finish takes a task_complete or a turn_aborted.
func (t *tracker) finish(r record) {
	k := t.Task
	if k == nil || !k.is(r.Turn) {
		return
	}
	if r.kind == kindAborted {
		t.Paused = r.Reason != "replaced" && r.Reason != "review_ended"
		t.end(events.TurnEnded{At: r.at, Outcome: events.Interrupted, Exited: k.Doomed}, k.Trigger != byAnything)
		return
	}
	reply := cmp.Or(strings.TrimSpace(r.Reply), strings.TrimSpace(k.Said))
	switch f, failed := r.failure(); {
	case failed:
		t.end(f.ending(r.at, k.Resets), true)
	case k.Failure != nil:
		t.end(*k.Failure, true)
	case reply == "":
		t.end(events.TurnEnded{At: r.at, Outcome: events.Errored, Error: "the turn ended with no reply"}, false)
	default:
		t.complete(r.at, reply)
	}
}

// complete acks what the model answered. Codex also records an input that comes
// too late for the turn, just before it closes it.
func (t *tracker) complete(at events.Time, reply string) {
	for _, input := range t.Task.Late {
		input.At = at
		t.emit(events.InputLost{Input: input, Reason: events.ReasonError, Detail: "it joined the turn after the model's last word"})
	}
	end := events.TurnEnded{At: at, Outcome: events.Completed}
	if t.Mail {
		end.Reply = events.CutReply(reply)
	}
	t.end(end, false)
}

// cut ends a task that no record will close, at the time of the last record.
func (t *tracker) cut() {
	switch k := t.Task; {
	case k == nil:
	case k.Failure != nil:
		t.end(*k.Failure, true)
	case !t.Bracketed && k.ID == "" && k.Said != "":
		t.complete(t.Last, k.Said)
	default:
		t.end(events.TurnEnded{At: t.Last, Outcome: events.Interrupted, Exited: true}, k.Trigger != byAnything)
	}
}

// end closes the task. isTurn makes it a turn even if it recorded no input.
func (t *tracker) end(end events.TurnEnded, isTurn bool) {
	k := t.Task
	if isTurn {
		t.announce()
	}
	if k.awaitsItem() {
		t.Swallowed = swallowedBy(end, k.Announced)
	}
	if k.Announced {
		t.emit(end)
	}
	t.Task, t.Headless = nil, 0
	if k.Headless {
		t.Headless = end.At
	}
}

func swallowedBy(end events.TurnEnded, isTurn bool) events.Reason {
	switch {
	case !isTurn:
		return events.ReasonRefused
	case end.Exited:
		return events.ReasonSessionExited
	case end.Outcome == events.Interrupted:
		return events.ReasonInterrupted
	}
	return events.ReasonDropped
}
