package codex

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
)

// trigger is what started a task. Any but these is Codex's own doing, such as a goal.
type trigger string

const (
	byUnspecified trigger = "" // turn/start, a shell command, a compaction, a review
	byUser        trigger = "user"
	byQueue       trigger = "queue"
	byExec        trigger = "exec"
)

func (by trigger) isAutomatic() bool {
	return !slices.Contains([]trigger{byUnspecified, byUser, byQueue, byExec}, by)
}

const (
	// queuedStartWithin is the most that a queued task starts after the one it waited for.
	queuedStartWithin = time.Second
	// maxClockSkew is how far two writers' timestamps may be out of order while the clock runs true.
	maxClockSkew = 2 * time.Second
	// maxTasks bounds the open tasks of a rollout whose processes were killed again and again.
	maxTasks = 16
)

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
	Review    bool        `msgpack:"rv,omitempty"`
	// Unbracketed: its version marks no task's end, so its last text is its reply.
	Unbracketed bool `msgpack:"ub,omitempty"`
	// KeepsReply: it follows bus mail, so its reply is kept.
	KeepsReply bool `msgpack:"m,omitempty"`
	// Headless: `codex exec` runs it. Woken: ccbus started that run. Doomed: it is already exiting.
	Headless bool `msgpack:"x,omitempty"`
	Woken    bool `msgpack:"wk,omitempty"`
	Exiting  bool `msgpack:"d,omitempty"`
	// FirstKey is that of its first input.
	FirstKey events.Digest `msgpack:"k,omitempty"`
	// Spoke: the model has said something. Late are the inputs since it last did.
	Spoke bool             `msgpack:"s,omitempty"`
	Late  []events.Message `msgpack:"l,omitempty"`
	// Reply is a reply that no end repeats: a plan, a verdict, or the last text of an Unbracketed task.
	Reply string `msgpack:"r,omitempty"`
	// Calls counts its tool calls that have no output yet. The last is at offset Call.
	Calls      int         `msgpack:"n,omitempty"`
	CallOffset int64       `msgpack:"c,omitempty"`
	CalledAt   events.Time `msgpack:"ca,omitempty"`
	// Resets is when its used-up windows reset. Unpaid: it found no credits either.
	Resets       events.Time       `msgpack:"rs,omitempty"`
	OutOfCredits bool              `msgpack:"up,omitempty"`
	Failure      *events.TurnEnded `msgpack:"f,omitempty"`

	// LastAt is the time of the last record that is known to be its own.
	LastAt events.Time `msgpack:"se,omitempty"`
	// Presumed is its first input, if only the time of that speaks for it.
	Presumed *events.Message `msgpack:"pr,omitempty"`
	// PossibleReply is the digest of the last text, if that may have been its reply.
	PossibleReply events.Digest `msgpack:"mb,omitempty"`
	// Ambiguous: a record since its start was broken.
	Ambiguous bool `msgpack:"b,omitempty"`
	// Overtaken: a later turn has ended.
	Overtaken bool `msgpack:"o,omitempty"`
	// EndMayBeLost: its end may have been written where it cannot be read.
	EndMayBeLost bool `msgpack:"u,omitempty"`

	// File is the file that it is in. Home is the config folder that its mail was handed to.
	File string `msgpack:"fl,omitempty"`
	Home string `msgpack:"h,omitempty"`
	// Holders are those of whom one may be running it. Placed: they have been looked for.
	HoldersAssigned bool         `msgpack:"pl,omitempty"`
	Holders         []writerLock `msgpack:"w,omitempty"`
	// ClockSetBack: the clock had been set back when it began.
	ClockSetBack bool `msgpack:"st,omitempty"`
}

func (k *task) key() events.TurnKey {
	return events.TurnKey(events.DigestOf(k.ID+strconv.FormatInt(int64(k.At), 10)) | 1)
}

// awaitsItem reports whether the task has taken an item off the queue and not recorded it yet.
func (k *task) awaitsItem() bool { return k.Trigger == byQueue && k.FirstKey == 0 }

func (t *tracker) anyTask(is func(*task) bool) bool { return slices.ContainsFunc(t.Tasks, is) }

// started takes a task_started.
func (t *tracker) started(r record, from recordPosition) {
	t.Bracketed = true
	parent := r.Attribution.Parent
	switch i := slices.IndexFunc(t.Tasks, func(k *task) bool {
		return k.Review && k.ID == "" && k.FirstKey == 0 && (parent == k.Parent || parent == "" && r.at.Sub(k.At) < firstMessageWithin)
	}); {
	case i >= 0: // A review runs under an id of its own, and ends under the one that it opened with.
		t.Tasks[i].ID, t.Tasks[i].LastAt, t.Tasks[i].Unbracketed = r.turn, r.at, false
	case t.named(r.turn) == nil:
		t.start(&task{ID: r.turn, Parent: parent, Trigger: r.Attribution.Trigger}, r, from)
	}
}

// review takes the record that opens a review.
func (t *tracker) review(r record, from recordPosition) {
	k := t.named(r.turn)
	if r.turn == "" && len(t.Tasks) > 0 {
		k = t.Tasks[len(t.Tasks)-1]
	}
	if k != nil && !k.Announced && !k.Review && r.at.Sub(k.At) < firstMessageWithin { // Some versions start its task first.
		k.Review, k.Parent, k.ID = true, k.ID, ""
		return
	}
	t.start(&task{Parent: r.turn, Review: true}, r, from)
}

// start opens a task. Those that are open stay so: their process may have been
// killed, or may be another that is still at work, and no record tells which.
func (t *tracker) start(k *task, r record, from recordPosition) {
	t.endUnfinishedWhere(func(open *task) bool { return open.Unbracketed })
	if len(t.Tasks) == maxTasks {
		t.abandon(t.Tasks[0])
	}
	k.At, k.LastAt, k.File, k.KeepsReply = r.at, r.at, from.path, t.AfterBusMessage
	k.Unbracketed = !t.Bracketed && r.turn == ""
	k.ClockSetBack = t.Read.At.Sub(k.At) > maxClockSkew
	k.Exiting = k.Trigger == byQueue && k.At.Sub(t.HeadlessEndedAt).Abs() < queuedStartWithin
	k.Headless = k.Trigger == byExec || k.Exiting
	t.Tasks, t.Paused = append(t.Tasks, k), false
	if k.Trigger.isAutomatic() {
		t.announce(k)
		t.emit(events.MessageTaken{Turn: k.key(), Message: events.Message{
			ID: events.DeriveID(string(t.id), k.ID), Source: events.FromClient, Preview: events.Preview(string(k.Trigger)), At: k.At,
		}})
	}
}

func (t *tracker) turnOpen() bool { return t.anyTask(func(k *task) bool { return k.Announced }) }

func (t *tracker) announce(k *task) {
	if !t.turnOpen() {
		t.emit(events.TurnStarted{At: k.At})
	}
	k.Announced = true
}

// progress takes a record from the middle of a task.
func (t *tracker) progress(r record, from recordPosition) {
	if r.kind == kindRateLimits && (r.RateLimits.hasWindows() || r.RateLimits.hasCredits()) {
		if t.SpentUntil = r.RateLimits.resetsAt(); r.RateLimits.hasCredits() {
			t.SpentUntil = 0
		}
	}
	k := t.authorOf(r)
	if k == nil {
		t.unattributed(r)
		return
	}
	k.LastAt = r.at
	switch r.kind {
	case kindToolCall:
		k.Calls++
		k.CallOffset, k.CalledAt, k.Reply, k.PossibleReply, t.active = from.offset, r.at, "", 0, r.at
	case kindToolOutput:
		k.Calls, t.active = max(k.Calls-1, 0), r.at
	case kindAgentMessage, kindAgentText:
		if t.active = r.at; !k.Review { // Codex words a review's last message itself, even for one that failed.
			t.takeAgentText(k, r)
		}
	case kindVerdict:
		if v := cmp.Or(r.Verdict, r.Item.Verdict); v != nil && k.Review {
			k.Spoke, k.Late, k.Reply = true, nil, events.Preview(cmp.Or(strings.TrimSpace(v.Explanation), "The review is done."))
		}
	case kindRateLimits:
		if k.OutOfCredits = r.RateLimits.outOfCredits(); r.RateLimits.hasWindows() {
			k.Resets = r.RateLimits.resetsAt()
		}
	case kindFailure:
		end := failure{r.Message, r.ErrorInfo}.ending(r.at, k.Resets)
		k.Failure = &end
	}
}

func (t *tracker) takeAgentText(k *task, r record) {
	k.Spoke, k.Late, k.Failure = true, nil, nil
	if r.kind != kindAgentText {
		return
	}
	text := r.asItem().text()
	isPlan := r.Item.Text != ""
	k.Reply, k.PossibleReply = "", 0
	switch {
	case r.Phase == commentary:
	case k.Unbracketed, isPlan && (r.turn != "" || len(t.Tasks) == 1 && !k.Ambiguous):
		if k.Reply = events.CutReply(text); !k.KeepsReply {
			k.Reply = events.Preview(k.Reply)
		}
	// A task that completes repeats its reply as it ends. One that fails after some text
	// does not, and older versions record no error.
	case r.Phase == finalAnswer, len(t.Tasks) > 1, k.Ambiguous:
		k.PossibleReply = digestOfReply(text)
	}
}
