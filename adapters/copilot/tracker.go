package copilot

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// tracker turns a transcript's records into events. It does no I/O and reads no
// clock, and its exported fields are stored in the cursor.
type tracker struct {
	Version string `msgpack:"v,omitempty"`
	Model   string `msgpack:"m,omitempty"`
	Effort  string `msgpack:"e,omitempty"`
	Cwd     string `msgpack:"c,omitempty"`
	Branch  string `msgpack:"b,omitempty"`
	// Assisted: the last process had a model review its permission requests, and asked only about the doubtful ones.
	Assisted bool `msgpack:"as,omitempty"`

	// Latest is the time of the newest record, and Last is the key of the last record that was applied.
	Latest events.Time   `msgpack:"lt,omitempty"`
	Last   events.Digest `msgpack:"lk,omitempty"`
	Skip   *skipRange    `msgpack:"r,omitempty"`

	// Opened is the time of the record with which the current process started or resumed the session.
	Opened events.Time `msgpack:"o,omitempty"`
	// Closed is when that process shut the session down.
	Closed events.Time `msgpack:"x,omitempty"`
	// DeletedAt is when the transcript was last found to have been deleted.
	DeletedAt events.Time `msgpack:"lo,omitempty"`
	// FirstPrompt is a preview of the first prompt, which is the title of a session that has no name.
	FirstPrompt string `msgpack:"fp,omitempty"`

	// Writers are the processes that have written and are not known to have ended.
	Writers []*writer `msgpack:"ws,omitempty"`
	// LastBegan is the latest start time among the turns that have ended.
	LastBegan events.Time `msgpack:"lb,omitempty"`
	Waits     []wait      `msgpack:"w,omitempty"`
	Tasks     []task      `msgpack:"k,omitempty"`
	Queue     queue       `msgpack:"q,omitempty"`

	// Counted holds the keys of the latest records of tokens.
	Counted []events.Digest `msgpack:"tk,omitempty"`
	// Total is the part of the client's running total that has been counted, here or in the session that this one is a fork of.
	Total events.Tokens `msgpack:"tt,omitempty"`

	meter  driver.Meter
	out    []events.Event
	active events.Time
}

// skipRange marks records that must not be applied: those that a fork copied from its parent, or those
// that were already applied before the transcript was replaced.
type skipRange struct {
	// Until is the time of the newest such record.
	Until events.Time `msgpack:"u"`
}

func (t *tracker) emit(e events.Event) { t.out = append(t.out, e) }

// drain returns the events that were emitted since its last call.
func (t *tracker) drain() []events.Event {
	if t.active != 0 {
		t.emit(events.Active{At: t.active})
	}
	out := t.out
	t.out, t.active = nil, 0
	return out
}

// rewind tells the tracker that the transcript was replaced, and will now be read again from its start.
func (t *tracker) rewind() {
	t.Skip = &skipRange{Until: t.Latest}
	for _, w := range t.busyWriters() {
		w.Turn.Erased = true
	}
}

// deleted tells the tracker that the transcript was deleted, perhaps with records that were never read.
// A process that is still alive creates a new transcript with its next record.
func (t *tracker) deleted(now events.Time) {
	t.DeletedAt = now
	t.noteGap()
	for _, w := range t.busyWriters() {
		w.Turn.Erased = false
	}
}

// skips reports whether r is in the range t.Skip. At the range's end, it ends the turns that the new transcript lacks.
func (t *tracker) skips(r *record) bool {
	if t.Skip == nil {
		return false
	}
	old := r.at <= t.Skip.Until
	for _, w := range t.busyWriters() {
		w.Turn.Erased = w.Turn.Erased && r.key() != w.Turn.LastMessage
	}
	if old && (r.ID == "" || r.key() != t.Last) {
		return true
	}
	for _, w := range t.busyWriters() {
		// Esc before any output takes the prompt back: the client rewrites the transcript without that turn.
		if w.Turn.Erased {
			t.end(w, events.TurnEnded{At: r.at, Outcome: events.Interrupted})
		}
	}
	t.Skip = nil
	return old
}

// isDuplicate reports whether a record repeats the last record, the session's start, an open turn's first record or a
// recent message. The client appends a record again when it is not sure that the first write succeeded.
func (t *tracker) isDuplicate(r *record) bool {
	began := func(w *writer) bool { return w.Turn != nil && w.Turn.Since == r.at && w.Turn.Key == r.turnKey() }
	if r.ID != "" && (r.key() == t.Last || slices.ContainsFunc(t.Writers, began)) || r.Type == sessionStart && r.at <= t.Opened {
		return true
	}
	continues := func(w *writer) bool { return w.continuedBy(r) }
	return r.Type == userMessage && r.Parent != "" && !slices.ContainsFunc(t.Writers, continues) && slices.Contains(t.Queue.Taken, attemptKey(r.message()))
}

// isLateCopy reports whether a record may be a second write of a message whose first write was lost. Such a copy can
// come after the message's own turn, so the records that follow it may belong to another turn.
func (t *tracker) isLateCopy(r *record) bool {
	inOrder := func(w *writer) bool { return w.continuedBy(r) && !w.MayHaveGap }
	return r.Type == userMessage && r.Parent != "" && r.at < t.Latest && !slices.ContainsFunc(t.Writers, inOrder)
}

// wantsResults reports whether any tool's result may end a wait or a task.
func (t *tracker) wantsResults() bool { return len(t.Waits)+len(t.Tasks) > 0 }

// apply handles the transcript's next record.
func (t *tracker) apply(r *record) {
	skipped := t.skips(r)
	if skipped && r.Type == sessionShutdown {
		t.noteTotal(r)
	}
	if skipped || t.isDuplicate(r) {
		return
	}
	t.Latest = max(t.Latest, r.at)
	if r.ID != "" {
		t.Last = r.key()
	}
	switch r.Type {
	case userMessage, assistantMessage, toolStart, toolComplete:
		t.active = max(t.active, r.at)
	}
	late := t.isLateCopy(r)
	w := t.attribute(r)
	t.trackWaits(w, r)
	t.trackTasks(r)
	if r.Type == usageRecord {
		t.countTokens(w, r)
	}
	if w.Turn != nil {
		w.Turn.trackDenials(r)
	}
	if !r.delegated() {
		t.trackProcess(w, r)
		if t.trackTurn(w, r); late && w.Turn != nil {
			w.Turn.RecordsLost = true
		}
	}
}

func (t *tracker) trackProcess(w *writer, r *record) {
	d := &r.data
	switch r.Type {
	case sessionStart:
		t.open(r)
		t.Version = events.Preview(d.Version)
		t.Skip = &skipRange{Until: r.at - 1} // In a fork, records dated before its session.start are copies of the parent's.
	case sessionResume:
		t.Assisted, w.Held = false, false // Each process starts by asking about everything.
		if r.opens() && !d.AlreadyInUse && len(t.Writers) == 1 {
			t.open(r)
		}
	case sessionShutdown:
		t.meter.Add(r.at, 0, t.noteTotal(r))
		if t.endWriter(w, r.at); len(t.Writers) == 0 {
			t.exit(r.at)
			t.Closed = r.at
		}
	case hookStart:
		w.Held = w.Held || d.Input.Prompt == placeholder
	case userMessage:
		t.Closed = 0
	case modelChange:
		t.Model, t.Effort = events.Preview(d.NewModel), events.Preview(d.Effort)
	case assistantMessage:
		t.Model = cmp.Or(events.Preview(d.Model), t.Model)
	case permissionsChanged:
		t.Assisted = d.PermissionMode == "auto"
	case contextChanged:
		t.moveTo(workingDir{d.Cwd, d.Branch})
	}
}

func (t *tracker) open(r *record) {
	t.Tasks, t.Waits = nil, nil
	// The client writes this record only with the process's first prompt, so messages queued after its date are kept.
	t.loseQueued(r.at, r.at, events.ReasonSessionExited, exitedDetail)
	t.Opened, t.Closed = r.at, 0
	t.Model, t.Effort = cmp.Or(events.Preview(r.data.SelectedModel), t.Model), events.Preview(r.data.Effort)
	t.moveTo(r.data.Context)
}

func (t *tracker) moveTo(p workingDir) {
	if p.Cwd != "" {
		t.Cwd, t.Branch = p.Cwd, p.Branch
	}
}

const exitedDetail = "the process ended with the message in its queue"

// exit tells the tracker that the session has no process any more. Its turns, tasks, waits and queue all end.
func (t *tracker) exit(at events.Time) {
	t.Tasks, t.Waits = nil, nil
	for _, w := range slices.Clone(t.Writers) {
		t.endWriter(w, at)
	}
	t.loseQueued(at, forever, events.ReasonSessionExited, exitedDetail)
	t.Queue = queue{}
}

// endEarlierProcesses ends the turns and queued messages from before since, when a new process opened the session.
func (t *tracker) endEarlierProcesses(since events.Time) {
	earlier := slices.DeleteFunc(slices.Clone(t.Writers), func(w *writer) bool {
		return w.Turn != nil && w.Turn.Since >= since || w.Turn == nil && w.Latest >= since
	})
	if len(earlier) == len(t.Writers) {
		t.Tasks, t.Waits = nil, nil
	}
	for _, w := range earlier {
		t.endWriter(w, t.Latest)
	}
	t.loseQueued(since, since, events.ReasonSessionExited, exitedDetail)
}
