package codex

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// trigger is what started a task. Any value but these means that Codex started the task by itself, as for a goal.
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
	// queuedStartWithin is how soon a task from the stored queue starts after the task before it has ended.
	queuedStartWithin = time.Second
	// maxClockSkew is how far two processes' timestamps can be out of order. More means that the clock was set back.
	maxClockSkew = 2 * time.Second
	// maxTasks bounds the open tasks, since each process that is killed can leave one open.
	maxTasks = 16
)

// task is the work between a task_started record and its end. A compaction or a `!` command is a task too, and must not
// replace the outcome of the turn before it. So a task is announced as a turn only once it has shown that it is one.
type task struct {
	ID string `msgpack:"id,omitempty"`
	// Parent is the id under which a review ends.
	Parent    string      `msgpack:"p,omitempty"`
	Trigger   trigger     `msgpack:"t,omitempty"`
	At        events.Time `msgpack:"at,omitempty"`
	Announced bool        `msgpack:"a,omitempty"`
	Review    bool        `msgpack:"rv,omitempty"`
	// Unbracketed: this version of Codex records no start or end of a task, so the model's last text is the reply.
	Unbracketed bool `msgpack:"ub,omitempty"`
	// KeepsReply: the task carries or follows a bus message, so its reply is logged for the sender.
	KeepsReply bool `msgpack:"m,omitempty"`
	// Headless: `codex exec` runs the task. Woken: ccbus started that run. Exiting: the run took it from the queue as it exited.
	Headless bool `msgpack:"x,omitempty"`
	Woken    bool `msgpack:"wk,omitempty"`
	Exiting  bool `msgpack:"d,omitempty"`
	// FirstKey is the keyOf the task's first message, or zero before there is one.
	FirstKey events.Digest `msgpack:"k,omitempty"`
	// Spoke: the model has said something. Late are the messages that joined the task after the model last spoke.
	Spoke bool             `msgpack:"s,omitempty"`
	Late  []events.Message `msgpack:"l,omitempty"`
	// Reply is a reply that no end record will repeat: a plan, a review's result, or the last text of an Unbracketed task.
	Reply string `msgpack:"r,omitempty"`
	// Calls counts the tool calls that have no output yet. CallOffsets locate the latest of them, and CalledAt is the time of the last.
	// Codex writes the outputs in the order of the calls.
	Calls       int         `msgpack:"n,omitempty"`
	CallOffsets []int64     `msgpack:"co,omitempty"`
	CalledAt    events.Time `msgpack:"ca,omitempty"`
	// OpenCalls and Denied are kept for a Headless task and a worker's: the calls with no output, and the first tool that needed a person.
	OpenCalls adapters.Calls `msgpack:"oc,omitempty"`
	Denied    string         `msgpack:"dn,omitempty"`
	// Resets is when the used-up usage windows reset. OutOfCredits: the task's last request needed credits, and found none.
	Resets       events.Time       `msgpack:"rs,omitempty"`
	OutOfCredits bool              `msgpack:"up,omitempty"`
	Failure      *events.TurnEnded `msgpack:"f,omitempty"`

	// LastAt is the time of the last record that is known to belong to the task.
	LastAt events.Time `msgpack:"se,omitempty"`
	// Presumed is the task's first message, if only its timing suggests that it belongs to this task, and the model has not answered.
	Presumed *events.Message `msgpack:"pr,omitempty"`
	// PossibleReply is the digest of the model's last text, if that text may have been this task's reply.
	PossibleReply events.Digest `msgpack:"mb,omitempty"`
	// Ambiguous: a record that gives no task id cannot be assumed to be this task's, as after a broken record.
	Ambiguous bool `msgpack:"b,omitempty"`
	// Overtaken: a later turn has ended.
	Overtaken bool `msgpack:"o,omitempty"`
	// EndMayBeLost: the task's end record may have been written where ccbus cannot read it.
	EndMayBeLost bool `msgpack:"u,omitempty"`

	// File is the rollout file of the task. Home is the config folder to which its bus message was delivered, if it has one.
	File string `msgpack:"fl,omitempty"`
	Home string `msgpack:"h,omitempty"`
	// Holders are the locks of the processes that may be running the task. They are valid once HoldersAssigned is set.
	HoldersAssigned bool         `msgpack:"pl,omitempty"`
	Holders         []writerLock `msgpack:"w,omitempty"`
	// ClockSetBack: the task's start is dated well before an earlier record.
	ClockSetBack bool `msgpack:"st,omitempty"`
}

func (k *task) key() events.TurnKey {
	return events.TurnKey(events.DigestOf(k.ID+strconv.FormatInt(int64(k.At), 10)) | 1)
}

// awaitsItem reports whether the task has taken a message off the stored queue and has not recorded it yet.
func (k *task) awaitsItem() bool { return k.Trigger == byQueue && k.FirstKey == 0 }

func (t *tracker) anyTask(is func(*task) bool) bool { return slices.ContainsFunc(t.Tasks, is) }

// started handles a task_started record.
func (t *tracker) started(r record) {
	t.Bracketed = true
	parent := r.Attribution.Parent
	switch i := slices.IndexFunc(t.Tasks, func(k *task) bool {
		return k.Review && k.ID == "" && k.FirstKey == 0 && (parent == k.Parent || parent == "" && r.at.Sub(k.At) < firstMessageWithin)
	}); {
	case i >= 0: // A review runs under this new id, and ends under the id that it opened with.
		t.Tasks[i].ID, t.Tasks[i].LastAt, t.Tasks[i].Unbracketed = r.turn, r.at, false
	case t.named(r.turn) == nil:
		t.start(&task{ID: r.turn, Parent: parent, Trigger: r.Attribution.Trigger}, r)
	}
}

// review handles the record that opens a review.
func (t *tracker) review(r record) {
	k := t.named(r.turn)
	if r.turn == "" && len(t.Tasks) > 0 {
		k = t.Tasks[len(t.Tasks)-1]
	}
	if k != nil && !k.Announced && !k.Review && r.at.Sub(k.At) < firstMessageWithin { // Some versions write task_started first.
		k.Review, k.Parent, k.ID = true, k.ID, ""
		return
	}
	t.start(&task{Parent: r.turn, Review: true}, r)
}

// start opens a task. Other open tasks stay open: no record shows whether their process was killed or is still at work.
func (t *tracker) start(k *task, r record) {
	t.endUnfinishedWhere(func(open *task) bool { return open.Unbracketed })
	if len(t.Tasks) == maxTasks {
		t.abandon(t.Tasks[0])
	}
	k.At, k.LastAt, k.File, k.KeepsReply = r.at, r.at, r.file, t.AfterBusMessage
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
	if !k.Announced {
		t.emit(events.TurnStarted{At: k.At, Beside: t.turnOpen()})
	}
	k.Announced = true
}

// progress handles a record from the middle of a task.
func (t *tracker) progress(r record) {
	if r.kind == kindRateLimits {
		t.noteQuota(r)
	}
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
	if k.LastAt = r.at; r.kind == kindToolCall || r.kind == kindAgentMessage || r.kind == kindAgentText {
		k.Presumed = nil // The model has answered, so the task's first message is on record, and no other could be it.
	}
	switch r.kind {
	case kindToolCall:
		k.Calls++
		t.noteDenial(k, r)
		k.CallOffsets = append(k.CallOffsets[max(len(k.CallOffsets)+1-maxOpenCalls, 0):], r.offset)
		k.CalledAt, k.Reply, k.PossibleReply, t.active = r.at, "", 0, r.at
	case kindToolOutput:
		k.Calls, t.active = max(k.Calls-1, 0), r.at
		k.CallOffsets = k.CallOffsets[max(len(k.CallOffsets)-k.Calls, 0):]
		t.noteDenial(k, r)
	case kindAgentMessage, kindAgentText:
		if t.active = r.at; !k.Review { // Codex itself writes a review's last text, even if the review failed.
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
	// The end record of a completed task repeats its reply. A task that fails after some text does not, and older versions
	// record no error. So the text alone completes nothing, and at most makes the outcome unconfirmed.
	case r.Phase == finalAnswer, len(t.Tasks) > 1, k.Ambiguous:
		k.PossibleReply = digestOfReply(text)
	}
}

// maxOpenCalls is more than a model makes at once.
const maxOpenCalls = 32
