package copilot

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// describeInput says whose a message is, from its text and the client's source tag.
func describeInput(id, text, source string) events.Input {
	if marked, ok := adapters.ReadMark(text); ok {
		return marked.Input()
	}
	input := events.Input{ID: events.MessageID(id), Source: events.FromUser, Preview: events.Preview(text), Digest: events.DigestOf(text)}
	if !events.SubjectSafe(id) {
		input.ID = events.DeriveID(string(events.Copilot), id)
	}
	switch kind, name, _ := strings.Cut(source, "-"); kind {
	case "agent":
		input.Source, input.From = events.FromPeer, events.Party{Name: events.Preview(name)}
	case "system", "skill", "command":
		input.Source = events.FromClient
	}
	return input
}

// input describes a user message, or a notification as the wake-up that it is.
func (r *record) input() events.Input {
	id := cmp.Or(r.data.MessageID, r.ID, strconv.FormatInt(int64(r.at), 10))
	text, source := r.data.Content, r.data.Source
	switch {
	case r.Type == notification:
		text, source = r.data.Kind.Type, "system"
	case r.data.Autopilot:
		source = "system"
	}
	input := describeInput(id, text, source)
	input.At, input.Offset = r.at, r.offset
	return input
}

// attemptKey tells inputs apart, and one attempt at bus mail from another.
func attemptKey(input events.Input) events.Digest {
	return events.DigestOf(string(input.ID) + "/" + strconv.Itoa(input.Attempt))
}
