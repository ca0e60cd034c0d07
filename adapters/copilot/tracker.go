package copilot

import (
	"cmp"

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

	// Latest is the highest time of a record, and Last is the last decoded record.
	Latest events.Time   `msgpack:"lt,omitempty"`
	Last   events.Digest `msgpack:"lk,omitempty"`
	Repeat *repeat       `msgpack:"r,omitempty"`

	// Opened is when the present process took up the session, by its own record.
	Opened events.Time `msgpack:"o,omitempty"`
	// Closed is when that process shut the session down.
	Closed events.Time `msgpack:"x,omitempty"`
	// Shared: a second process writes to the file too.
	Shared bool `msgpack:"sh,omitempty"`

	Turn *turn `msgpack:"t,omitempty"`
	// AfterMail: the last input that was not the client's own was bus mail.
	AfterMail bool `msgpack:"am,omitempty"`
	// WakeUp is an input of the client's own that no turn has taken yet.
	WakeUp *events.Input `msgpack:"wu,omitempty"`
	Waits  []wait        `msgpack:"w,omitempty"`
	Tasks  []task        `msgpack:"k,omitempty"`
	Queue  queue         `msgpack:"q,omitempty"`

	out    []events.Event
	active events.Time
}

// repeat marks a stretch of records that count for nothing: those that a fork
// copied, or that were read before the file was replaced.
type repeat struct {
	// Until is the time of the newest of them.
	Until events.Time `msgpack:"u"`
	// Missing is the record of the open turn's last input, until it is seen again.
	Missing events.Digest `msgpack:"m,omitempty"`
}

func (t *tracker) emit(e events.Event) { t.out = append(t.out, e) }

// drain returns the events since it was last called.
func (t *tracker) drain() []events.Event {
	if t.active != 0 {
		t.emit(events.Active{At: t.active})
	}
	out := t.out
	t.out, t.active = nil, 0
	return out
}

// rewind says that the records which follow are the file's from its start again.
func (t *tracker) rewind() {
	t.Repeat = &repeat{Until: t.Latest}
	if t.Turn != nil {
		t.Repeat.Missing = t.Turn.LastInput
	}
}

// repeated reports whether r belongs to the stretch that Repeat marks.
func (t *tracker) repeated(r *record) bool {
	if t.Repeat == nil {
		return false
	}
	old := r.at <= t.Repeat.Until
	if old && r.key() == t.Repeat.Missing {
		t.Repeat.Missing = 0
	}
	if old && (r.ID == "" || r.key() != t.Last) {
		return true
	}
	if t.Repeat.Missing != 0 {
		// Esc before any output takes the prompt back, and erases its turn.
		t.end(events.TurnEnded{At: r.at, Outcome: events.Interrupted})
	}
	t.Repeat = nil
	return old
}

// wantsResults reports whether any tool's result may end a wait or a task.
func (t *tracker) wantsResults() bool { return len(t.Waits)+len(t.Tasks) > 0 }

// apply takes the next record.
func (t *tracker) apply(r *record) {
	if t.repeated(r) {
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
	t.trackWaits(r)
	t.trackTasks(r)
	if !r.delegated() {
		t.trackProcess(r)
		t.trackTurn(r)
	}
}

func (t *tracker) trackProcess(r *record) {
	d := &r.data
	switch r.Type {
	case sessionStart:
		t.open(r)
		t.Version = events.Preview(d.Version)
		t.Repeat = &repeat{Until: r.at - 1} // What a fork copies is older than its start.
	case sessionResume:
		switch {
		case d.WasActive: // It joins the process that is at work.
		case d.AlreadyInUse:
			t.Shared = true
		default:
			t.open(r)
		}
	case sessionShutdown:
		if t.Shared {
			t.Shared = false // Either of the two may have gone.
			return
		}
		t.exit(r.at)
		t.Closed = r.at
	case userMessage:
		t.Closed = 0
	case modelChange:
		t.Model, t.Effort = events.Preview(d.NewModel), events.Preview(d.Effort)
	case assistantMessage:
		t.Model = cmp.Or(events.Preview(d.Model), t.Model)
	case contextChanged:
		t.moveTo(place{d.Cwd, d.Branch})
	}
}

func (t *tracker) open(r *record) {
	t.abandon(r.at)
	// The record is written with the process's first prompt, which may be queued already.
	t.outlive(r.at)
	t.Opened, t.Closed = r.at, 0
	t.Model, t.Effort = cmp.Or(events.Preview(r.data.SelectedModel), t.Model), events.Preview(r.data.Effort)
	t.moveTo(r.data.Context)
}

func (t *tracker) moveTo(p place) {
	if p.Cwd != "" {
		t.Cwd, t.Branch = p.Cwd, p.Branch
	}
}

const exitedDetail = "the process ended with the message in its queue"

// exit says that the process has ended, and with it all that it held in memory.
func (t *tracker) exit(at events.Time) {
	t.abandon(at)
	t.loseQueued(at, forever, events.ReasonSessionExited, exitedDetail)
	t.Queue = queue{}
}

// outlive gives up what an earlier process had, now that another has the session since a time.
func (t *tracker) outlive(since events.Time) {
	if t.Turn != nil && t.Turn.Since < since || t.Turn == nil && t.Latest < since {
		t.abandon(t.Latest)
	}
	t.loseQueued(since, since, events.ReasonSessionExited, exitedDetail)
}

func (t *tracker) abandon(at events.Time) {
	t.Tasks, t.Waits, t.WakeUp, t.Shared = nil, nil, nil, false
	t.cut(events.TurnEnded{At: at, Outcome: events.Interrupted, Exited: true})
}
