package copilot

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// describeMessage describes a message from its text and the client's source tag. A message with an unknown tag is
// taken for the client's own wake-up, which gets no receipt and so cannot be acked.
func describeMessage(id, text, source string) events.Message {
	message := events.Message{ID: events.MessageID(id), Source: events.FromUser, Preview: events.Preview(text), Digest: events.DigestOf(text)}
	if !events.SubjectSafe(id) {
		message.ID = events.DeriveID(string(events.Copilot), id)
	}
	switch kind, name, _ := strings.Cut(source, "-"); kind {
	case "", "user", "schedule":
	case "agent":
		message.Source, message.From = events.FromPeer, events.Party{Name: events.Preview(name)}
	default:
		message.Source = events.FromClient
		return message
	}
	if marked, ok := adapters.ReadMark(text); ok {
		return marked.Message()
	}
	return message
}

// wrappers matches the tags that the client adds to a prompt before it sends the prompt to the model.
var wrappers = regexp.MustCompile(`(?s)<current_datetime>.*?</current_datetime>|<reminder>.*?</reminder>|<system_reminder>.*?</system_reminder>|<tagged_files>.*?</tagged_files>|<memories>.*?</memories>`)

// prompt returns the text of a user.message record. Some versions record only the text with the wrappers added.
func (r *record) prompt() string {
	if r.data.Content != "" || len(r.data.Attachments) > 0 {
		return r.data.Content
	}
	return strings.TrimSpace(wrappers.ReplaceAllString(r.data.Transformed, ""))
}

// label stands for an attachment in the preview of a message with no text.
func (a attachment) label() string {
	if strings.HasPrefix(a.MimeType, "image/") {
		return "[image]"
	}
	return events.Preview("[" + cmp.Or(a.Name, "attachment") + "]")
}

// message describes a user.message record, or a system.notification record as a wake-up.
func (r *record) message() events.Message {
	id := cmp.Or(r.data.MessageID, r.ID, strconv.FormatInt(int64(r.at), 10))
	text, source := r.prompt(), r.data.Source
	switch {
	case r.Type == notification:
		text, source = r.data.Kind.Type, "system"
	case r.data.Autopilot:
		source = "system"
	}
	message := describeMessage(id, text, source)
	message.At, message.Offset = r.at, r.offset
	if message.Preview == "" && len(r.data.Attachments) > 0 {
		message.Preview = r.data.Attachments[0].label()
	}
	return message
}

// attemptKey identifies a message, and for a bus message also the delivery attempt.
func attemptKey(message events.Message) events.Digest {
	return events.DigestOf(string(message.ID) + "/" + strconv.Itoa(message.Attempt))
}
