package claudesim

import (
	"regexp"
	"strings"

	"github.com/google/uuid"
)

// Origin is where an input came from: a record's turnOrigin.
type Origin string

// The origins of a turn.
const (
	OriginHuman        Origin = "human"
	OriginPeer         Origin = "peer"
	OriginSDK          Origin = "sdk"
	OriginTask         Origin = "task_notification"
	OriginContinuation Origin = "auto_continuation"
)

// Priority says how an input treats a running turn.
type Priority string

// The priorities. Any other value behaves as Next.
const (
	Now   Priority = "now"   // cuts the turn short
	Next  Priority = "next"  // joins it at a tool boundary, or else follows it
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

// Input is something that a session is asked to act on.
type Input struct {
	Origin    Origin
	Text      string // as it arrived, with any envelope
	From      string // a peer's address
	MessageID string // a peer's id; recorded only if it is a UUID
	Priority  Priority
}

// Typed is a prompt from the keyboard.
func Typed(text string) Input { return Input{Origin: OriginHuman, Text: text} }

// Peer is a message from the inbox socket.
func Peer(from, messageID, text string) Input {
	return Input{Origin: OriginPeer, Text: text, From: from, MessageID: messageID}
}

// TaskFinished is the wake-up that follows a background task.
func TaskFinished(taskID string) Input {
	return Input{Origin: OriginTask, Text: "<task-notification>\n<task-id>" + taskID +
		"</task-id>\n<status>completed</status>\n</task-notification>"}
}

// Continuation is the prompt that the client gives itself when a limit resets.
func Continuation() Input {
	return Input{Origin: OriginContinuation, Text: "Your claude.ai usage limit has reset. Carry on.", Priority: Later}
}

// Body returns the text without its envelope.
func (in Input) Body() string {
	if e, ok := parseEnvelope(in.Text); ok {
		return e.body
	}
	return in.Text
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
// envelope tag is escaped but a pair around the whole.
func (in Input) recorded() string {
	if in.Origin != OriginPeer {
		return in.Text
	}
	inner, opens := strings.CutPrefix(in.Text, envelopeOpen)
	if inner, closes := strings.CutSuffix(inner, envelopeClose); opens && closes {
		return envelopeOpen + escapeTags(inner) + envelopeClose
	}
	return escapeTags(in.Text)
}

func (in Input) sender() string {
	if in.From == "" {
		return "unknown"
	}
	return in.From
}

func (in Input) origin() *originField {
	switch in.Origin {
	case OriginSDK:
		return nil
	case OriginPeer:
		e, _ := parseEnvelope(in.Text)
		o := &originField{Kind: "peer", From: in.sender(), Name: e.name, FromMode: e.mode}
		if !strings.Contains(e.body, envelopeOpen) {
			o.Body = e.body
		}
		if id, err := uuid.Parse(in.MessageID); err == nil && strings.EqualFold(id.String(), in.MessageID) {
			o.MessageID = in.MessageID
		}
		return o
	default:
		return &originField{Kind: strings.ReplaceAll(string(in.Origin), "_", "-")}
	}
}
