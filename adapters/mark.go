package adapters

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// Compose writes a letter as the model reads it: a first line that marks it,
// what the model needs to know, a blank line, and the body. The id comes first
// because some records keep only the start of the first line, and the attempt
// makes a resend differ from the text that a duplicate guard remembers.
func Compose(letter events.Delivery) string {
	var b strings.Builder
	fmt.Fprintf(&b, "[ccbus %s attempt %d from %s]\n", letter.ID, letter.Attempt, SenderName(letter.From))
	b.WriteString("Your user did not type this. It came through ccbus, from another session or a script.\n")
	if letter.Attempt > 1 || letter.ResendOf != "" {
		b.WriteString("This message was sent before and did not complete. Part of the work may be done: check before you repeat it.\n")
	}
	if letter.ExplicitAck {
		fmt.Fprintf(&b, "The sender needs your word. When the work is done, run `ccbus ack %[1]s`. "+
			"If you will not do it, run `ccbus nack %[1]s --reason TEXT`; to ask something first, "+
			"`ccbus nack %[1]s --question TEXT`. The ccbus MCP tools do the same.\n", letter.ID)
	}
	b.WriteString("\n")
	b.WriteString(letter.Body)
	return b.String()
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN @._:-]+`)

// SenderName names a sender in characters that no envelope gives a meaning.
func SenderName(from events.Party) string {
	return events.Preview(unsafeInName.ReplaceAllString(from.Label(), "_"))
}

// Marked is a letter that was read back from a client's record.
type Marked struct {
	ID      events.MessageID
	Attempt int
	Sender  string
	Body    string
}

// A record may have stripped the brackets, or cut the line.
var mark = regexp.MustCompile(`^\[?ccbus ([0-9a-f-]{36}) attempt ([1-9][0-9]{0,5})(?: from ([^\]\n]*))?`)

// ReadMark recognises text that Compose wrote, or the start of it.
func ReadMark(text string) (Marked, bool) {
	if !strings.HasPrefix(strings.TrimPrefix(text, "["), "ccbus ") {
		return Marked{}, false
	}
	match := mark.FindStringSubmatch(text)
	if match == nil {
		return Marked{}, false
	}
	attempt, _ := strconv.Atoi(match[2])
	_, body, _ := strings.Cut(text, "\n\n")
	return Marked{events.MessageID(strings.Clone(match[1])), attempt, strings.Clone(match[3]), body}, true
}

// Unmarked returns the body of a text that Compose wrote, and any other text as it is.
func Unmarked(text string) string {
	if marked, ok := ReadMark(text); ok {
		return marked.Body
	}
	return text
}

// Message describes the letter as an input of the session that recorded it.
func (m Marked) Message() events.Message {
	return events.Message{
		ID: m.ID, Source: events.FromBus, Attempt: m.Attempt, From: events.Party{Name: m.Sender},
		Preview: events.Preview(m.Body), Digest: events.DigestOf(m.Body),
	}
}
