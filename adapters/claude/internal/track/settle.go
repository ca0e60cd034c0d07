package track

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/events"
)

// Status is what the registry says that a process is doing.
type Status string

// The statuses. A client may give none.
const (
	Idle    Status = "idle"
	Shell   Status = "shell"
	Busy    Status = "busy"
	Waiting Status = "waiting"
)

// AtRest reports whether the status rules out an open turn.
func (s Status) AtRest() bool { return s == Idle || s == Shell }

// The registry says idle up to 260 ms before the transcript is flushed. So the weaker the evidence that something is
// over, the longer both files must have been quiet.
const (
	// Quiet is enough when the records already say how the turn ended.
	Quiet = 600 * time.Millisecond
	// quietLonger is for a turn whose records just stop, or that a busy process may continue.
	quietLonger = 1500 * time.Millisecond
	// quietLongest is for reporting a message as lost, which cannot be undone.
	quietLongest = 5 * time.Second
	// settingsLag is far longer than the client takes to act on a changed setting.
	settingsLag = 15 * time.Second
	// stuck is far longer than a client at rest leaves anything in its queue.
	stuck = 2 * time.Minute
	// hookLimit is the longest that a Stop hook runs by default.
	hookLimit = 10 * time.Minute
)

// Settle ends the turns, tasks, queued messages and holds that the records have left open, given the registry's status
// and the time since which the files have been quiet. It returns when to call it again, or zero.
func (t *Tracker) Settle(status Status, since events.Time) (again events.Time) {
	now := t.Now
	if t.Gate != t.LastGate {
		t.LastGate, t.GateSince = t.Gate, now
	}
	// A process gets a bus message only after it has been observed. So a turn that has one at the first observation was
	// the previous process's, even if a clock that was set back says otherwise.
	for _, open := range t.turns() {
		if t.replaced && open.Terminal && !open.Restarted && (open.HasBusMessage || open.WantsReply && status.AtRest()) {
			t.endAtExit(open, true)
		}
	}
	passed := func(at events.Time) bool {
		if at > now {
			again = again.Sooner(at)
		}
		return at <= now && (t.MayOweRecords == nil || !t.MayOweRecords())
	}
	for _, open := range t.turns() {
		switch at := t.turnSettles(open, status, since); {
		case at == 0 || !passed(at):
		case open.EndSign != noSign, open.MaybeOrphan && open.Verdict == undecided:
			t.endAtExit(open, false)
		default:
			if open.Verdict == maybeReplied && status.AtRest() {
				open.Verdict = replied
			}
			t.end(open, false)
		}
	}
	if t.Turn != nil || !status.AtRest() {
		return again
	}
	if t.Restartable != nil && passed(since.Add(quietLongest)) {
		t.stopAwaitingRestart()
	}
	shown := func(k task) bool { return !k.Silent }
	if slices.ContainsFunc(t.Tasks, shown) && status == Idle && passed(since.Add(Quiet)) {
		t.Tasks = slices.DeleteFunc(t.Tasks, shown)
	}
	maybeOrphan := func(q queued) bool { return q.MaybeOrphan }
	if slices.ContainsFunc(t.Queue, maybeOrphan) && passed(since.Add(quietLongest)) {
		t.loseQueued(maybeOrphan, events.ReasonSessionExited, endedFirst)
	}
	left := t.Dequeued > 0 || slices.ContainsFunc(t.Queue, func(q queued) bool { return q.Absorbed })
	if left && len(t.Queue) > 0 && passed(since.Add(quietLongest)) {
		t.loseDequeued()
	}
	if len(t.Queue) > 0 && passed(since.Add(stuck)) {
		t.Dequeued = len(t.Queue)
		t.loseDequeued()
	}
	if len(t.Queue) == 0 {
		t.Dequeued = 0
	}
	if slices.ContainsFunc(t.Holds, t.endedUnseen) && passed(max(since.Add(quietLongest), t.GateSince.Add(settingsLag))) {
		t.loseEndedHolds(now)
	}
	return again
}

// turnSettles returns when a turn counts as over if no file changes, or zero if waiting cannot end it.
func (t *Tracker) turnSettles(open *turn, status Status, since events.Time) events.Time {
	switch {
	case open.Verdict == failed && status == Busy:
		return since.Add(quietLonger)
	case open.Verdict == failed, open.Verdict != undecided && status.AtRest():
		return since.Add(Quiet)
	case status.AtRest() && open.HasBusMessage:
		return since.Add(quietLongest)
	case status.AtRest(), open.Verdict == stopped && (status != Busy || t.Delegating()):
		return since.Add(quietLonger)
	case open.Verdict == replied && (status == "" || status == Busy && t.Delegating()):
		// Nothing says whether a Stop hook is running.
		return max(since.Add(Quiet), open.End.At.Add(hookLimit))
	}
	return 0
}

// Wait says what sort of thing a waiting process wants, given the registry's waitingFor.
func (t *Tracker) Wait(words string) events.Wait {
	held := slices.IndexFunc(t.Holds, func(h hold) bool { return h.Dialog })
	limited := t.Limited || t.Turn != nil && t.Turn.End.Outcome == events.UsageLimited
	switch {
	case words == "permission prompt" && held >= 0:
		return events.Wait{Kind: events.WaitHeldMessage, Preview: t.Holds[held].Message.Preview}
	case words == "permission prompt", words == "sandbox request", words == "worker request":
		return events.Wait{Kind: events.WaitPermission}
	case words == "input needed":
		return events.Wait{Kind: events.WaitQuestion}
	case limited:
		return events.Wait{Kind: events.WaitLimitMenu}
	}
	return events.Wait{Kind: events.WaitDialog}
}
