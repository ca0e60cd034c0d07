package codex

import (
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
)

// Two processes can write one rollout: versions without the writer lock did, and so do config folders that
// share a sessions folder. This file decides which open task a record belongs to. A task's start and end
// give its id, but in Codex's legacy history mode the messages and replies between them do not.

const (
	// firstMessageWithin is how soon a task's first message usually follows the records that open the task.
	firstMessageWithin = 5 * time.Second
	// maxSilence is how long a task may write nothing, after a later turn has ended, and still be taken for the
	// work of a second live process.
	maxSilence = 30 * time.Minute
)

// certainty says how well a record is known to belong to a task.
type certainty uint8

const (
	unsure certainty = iota
	// presumed: the task had just begun, and no other task was waiting for its first message.
	presumed
	certain
)

// named returns the open task that has the given id, or else has it as its Parent. It returns nil if there is none.
func (t *tracker) named(turn string) *task {
	i := slices.IndexFunc(t.Tasks, func(k *task) bool { return k.ID == turn })
	if i < 0 {
		i = slices.IndexFunc(t.Tasks, func(k *task) bool { return k.Parent == turn })
	}
	if i < 0 || turn == "" {
		return nil
	}
	return t.Tasks[i]
}

func (k *task) timedOut(at events.Time) bool { return k.Overtaken && at.Sub(k.LastAt) > maxSilence }

// candidates returns the open tasks that may have written a record that gives no task id.
func (t *tracker) candidates(at events.Time) []*task {
	if len(t.Tasks) < 2 {
		return t.Tasks
	}
	return slices.DeleteFunc(slices.Clone(t.Tasks), func(k *task) bool { return k.timedOut(at) })
}

// authorOf returns the task that wrote a record, or nil if the rollout does not show which task did.
func (t *tracker) authorOf(r record) *task {
	if r.turn != "" {
		return t.named(r.turn)
	}
	if some := t.candidates(r.at); len(some) == 1 {
		return some[0]
	}
	return nil
}

// unattributed handles a record that any of several tasks may have written. Such a record completes no turn: a
// text of the model only becomes the PossibleReply of each task.
func (t *tracker) unattributed(r record) {
	if r.turn != "" || r.kind != kindAgentText && r.kind != kindToolCall && r.kind != kindToolOutput {
		return
	}
	for _, k := range t.candidates(r.at) {
		t.active = r.at
		if r.kind == kindAgentText && !k.Review {
			k.Reply, k.Late, k.PossibleReply = "", nil, digestOfReply(r.asItem().text())
		}
	}
}

func digestOfReply(text string) events.Digest {
	return events.DigestOf(events.Preview(strings.TrimSpace(text))) | 1
}

// ruleOutReply makes the other tasks forget a reply, now that the end record of task by has shown whose reply it is.
func (t *tracker) ruleOutReply(by *task, reply string) {
	for _, k := range t.Tasks {
		if k == by || reply == "" {
			continue
		}
		if digest := digestOfReply(reply); k.PossibleReply == digest || digestOfReply(k.Reply) == digest {
			k.Reply, k.PossibleReply = "", 0
		}
	}
}

// taskOfMessage returns the task that a message joins. It opens a task if no record has opened one.
func (t *tracker) taskOfMessage(r record) (*task, certainty) {
	if k := t.named(r.turn); k != nil {
		return k, certain
	}
	if !t.Bracketed && r.turn == "" {
		return t.nextUnbracketed(r), certain
	}
	// A presumed first message may really have been a steer of another turn, even of one that has ended since.
	if r.turn == "" {
		t.doubtPresumed(r.at)
	}
	some := t.candidates(r.at)
	switch {
	case r.turn != "" || len(some) == 0 || len(some) == 1 && some[0].timedOut(r.at) && some[0].FirstKey != 0:
		k := &task{ID: r.turn}
		t.start(k, r)
		return k, certain
	case len(some) == 1 && !some[0].Ambiguous:
		return some[0], certain
	}
	waiting := slices.DeleteFunc(slices.Clone(some), func(k *task) bool {
		return k.FirstKey != 0 || k.Trigger.isAutomatic() || k.Ambiguous || r.at.Sub(k.LastAt) > firstMessageWithin
	})
	if len(waiting) == 1 {
		return waiting[0], presumed
	}
	for _, k := range waiting {
		k.Ambiguous = true
	}
	return some[len(some)-1], unsure
}

// nextUnbracketed opens a task in a rollout without task records, where each message ends the turn before it.
// A message that follows tool calls may instead have joined that turn, so that turn's outcome is unknown.
func (t *tracker) nextUnbracketed(r record) *task {
	if len(t.Tasks) > 0 {
		last := t.Tasks[len(t.Tasks)-1]
		if last.Review && last.FirstKey == 0 {
			return last
		}
		last.EndMayBeLost = last.EndMayBeLost || last.CalledAt != 0
	}
	k := &task{}
	t.start(k, r)
	return k
}

// goalOpened handles the record with which Codex starts a turn to pursue a goal. Such a turn has no first
// message, so a task that still lacks one can no longer be presumed to own the next message.
func (t *tracker) goalOpened(r record) {
	if k := t.named(r.turn); k != nil && k.Trigger.isAutomatic() {
		return
	}
	t.doubtPresumed(r.at)
	for _, k := range t.Tasks {
		k.Ambiguous = k.Ambiguous || k.FirstKey == 0
	}
}

// doubtPresumed reports as unconfirmed the messages that are presumed to be a task's first. It is called when another
// record turns up that could equally be that task's first. A hook or an MCP server can delay that for any time.
func (t *tracker) doubtPresumed(at events.Time) {
	for _, k := range t.candidates(at) {
		if k.Presumed != nil {
			t.reportUnconfirmed(*k.Presumed, at)
			k.Presumed = nil
		}
	}
}

func (t *tracker) reportUnconfirmed(message events.Message, at events.Time) {
	t.lose(message, at, events.ReasonUnconfirmed, "more than one turn may have been open, and the rollout does not show which turn took the message")
}

// taskOfEnd returns the task that a task_complete or turn_aborted record ends, or nil.
func (t *tracker) taskOfEnd(r record) (*task, certainty) {
	if k := t.named(r.turn); k != nil {
		return k, certain
	}
	some := t.candidates(r.at)
	if r.turn == "" && len(some) == 1 {
		return some[0], certain
	}
	for _, k := range slices.Backward(some) {
		switch {
		case r.turn != "" && k.Review && k.Parent == "": // The review's opening record gave no task id.
			if k.Spoke || len(some) == 1 {
				return k, certain
			}
		case r.turn == "", k.ID == "" && k.Parent == "":
			if len(some) == 1 && !t.Bracketed {
				return k, certain
			}
			return k, unsure
		}
	}
	return nil, unsure
}
