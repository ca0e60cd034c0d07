package codex

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// tracker turns one thread's records into events. All that it must remember between two reads is in the cursor.
type tracker struct {
	cursor
	id     events.SessionID
	look   *tail.Look
	events []events.Event
	meter  driver.Meter
	// active is the time of the last record that added to the conversation.
	active events.Time
	// quotas are the last that this reading has found.
	quotas []events.QuotaSeen
}

func (t *tracker) emit(e events.Event) { t.events = append(t.events, e) }

func (t *tracker) lose(message events.Message, at events.Time, reason events.Reason, detail string) {
	message.At = at
	t.emit(events.MessageLost{Message: message, Reason: reason, Detail: detail})
}

// line applies the records on the next line of a file. from is that file's progress.
func (t *tracker) line(from *fileProgress, line tail.Line) {
	for r := range recordsOf(line.Bytes) {
		switch {
		case r.kind == kindBroken:
			if from.Rereading == nil {
				t.broken(r)
			}
		case r.kind == kindUnknown:
			driver.NoteUnknownType(&t.Damage, r.name)
		case r.kind == kindResponse:
			if from.Rereading == nil && t.Copying == notCopied {
				t.count(r)
			}
		case r.kind != kindIgnored && t.isNew(from, r) && !t.isCopy(r):
			r.file, r.offset = from.Path, line.Offset
			t.count(r)
			t.apply(r)
			t.Last = r.at
		}
	}
}

// broken handles the remains of a record. The record may have opened a task, whose later records would then be
// mistaken for those of an open task, or it may have ended an open task.
func (t *tracker) broken(r record) {
	t.Damage.Broken++
	ended := bytes.Contains(r.text, []byte(`"type":"task_c`)) || bytes.Contains(r.text, []byte(`"type":"turn_complete`))
	for _, k := range t.Tasks {
		k.Ambiguous, k.EndMayBeLost = true, k.EndMayBeLost || ended
	}
}

// isNew moves the watermark past a record. It returns false if the record was already applied before its file was replaced.
func (t *tracker) isNew(from *fileProgress, r record) bool {
	if from.Rereading != nil {
		from.Rereading.advance(r.at)
		if !from.Rereading.after(t.Read) {
			return false
		}
		from.Rereading = nil
	}
	t.Read.advance(r.at)
	return true
}

func (t *tracker) apply(r record) {
	if r.payload == nil && len(t.Tasks) > 1 {
		r.turn = r.metadataTurn()
	}
	// Of the records that carry another thread's id, only a review's prompt counts.
	foreign := r.payload != nil && r.Thread != "" && r.Thread != t.id
	switch {
	case foreign && r.kind != kindUserMessage:
	case foreign:
		if k := t.named(r.turn); k != nil && k.Review {
			t.takeMessage(r)
		}
	case r.kind == kindMeta:
		t.describe(r)
	case r.kind == kindContext:
		t.Profile.Cwd = cmp.Or(r.Cwd, t.Profile.Cwd)
		t.Profile.Model, t.Profile.Effort = events.Preview(r.Model), events.Preview(r.Effort)
		t.Permissions = r.permissions()
		t.progress(r)
	case r.kind == kindStarted:
		t.started(r)
	case r.kind == kindReview:
		t.review(r)
	case r.kind == kindUserMessage:
		t.takeMessage(r)
	case r.kind == kindActivity:
		t.active = r.at
		if (len(t.Tasks) > 1 || t.anyTask(func(k *task) bool { return k.Presumed != nil })) && r.statesGoal() {
			t.goalOpened(r)
		}
	case r.kind == kindFinished, r.kind == kindAborted:
		t.active = r.at
		t.finish(r)
	default:
		t.progress(r)
	}
}

// describe handles a session_meta record. A later one with a history base starts the file in which the thread continues after a revert.
func (t *tracker) describe(r record) {
	if r.ID != t.id {
		return
	}
	p := &t.Profile
	if p.CreatedAt == 0 {
		p.CreatedAt, p.Entrypoint = cmp.Or(parseTime(r.Created), r.at), events.Preview(r.Originator)
		if r.ForkedFrom != "" && r.HistoryBase == nil {
			t.Copying = copiedByFork
		}
	} else if r.HistoryBase != nil {
		t.endUnfinishedWhere(func(*task) bool { return true })
		t.Paused = false
	}
	t.Provider = cmp.Or(r.Provider, t.Provider)
	p.Cwd, p.Branch, p.Version = r.Cwd, events.Preview(r.Git.Branch), events.Preview(r.Version)
}

func (t *tracker) takeMessage(r record) {
	it := r.asItem()
	key := keyOf(it)
	if t.anyTask(func(k *task) bool { return k.Review && !k.Spoke && k.FirstKey == key }) {
		return // Some versions record a review's prompt twice.
	}
	k, sure := t.taskOfMessage(r)
	if !events.SubjectSafe(it.ID) {
		it.ID = events.DeriveID(string(t.id), k.ID, strconv.FormatInt(int64(r.at), 10), strconv.Itoa(t.Read.Count))
	}
	message := describeMessage(it, r.at)
	message.Offset, message.Was = r.offset, t.dequeue(it, message)
	t.FirstPrompt, t.active = cmp.Or(t.FirstPrompt, message.Preview), r.at
	brief := events.Message{ID: message.ID, Source: message.Source, Attempt: message.Attempt, At: r.at}
	if sure == unsure {
		t.reportUnconfirmed(message, r.at)
		return
	}

	fromBus := message.Source == events.FromBus
	k.KeepsReply = fromBus || k.KeepsReply && k.Announced
	t.AfterBusMessage = k.KeepsReply
	// Only `codex exec resume`, which a wake runs, gives a bus message no client id.
	if fromBus && it.ClientID == "" {
		k.Headless, k.Woken = true, k.Trigger == byExec
	}
	if fromBus && it.ClientID != "" {
		k.Home = t.Home
	}
	if k.FirstKey == 0 {
		k.FirstKey = key
	}
	if k.Spoke {
		k.Late = append(k.Late, brief)
	}
	if sure == presumed {
		k.Presumed = &brief
	}
	k.LastAt = r.at
	t.announce(k)
	t.emit(events.MessageTaken{Message: message, Turn: k.key()})
}

func describeMessage(it item, at events.Time) events.Message {
	text := it.body()
	message := events.Message{ID: it.ID, Source: events.FromUser, Preview: events.Preview(text), Digest: events.DigestOf(text)}
	if marked, ok := adapters.ReadMark(text); ok {
		message = marked.Message()
	}
	message.At = at
	return message
}

// copySource says where the history that a rollout begins with was copied from. Copied records give no turns or receipts.
type copySource uint8

const (
	notCopied copySource = iota
	copiedByFork
	copiedByImport
)

// importedTurn is the prefix of the task ids in a conversation that Codex has imported from another client.
const importedTurn = "external-import-turn-"

// copyTime is the longest that a fork takes to copy its history, in milliseconds.
const copyTime = 2000

// isCopy reports whether a record is part of the copied history with which a fork or an imported thread begins.
func (t *tracker) isCopy(r record) bool {
	switch {
	case r.kind == kindStarted && strings.HasPrefix(r.turn, importedTurn):
		t.Bracketed, t.Copying = true, copiedByImport
	case t.Copying == notCopied:
	case t.Copying == copiedByImport && r.kind == kindUserMessage:
		t.FirstPrompt = cmp.Or(t.FirstPrompt, describeMessage(r.asItem(), r.at).Preview)
	case r.kind == kindStarted, r.kind == kindReview && r.turn != "":
		if t.Bracketed = true; t.Copying == copiedByImport || !t.predatesFork(r) {
			t.Copying = notCopied
		}
	case !t.Bracketed && r.at >= t.Profile.CreatedAt+copyTime:
		t.Copying = notCopied
	}
	return t.Copying != notCopied
}

// predatesFork reports whether a task began before the fork was made. A copied record gets a new timestamp, but keeps
// its task id and its started_at. Most task ids are version 7 UUIDs, which sort by age; a goal's id is random.
func (t *tracker) predatesFork(r record) bool {
	forked := int64(t.Profile.CreatedAt) / 1000
	switch started := int64(r.StartedAt); {
	case sortsByAge(r.turn) && sortsByAge(string(t.id)):
		return r.turn < string(t.id)
	case started != 0 && started != forked:
		return started < forked
	}
	return r.at < t.Profile.CreatedAt+copyTime
}

// sortsByAge reports whether an id is a version 7 UUID, which begins with its time.
func sortsByAge(id string) bool { return len(id) == 36 && id[14] == '7' }
