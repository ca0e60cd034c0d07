package track

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

const (
	continuation = "Your claude.ai usage limit has reset"
	taskNotice   = "<task-notification>"
	// maxReplyTo bounds the addresses that are kept open for one session.
	maxReplyTo = 4
)

// ownPrompts begin the prompts that the client gives itself.
var ownPrompts = []string{taskNotice, continuation, "[Cross-session idle notice]", "<bash-stdout>", "<bash-stderr>"}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

var commandParts = regexp.MustCompile(`(?s)<command-name>/?(.*?)</command-name>(?:.*?<command-args>(.*)</command-args>)?`)

// typedCommand returns a slash command as it was typed, given its record's text.
func typedCommand(text string) (string, bool) {
	if !hasAnyPrefix(text, "<command-name>", "<command-message>") {
		return text, false
	}
	parts := commandParts.FindStringSubmatch(text)
	if parts == nil {
		return text, false
	}
	return strings.TrimSpace("/" + parts[1] + " " + parts[2]), true
}

// Describe says what a text is that is about to enter a session, as far as the
// text alone can. Only bus mail gets an id.
func Describe(text string) events.Input {
	e, wrapped := envelope.Open(text)
	if marked, ok := adapters.ReadMark(e.Body); ok && (!wrapped || envelope.IsBus(e.From)) {
		return marked.Input()
	}
	in := plainInput(e)
	switch {
	case wrapped:
		in.Source = events.FromPeer
	case hasAnyPrefix(text, ownPrompts...):
		in.Source = events.FromClient
	}
	return in
}

func plainInput(e envelope.Envelope) events.Input {
	return events.Input{
		Source: events.FromUser, From: events.Party{Name: events.Preview(e.Name)},
		Preview: events.Preview(e.Body), Digest: events.DigestOf(e.Body),
	}
}

// derivedID names an input that the client has given no id yet.
func (t *Tracker) derivedID(in events.Input, twins int) events.MessageID {
	return events.DeriveID(string(t.Session), strconv.FormatInt(int64(t.at), 10), strconv.FormatUint(uint64(in.Digest), 16), strconv.Itoa(twins))
}

// isPeer reports whether a prompt came from another session. A person can paste a
// wrapper, so that counts only in a hidden record with no origin.
func isPeer(r *record.Record, origin record.Value, text string) bool {
	if origin.Present() || r.TurnOrigin.Present() {
		return origin.Get("kind").Is("peer") || r.TurnOrigin.Is("peer")
	}
	if !r.Meta.True() && !r.Attachment.Type.Present() {
		return false
	}
	_, wrapped := envelope.Unframe(text)
	return wrapped
}

// said returns the text of the input in a prompt or an attachment, without wrappers.
func said(r *record.Record) (e envelope.Envelope, origin record.Value, peer bool) {
	text, origin := r.Message.Prose(), r.Origin
	if r.Attachment.Type.Present() {
		text, origin = r.Attachment.Prompt.Prose(), r.Attachment.Origin
	}
	if !isPeer(r, origin, text) {
		e.Body, _ = typedCommand(text)
		return e, origin, false
	}
	e, _ = envelope.Unframe(text)
	e.From, e.Name = cmp.Or(origin.Get("from").Text(), e.From), cmp.Or(origin.Get("name").Text(), e.Name)
	return e, origin, true
}

// input describes what a turn takes up in a prompt or an attachment.
func (t *Tracker) input(r *record.Record) events.Input {
	e, origin, peer := said(r)
	in, own := plainInput(e), events.MessageID(origin.Get("msg_id").Text())
	// Anybody can write a mark. It counts with the id that the bus sent, or in a run that the bus started.
	marked, hasMark := adapters.ReadMark(e.Body)
	kind := origin.Get("kind")
	switch {
	case hasMark && (marked.ID == own || own == "" && (r.TurnOrigin.Is("sdk") || envelope.IsBus(e.From))):
		in = marked.Input()
		t.keepReplyAddress(e.From)
	case peer:
		in.Source, in.ID, in.From.Session = events.FromPeer, own, t.World.Session(e.From, t.at)
	case kind.Is("task-notification"), kind.Is("auto-continuation"), r.TurnOrigin.Is("task_notification"), r.TurnOrigin.Is("system"),
		r.TurnOrigin.Is("auto_continuation"), r.Attachment.Mode.Is("task-notification"), hasAnyPrefix(e.Body, ownPrompts...):
		in = events.Input{Source: events.FromClient, Digest: in.Digest}
		t.finishTasks(e.Body)
	}
	if !events.SubjectSafe(in.ID) {
		in.ID = events.MessageID(r.UUID.Text())
	}
	if !events.SubjectSafe(in.ID) {
		in.ID = t.derivedID(in, 0)
	}
	in.At, in.Offset = t.at, t.offset
	return in
}

func (t *Tracker) keepReplyAddress(address string) {
	if envelope.IsBus(address) && !slices.Contains(t.ReplyTo, address) {
		t.ReplyTo = append(t.ReplyTo[max(len(t.ReplyTo)+1-maxReplyTo, 0):], address)
	}
}

// Texts returns the whole text of each input that a record may hold.
func Texts(r *record.Record) []string {
	var texts []string
	switch {
	case r.Type.Is("assistant"):
		for _, b := range r.Message.Blocks {
			texts = append(texts, b.Input.Get("message").Text())
		}
	case r.Type.Is("queue-operation"):
		e, _ := envelope.Open(r.Content.Prose())
		texts = append(texts, e.Body)
	case r.Type.Is("system"):
		_, text, _ := strings.Cut(r.Content.Text(), originalPrompt)
		e, _ := envelope.Open(text)
		texts = append(texts, e.Body)
	default:
		e, _, _ := said(r)
		texts = append(texts, e.Body)
	}
	for _, text := range texts {
		if marked, ok := adapters.ReadMark(text); ok {
			texts = append(texts, marked.Body)
		}
	}
	return texts
}
