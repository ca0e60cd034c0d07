package claudesim

import (
	"regexp"
	"strings"

	"github.com/google/uuid"
)

// Origin is where a message came from: a record's turnOrigin.
type Origin string

// The origins of a turn.
const (
	OriginHuman        Origin = "human"
	OriginPeer         Origin = "peer"
	OriginSDK          Origin = "sdk"
	OriginTask         Origin = "task_notification"
	OriginContinuation Origin = "auto_continuation"
)

// Priority says how a message treats a running turn.
type Priority string

// The priorities. Any other value behaves as Next.
const (
	Now   Priority = "now"   // cuts the turn short
	Next  Priority = "next"  // joins the turn after a tool call, or else follows the turn
	Later Priority = "later" // waits for a turn of its own
)

func (p Priority) rank() int {
	switch p {
	case Now:
		return 0
	case Later:
		return 2
	default:
		return 1
	}
}

// Message is anything that a session is given to act on.
type Message struct {
	Origin    Origin
	Text      string // as it arrived, with any envelope
	From      string // a peer's address
	MessageID string // a peer's id; recorded only if it is a UUID
	Priority  Priority
}

// Typed is a prompt from the keyboard.
func Typed(text string) Message { return Message{Origin: OriginHuman, Text: text} }

// Peer is a message from the inbox socket.
func Peer(from, messageID, text string) Message {
	return Message{Origin: OriginPeer, Text: text, From: from, MessageID: messageID}
}

// TaskFinished is the wake-up that follows a background task.
func TaskFinished(taskID string) Message {
	return Message{Origin: OriginTask, Text: "<task-notification>\n<task-id>" + taskID +
		"</task-id>\n<status>completed</status>\n</task-notification>"}
}

// Continuation is the prompt that the client gives itself when a limit resets.
func Continuation() Message {
	return Message{Origin: OriginContinuation, Text: "Your claude.ai usage limit has reset. Carry on.", Priority: Later}
}

// Body returns the text without its envelope.
func (msg Message) Body() string {
	if e, ok := parseEnvelope(msg.Text); ok {
		return e.body
	}
	return msg.Text
}

const (
	envelopeOpen  = "<cross-session-message"
	envelopeClose = "</cross-session-message>"
)

// envelopePattern fixes the order of the attributes, as the client does.
var envelopePattern = regexp.MustCompile(`(?s)^` + envelopeOpen +
	`(?: from="[^"]*")?(?: hop-chain="[^"]*")?(?: from-name="([^"<>\n]*)")?(?: from-mode="([^"]*)")?>\n(.*)\n` +
	envelopeClose + `$`)

type envelope struct{ name, mode, body string }

func parseEnvelope(text string) (envelope, bool) {
	m := envelopePattern.FindStringSubmatch(text)
	if m == nil || strings.Contains(m[3], envelopeClose) {
		return envelope{}, false
	}
	return envelope{name: m[1], mode: m[2], body: m[3]}, true
}

// Envelope wraps body as the client's own SendMessage tool does.
func Envelope(from, name, body string) string {
	return envelopeOpen + ` from="` + from + `" from-name="` + name + `" from-mode="prompting">` + "\n" +
		escapeTags(body) + "\n" + envelopeClose
}

var escapeTags = strings.NewReplacer(envelopeOpen, `<\`+envelopeOpen[1:], envelopeClose, `<\`+envelopeClose[1:]).Replace

// recorded is the text as the transcript has it. In a peer's message, every
// envelope tag is escaped, except for a pair of tags that encloses the whole text.
func (msg Message) recorded() string {
	if msg.Origin != OriginPeer {
		return msg.Text
	}
	inner, opens := strings.CutPrefix(msg.Text, envelopeOpen)
	if inner, closes := strings.CutSuffix(inner, envelopeClose); opens && closes {
		return envelopeOpen + escapeTags(inner) + envelopeClose
	}
	return escapeTags(msg.Text)
}

func (msg Message) sender() string {
	if msg.From == "" {
		return "unknown"
	}
	return msg.From
}

func (msg Message) origin() *originField {
	switch msg.Origin {
	case OriginSDK:
		return nil
	case OriginPeer:
		e, _ := parseEnvelope(msg.Text)
		o := &originField{Kind: "peer", From: msg.sender(), Name: e.name, FromMode: e.mode}
		if !strings.Contains(e.body, envelopeOpen) {
			o.Body = e.body
		}
		if id, err := uuid.Parse(msg.MessageID); err == nil && strings.EqualFold(id.String(), msg.MessageID) {
			o.MessageID = msg.MessageID
		}
		return o
	default:
		return &originField{Kind: strings.ReplaceAll(string(msg.Origin), "_", "-")}
	}
}
