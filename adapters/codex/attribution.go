package codex

import (
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
)

// Two processes can write one rollout: versions before the writer lock did, and so
// do config folders that share their sessions. The start and the end of a task
// always name it. In the legacy history mode, inputs and replies do not.

const (
	// firstMessageWithin is how soon a task's first input follows the records that name the task.
	firstMessageWithin = 5 * time.Second
	// maxSilence is how long a task that a later one has overtaken may be silent, and
	// still be taken for the work of a second process.
	maxSilence = 30 * time.Minute
)

// certainty says how well a record is known to belong to a task.
type certainty uint8

const (
	unsure certainty = iota
	// presumed: the task had just begun, and no other was waiting for its first input.
	presumed
	certain
)

// named returns the open task with an id, or nil.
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

// candidates returns the tasks that may have written a record which names none.
func (t *tracker) candidates(at events.Time) []*task {
	if len(t.Tasks) < 2 {
		return t.Tasks
	}
	return slices.DeleteFunc(slices.Clone(t.Tasks), func(k *task) bool { return k.timedOut(at) })
}

// authorOf returns the task that wrote a record, or nil if that cannot be told.
func (t *tracker) authorOf(r record) *task {
	if r.turn != "" {
		return t.named(r.turn)
	}
	if some := t.candidates(r.at); len(some) == 1 {
		return some[0]
	}
	return nil
}

// unattributed takes a record from the middle of one of several tasks. It can only take away from what each has shown.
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

// ruleOutReply takes from all other tasks a reply that the end of one has repeated.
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

// taskOfMessage returns the task that an input joins, and opens one where no record did.
func (t *tracker) taskOfMessage(r record, from recordPosition) (*task, certainty) {
	if k := t.named(r.turn); k != nil {
		return k, certain
	}
	if !t.Bracketed && r.turn == "" {
		return t.nextUnbracketed(r, from), certain
	}
	// The turn whose steer was taken for a first input may have ended since.
	some, doubted := t.candidates(r.at), r.turn == "" && t.doubtPresumed(r.at)
	switch {
	case r.turn != "" || len(some) == 0 || len(some) == 1 && some[0].timedOut(r.at) && some[0].FirstKey != 0:
		k := &task{ID: r.turn}
		t.start(k, r, from)
		return k, certain
	case len(some) == 1 && !some[0].Ambiguous:
		return some[0], certain
	}
	waiting := slices.DeleteFunc(slices.Clone(some), func(k *task) bool {
		return k.FirstKey != 0 || k.Trigger.isAutomatic() || k.Ambiguous || r.at.Sub(k.LastAt) > firstMessageWithin
	})
	if len(waiting) == 1 && !doubted {
		return waiting[0], presumed
	}
	for _, k := range waiting {
		k.Ambiguous = true
	}
	return some[len(some)-1], unsure
}

// nextUnbracketed opens a task in a rollout that marks none, where each input ends
// the turn before it. One that comes amid tool calls may have joined that turn or
// followed its failure, and so the fate of what came before is not known.
func (t *tracker) nextUnbracketed(r record, from recordPosition) *task {
	if len(t.Tasks) > 0 {
		last := t.Tasks[len(t.Tasks)-1]
		if last.Review && last.FirstKey == 0 {
			return last
		}
		last.EndMayBeLost = last.EndMayBeLost || last.CalledAt != 0
	}
	k := &task{}
	t.start(k, r, from)
	return k
}

// goalOpened takes the record that a goal's own turn has in the place of a first input.
func (t *tracker) goalOpened(r record) {
	if k := t.named(r.turn); k != nil && k.Trigger.isAutomatic() {
		return
	}
	t.doubtPresumed(r.at)
	for _, k := range t.Tasks {
		k.Ambiguous = k.Ambiguous || k.FirstKey == 0
	}
}

// doubtPresumed gives up the first inputs that were presumed a moment ago, now
// that another record has as good a claim to be their task's first.
func (t *tracker) doubtPresumed(at events.Time) (doubted bool) {
	for _, k := range t.Tasks {
		if k.Presumed != nil && at.Sub(k.Presumed.At) <= firstMessageWithin {
			t.reportUnconfirmed(*k.Presumed, at)
			k.Presumed, doubted = nil, true
		}
	}
	return doubted
}

func (t *tracker) reportUnconfirmed(message events.Message, at events.Time) {
	message.At = at
	t.emit(events.MessageLost{
		Message: message, Reason: events.ReasonUnconfirmed, Detail: "more than one turn may have been open, and the rollout does not show which one took it",
	})
}

// taskOfEnd returns the task that a record ends, or nil.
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
		case r.turn != "" && k.Review && k.Parent == "": // Its opening record did not give the id that it ends under.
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
