package projections

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file has what ccbus writes to a task's worker, and to the session that added the task.

const remadeNote = "The worktree had been deleted, and was made again from the branch. Whatever was not committed is lost. Look at what is there, and finish the task."

// letter is a task's next message. A session that has acked the instruction gets only what is new.
func (t *task) letter() string {
	k := &t.Talk
	news := paragraphs(k.Told, k.Note)
	if !k.briefingIsDue() {
		return news
	}
	var before string
	if k.Sent > 0 {
		before = fmt.Sprintf("Work on this task has begun already, in this folder, and was cut short. `git log %s..HEAD` and `git status` show what has been done. Go on from there.", short(t.Work.Start))
	}
	if k.Reply != "" {
		before += " The last reply was:\n\n" + events.Preview(k.Reply)
	}
	return paragraphs(t.Prompt, "---", t.houseRules(), before, news)
}

func (t *task) houseRules() string {
	rules := fmt.Sprintf("This is the ccbus task %s. Work only in this folder, which is a git worktree on the branch %s. ", t.Name, TaskBranch(t.Name))
	switch {
	case t.Crew.CannotCommit:
		rules += "Your sandbox cannot commit, so leave your changes in the files, and ccbus commits them. "
	case t.Terms.AllowEmpty:
		rules += "If you change anything, commit all of it on that branch. Your reply is the result. "
	default:
		rules += "Commit all of your work on that branch before you finish. "
	}
	rules += "Do not push, and do not change other branches. Leave nothing running in the background. Nobody is watching, so decide what you can by yourself."
	if t.Terms.Check != "" {
		rules += "\n\nWhen you have finished, this command must pass on a fresh checkout of your work:\n\n" + indented(t.Terms.Check)
	}
	return rules
}

// fault is something wrong with a task's work.
type fault struct {
	reason events.TaskReason
	// what is a clause for the task's detail. evidence is the output or the list that shows it, and remedy what the worker is to do.
	what, evidence, remedy string
}

func (x fault) letter(t *task) string {
	return paragraphs(fmt.Sprintf("The task %s is not finished: %s.", t.Name, x.what), indented(x.evidence), x.remedy)
}

// toCommit ends a remedy.
func (t *task) toCommit() string {
	if t.Crew.CannotCommit {
		return "Leave your changes in the files, and ccbus commits them."
	}
	return "Commit the result on the branch " + TaskBranch(t.Name) + "."
}

// taskNotice tells the session that added a task how that has ended.
func (st *State) taskNotice(t *task) string {
	text := fmt.Sprintf("Your task %s is %s", t.Name, t.End.State)
	switch {
	case t.End.State == bus.TaskFailed:
		text = fmt.Sprintf("Your task %s has failed (%s): %s. Its work is kept on the branch %s", t.Name, t.End.Reason, t.End.Detail, TaskBranch(t.Name))
	case t.Work.LandedAs != "":
		text += fmt.Sprintf(", and has landed on %s as %s", t.baseName(), short(t.Work.LandedAs))
	case t.Work.HasWork:
		text += ". Its work is on the branch " + TaskBranch(t.Name)
	}
	if t.End.State != bus.TaskDone {
		if st.dependent(t) != nil {
			text += ". The tasks that come after it cannot start"
		}
		return fmt.Sprintf("%s. `%s` goes on with it.", text, t.retryCommand(t.Name))
	}
	if t.Talk.Reply == "" {
		return text + "."
	}
	return paragraphs(text+". The worker's reply:", t.Talk.Reply)
}

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func indented(text string) string {
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return ""
	}
	return "    " + strings.ReplaceAll(text, "\n", "\n    ")
}

// lastWords returns the end of an output as one short line.
func lastWords(output string) string {
	words := []rune(strings.Join(strings.Fields(output), " "))
	if len(words) > events.MaxPreview {
		return "…" + string(words[len(words)-events.MaxPreview:])
	}
	return string(words)
}

func short(c events.Commit) string { return fmt.Sprintf("%.12s", string(c)) }

func clock(t events.Time) string { return t.Std().Format(time.RFC3339) }
