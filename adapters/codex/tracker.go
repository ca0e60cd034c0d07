package codex

import (
	"cmp"
	"strconv"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// tracker turns what was read about one thread into events. It does no I/O.
type tracker struct {
	cursor
	id     events.SessionID
	events []events.Event
	// active is the time of the last record that added to the conversation.
	active events.Time
}

func (t *tracker) emit(e events.Event) { t.events = append(t.events, e) }

// line takes the next line of the rollout.
func (t *tracker) line(line tail.Line) {
	r, err := parseRecord(line.Bytes)
	switch {
	case err != nil:
		if t.Rereading == nil {
			t.Damage.Broken++
		}
	case r.kind == kindUnknown:
		adapters.NoteUnknownType(&t.Damage, r.name)
	case r.kind != kindIgnored && t.isNew(r) && !t.isCopy(r):
		t.apply(r, line.Offset)
		t.Last = r.at
	}
}

// isNew is false for a record that counted before its file was replaced.
func (t *tracker) isNew(r record) bool {
	if t.Rereading != nil {
		t.Rereading.advance(r.at)
		if !t.Rereading.after(t.Read) {
			return false
		}
		t.Rereading = nil
	}
	t.Read.advance(r.at)
	return true
}

// isCopy is true for the history that a fork starts with. Copies get new
// timestamps, but a turn's id, like a thread's, sorts by when it was made.
func (t *tracker) isCopy(r record) bool {
	const copyTime = 2000
	switch {
	case !t.Copying:
	case r.kind == kindStarted:
		t.Bracketed, t.Copying = true, r.Turn < string(t.id)
	case !t.Bracketed:
		t.Copying = r.at < t.Profile.CreatedAt+copyTime
	}
	return t.Copying
}

func (t *tracker) apply(r record, offset int64) {
	switch r.kind {
	case kindMeta:
		t.describe(r)
	case kindContext:
		t.Profile.Cwd = cmp.Or(r.Cwd, t.Profile.Cwd)
		t.Profile.Model, t.Profile.Effort = events.Preview(r.Model), events.Preview(r.Effort)
	case kindStarted:
		t.Bracketed = true
		t.start(task{ID: r.Turn, Parent: r.Attribution.Parent, Trigger: r.Attribution.Trigger, At: r.at})
	case kindPrompt:
		t.prompt(r, offset)
	case kindActivity:
		t.active = r.at
	case kindFinished, kindAborted:
		t.active = r.at
		t.finish(r)
	default:
		if t.Task != nil {
			t.progress(r, offset)
		}
	}
}

// describe takes a session_meta. A later one opens the file that a revert goes on in.
func (t *tracker) describe(r record) {
	if r.ID != t.id {
		return
	}
	p := &t.Profile
	if p.CreatedAt == 0 {
		p.CreatedAt, p.Entrypoint = cmp.Or(parseTime(r.Created), r.at), events.Preview(r.Originator)
		t.Copying = r.ForkedFrom != "" && r.HistoryBase == nil
	} else if r.HistoryBase != nil {
		t.cut()
		t.Paused = false
	}
	p.Cwd, p.Branch, p.Version = r.Cwd, events.Preview(r.Git.Branch), events.Preview(r.Version)
}

func (t *tracker) prompt(r record, offset int64) {
	if r.Thread != "" && r.Thread != t.id {
		return // A review's own prompt, echoed from the thread that runs it.
	}
	if t.Task == nil || !t.Bracketed && t.Task.Spoke || !t.Task.is(r.Turn) {
		t.start(task{ID: r.Turn, At: r.at})
	}
	message := r.message()
	if !events.SubjectSafe(message.ID) {
		message.ID = events.DeriveID(string(t.id), t.Task.ID, strconv.FormatInt(int64(r.at), 10), strconv.Itoa(t.Read.Count))
	}
	input := describeInput(message, r.at)
	input.Offset, input.Was = offset, t.dequeue(message, input)

	isMail := input.Source == events.FromBus
	t.Mail = isMail || t.Mail && t.Task.Announced
	// Only a wake hands mail over without a client id.
	t.Task.Headless = t.Task.Headless || isMail && message.ClientID == ""
	if t.Task.Key == 0 {
		t.Task.Key = keyOf(message)
	}
	if t.Task.Spoke {
		t.Task.Late = append(t.Task.Late, events.Input{ID: input.ID, Source: input.Source, Attempt: input.Attempt})
	}
	t.active = r.at
	t.announce()
	t.emit(events.InputTaken{Input: input})
}

func describeInput(message item, at events.Time) events.Input {
	text := message.text()
	input := events.Input{ID: message.ID, Source: events.FromUser, Preview: events.Preview(text), Digest: events.DigestOf(text)}
	if marked, ok := adapters.ReadMark(text); ok {
		input = marked.Input()
	}
	input.At = at
	return input
}
