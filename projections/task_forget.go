package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A task has copies of what passes between it and its workers. They go when any of that is forgotten, when the task
// is removed, and with the retention. Its prompt goes only with a message that has it, since a worker may still need it.

// erasedDetail stands in for a detail that may have quoted a message or an output.
const erasedDetail = "the cause has been erased"

func (t *task) messageID(n int) events.MessageID {
	return events.DeriveID("task", string(t.ID), t.serial(uint64(n)))
}

func (t *task) noticeID(step uint64) events.MessageID {
	return events.DeriveID("notice", string(t.ID), fmt.Sprint(step))
}

// forgetInTasks returns the events by which tasks forget their copies of some messages, or of all that a session
// has had. It adds to the list the tasks' messages and notices that repeat those. whole may be nil.
func (st *State) forgetInTasks(list []bus.Receipt, whole *session) (_ []bus.Receipt, forgotten []events.Event, err error) {
	named := list
	for _, t := range st.Tasks {
		e, concerned := events.TaskForgotten{OfTask: t.of()}, whole != nil && whole.task == t
		e.Prompt = concerned
		for _, r := range named {
			concerned, e.Prompt = concerned || st.tasksBySession[r.SessionID] == t, e.Prompt || slices.Contains(t.Talk.Briefings, r.MessageID)
		}
		if !concerned {
			continue
		} else if err := st.checkPromptIsSpare(t); e.Prompt && err != nil {
			return nil, nil, err
		}
		forgotten = append(forgotten, e)
		for _, m := range st.copiesOf(t, e.Prompt) {
			list = append(list, st.receipt(m))
		}
	}
	return list, forgotten, nil
}

func (st *State) checkPromptIsSpare(t *task) error {
	if !t.isOver() {
		return conflict("the task %s is %s, so its prompt is still needed; wait until it is final, or end it with `ccbus task cancel %[1]s`", t.Name, t.Status.State)
	}
	waiting := firstOf(st.Tasks, func(other *task) bool {
		return !other.isOver() && t.End.State != bus.TaskDone && slices.Contains(other.Terms.After, t.ID)
	})
	if waiting != nil {
		return conflict("the task %s waits for a retry of %s, which needs its prompt; end it with `ccbus task cancel %[1]s`", waiting.Name, t.Name)
	}
	return nil
}

// copiesOf returns a task's notices, and its messages: all of them, or those that may quote an earlier message or its reply.
// Those are a second briefing, and one that follows a message which was not acked.
func (st *State) copiesOf(t *task, all bool) (list []*message) {
	for n := range t.Talk.Sent {
		m, before := st.busMessages[t.messageID(n)], st.busMessages[t.messageID(n-1)]
		if m != nil && (all || n > 0 && slices.Contains(t.Talk.Briefings, m.ID) || before != nil && before.State != bus.Acked) {
			list = append(list, m)
		}
	}
	for step := range t.Step + 1 {
		if m := st.busMessages[t.noticeID(step)]; m != nil {
			list = append(list, m)
		}
	}
	return list
}

// forgetTask takes the text from a task. What it has yet to tell its worker stays, unless the prompt goes.
func (f *fold) forgetTask(t *task, prompt bool) {
	f.erasureOf(events.BusSession)
	f.touchTask(t)
	t.Entries, t.Talk.Reply, t.Talk.Told, t.ErasedAt = nil, "", "", f.now
	if t.Away != nil {
		t.Away.Report = events.WithoutText(t.Away.Report).(events.TaskReported)
	}
	t.enter(taskEntry{At: f.now, Text: "its reply and its earlier entries were erased"})
	for _, detail := range []*string{&t.End.Detail, &t.Crew.LastMishap, &t.Trouble} {
		if *detail != "" && (!t.in(untrusted, hindered, following) || detail != &t.Trouble) {
			*detail = erasedDetail
		}
	}
	if prompt {
		t.Prompt, t.Talk.Note = "", ""
	}
}

// textExpired reports whether a task that the retention leaves has text from before a time.
func (t *task) textExpired(before events.Time) bool {
	return t.Phase == settled && t.SettledAt < before && (t.ErasedAt < t.SettledAt || t.End.State == bus.TaskDone && t.Prompt != "" || t.Talk.Note != "")
}

// expireTask takes the text from such a task, but for the prompt that a retry needs.
func (f *fold) expireTask(t *task) {
	f.forgetTask(t, t.End.State == bus.TaskDone)
	t.Talk.Note = ""
}

// TaskIDs returns the tasks that are not removed.
func (st *State) TaskIDs() map[events.TaskID]bool {
	ids := map[events.TaskID]bool{}
	for _, t := range st.Tasks {
		ids[t.ID] = true
	}
	return ids
}
