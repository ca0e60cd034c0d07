package track

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const (
	taskNotice = "<task-notification>"
	// maxReplyTo bounds the reply addresses in a cursor, whose sockets are opened again after a restart.
	maxReplyTo = 4
)

// ownPrompts begin the prompts that the client gives itself.
var ownPrompts = []string{
	taskNotice, "<agent-notification>", "<bash-notification>", continuation, goalSet, "[Cross-session idle notice]", "<bash-stdout>", "<bash-stderr>",
	`{"task_id":"`,
}

// The origins that the tracker has a rule for.
var (
	turnOrigins = strings.Fields(`human peer sdk scheduled task_notification auto_continuation system`)
	originKinds = strings.Fields(`human channel peer coordinator unclassified task-notification auto-continuation`)
)

// knownOrigin reports whether a prompt or an attachment names no origin, or a known one.
func knownOrigin(r *record.Record) bool {
	if r.TurnOrigin.Present() {
		return slices.ContainsFunc(turnOrigins, r.TurnOrigin.Is)
	}
	kind := r.Origin.Get("kind")
	if r.AttachmentType.Present() {
		kind = r.Get("attachment").Get("origin").Get("kind")
	}
	return !kind.Present() || slices.ContainsFunc(originKinds, kind.Is)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Describe describes a message from its text alone, without a record's origin. Only a bus message gets an id.
func Describe(text string) events.Message {
	e, wrapped := envelope.Open(text)
	if marked, ok := adapters.ReadMark(e.Body); ok && (!wrapped || envelope.IsBus(e.From)) {
		return marked.Message()
	}
	if !wrapped {
		e.Body = unwrapped(text)
	}
	msg := plainMessage(e)
	switch {
	case wrapped:
		msg.Source = events.FromPeer
	case hasAnyPrefix(text, ownPrompts...):
		msg.Source = events.FromClient
	}
	return msg
}

// withoutWrappers returns the body of a message for which there is only the text, and no origin.
func withoutWrappers(text string) string {
	if e, wrapped := envelope.Open(text); wrapped {
		return e.Body
	}
	return unwrapped(text)
}

func plainMessage(e envelope.Envelope) events.Message {
	return events.Message{
		Source: events.FromUser, From: events.Party{Name: events.Preview(e.Name)},
		Preview: events.Preview(withoutPasteTags(e.Body)), Digest: events.DigestOf(e.Body),
	}
}

// derivedID makes an id for a message that the client has given none. twins tells apart equal texts of one time.
func (t *Tracker) derivedID(msg events.Message, twins int) events.MessageID {
	return events.DeriveID(string(t.Session), strconv.FormatInt(int64(t.at), 10), strconv.FormatUint(uint64(msg.Digest), 16), strconv.Itoa(twins))
}

// recordID returns a record's uuid as the id of its message, or a derived id if the uuid is unfit.
func (t *Tracker) recordID(r *record.Record, msg events.Message) events.MessageID {
	if id := events.MessageID(r.UUID.Text()); events.SubjectSafe(id) {
		return id
	}
	return t.derivedID(msg, 0)
}

// isPeer reports whether a prompt came from another session. A person can paste a wrapper, so a wrapper counts only in
// a record without an origin, and only if the record is hidden, an attachment or a teammate's.
func isPeer(r *record.Record, origin record.Value, text string) bool {
	if origin.Present() || r.TurnOrigin.Present() {
		return origin.Get("kind").Is("peer") || r.TurnOrigin.Is("peer")
	}
	e, wrapped := envelope.Unframe(text)
	return wrapped && (r.Meta.True() || r.AttachmentType.Present() || e.Teammate)
}

// unwrapPrompt returns the message in a prompt or an attachment, without its wrappers.
func unwrapPrompt(r *record.Record) (e envelope.Envelope, origin record.Value, peer bool) {
	text, origin := r.Message.Prose(), r.Origin
	if r.AttachmentType.Present() {
		text, origin = r.Get("attachment").Get("prompt").Prose(), r.Get("attachment").Get("origin")
	}
	if !isPeer(r, origin, text) {
		e.Body = unwrapped(text)
		return e, origin, false
	}
	e, _ = envelope.Unframe(text)
	e.From, e.Name = cmp.Or(origin.Get("from").Text(), e.From), cmp.Or(origin.Get("name").Text(), e.Name)
	return e, origin, true
}

// message describes the message that a turn takes in a prompt or an attachment.
func (t *Tracker) message(r *record.Record) events.Message {
	e, origin, peer := unwrapPrompt(r)
	msg, own := plainMessage(e), events.MessageID(origin.Get("msg_id").Text())
	// Anybody can write ccbus's mark. It counts only with a matching msg_id or, if there is no msg_id, in a headless
	// run or in a wrapper with ccbus's address.
	marked, hasMark := adapters.ReadMark(e.Body)
	kind := origin.Get("kind")
	if msg.Preview == "" {
		msg.Preview = events.Preview(r.Message.Parts())
	}
	switch {
	case hasMark && (marked.ID == own || own == "" && (r.TurnOrigin.Is("sdk") || envelope.IsBus(e.From))):
		msg = marked.Message()
		t.keepReplyAddress(e.From)
	case !knownOrigin(r), e.Teammate && e.Body == "":
		msg = events.Message{Source: events.FromClient, Digest: msg.Digest}
	case peer:
		msg.Source, msg.ID, msg.From.Session = events.FromPeer, own, t.Lookup.Session(e.From, t.at)
	case kind.Is("task-notification"), kind.Is("auto-continuation"), r.TurnOrigin.Is("task_notification"), r.TurnOrigin.Is("system"),
		r.TurnOrigin.Is("auto_continuation"), hasAnyPrefix(e.Body, ownPrompts...),
		r.AttachmentType.Present() && r.Get("attachment").Get("commandMode").Is("task-notification"):
		msg = events.Message{Source: events.FromClient, Digest: msg.Digest}
		if strings.HasPrefix(e.Body, taskNotice) {
			t.Tasks = slices.DeleteFunc(t.Tasks, func(k task) bool { return namesTask(e.Body, k.ID) })
		}
	}
	if !events.SubjectSafe(msg.ID) {
		msg.ID = t.recordID(r, msg)
	}
	msg.At, msg.Offset = t.at, t.offset
	return msg
}

func (t *Tracker) keepReplyAddress(address string) {
	if envelope.IsBus(address) && !slices.Contains(t.ReplyTo, address) {
		t.ReplyTo = appendBounded(t.ReplyTo, maxReplyTo, address)
	}
}

// Texts returns the whole text of each message that a record may hold.
func Texts(r *record.Record) []string {
	var texts []string
	switch {
	case r.Type.Is("assistant"):
		for _, b := range r.Message.Blocks {
			texts = append(texts, b.Input.Get("message").Text())
		}
	case r.Type.Is("queue-operation"):
		texts = append(texts, withoutWrappers(r.Content.Prose()))
	case r.Type.Is("system"):
		_, text, _ := strings.Cut(r.Content.Text(), originalPrompt)
		texts = append(texts, withoutWrappers(text))
	default:
		e, _, _ := unwrapPrompt(r)
		texts = append(texts, e.Body)
	}
	for _, text := range texts {
		if marked, ok := adapters.ReadMark(text); ok {
			texts = append(texts, marked.Body)
		}
	}
	return texts
}
