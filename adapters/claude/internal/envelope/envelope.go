// Package envelope writes and reads the wrapper around a message between sessions.
package envelope

import (
	"html"
	"regexp"
	"slices"
	"strings"
)

// Envelope is a message with what its wrapper says about the sender.
type Envelope struct {
	// From is the address that the model can reply to.
	From, Name, Body string
	// Teammate: it came from a member of the session's agent team.
	Teammate bool
}

var (
	anyTag    = regexp.MustCompile(`(?i)<(\s*/?\s*cross-session-message)`)
	opening   = regexp.MustCompile(`^<((?:cross-session|desktop-session|teammate|agent)-message)((?: [a-z_-]+="[^"]*")*)>\n?`)
	attribute = regexp.MustCompile(` ([a-z_-]+)="([^"]*)"`)
)

// String wraps the body, and escapes any tag in it that would end the wrapper or open another.
func (e Envelope) String() string {
	return `<cross-session-message from="` + html.EscapeString(e.From) + `" from-name="` + html.EscapeString(e.Name) + "\">\n" +
		anyTag.ReplaceAllString(e.Body, `<\$1`) + "\n</cross-session-message>"
}

// Open parses a text that begins with a wrapper. Any other text is returned as the body.
func Open(text string) (e Envelope, wrapped bool) {
	if !strings.HasPrefix(text, "<") {
		return Envelope{Body: text}, false
	}
	head := opening.FindStringSubmatch(text)
	if head == nil {
		return Envelope{Body: text}, false
	}
	end := strings.LastIndex(text, "</"+head[1]+">")
	if end < len(head[0]) {
		return Envelope{Body: text}, false
	}
	e.Body, e.Teammate = strings.TrimSuffix(text[len(head[0]):end], "\n"), head[1] == "teammate-message"
	if e.Teammate {
		e.Body = teamMessages(e.Body)
	}
	for _, pair := range attribute.FindAllStringSubmatch(head[2], -1) {
		switch value := strings.Clone(html.UnescapeString(pair[2])); pair[1] {
		case "from":
			e.From = value
		case "from-name", "name", "teammate_id":
			e.Name = value
		case "encoded":
			e.Body = html.UnescapeString(e.Body)
		}
	}
	return e, true
}

var betweenTeammates = regexp.MustCompile(`\n?</teammate-message>\s*<teammate-message [^>]*>\n?`)

// teamMessages joins the messages that a team delivers at once, leaving out those which say that a member is idle.
func teamMessages(body string) string {
	return strings.Join(slices.DeleteFunc(betweenTeammates.Split(body, -1), func(message string) bool {
		return strings.HasPrefix(message, `{"type":"idle_notification"`)
	}), "\n\n")
}

// The client puts a line before a peer's message, and a paragraph after it.
const (
	leadIn  = "Another Claude session sent a message"
	trailer = "\n\nThis came from another Claude session"
)

// Unframe is Open for a peer's message in a prompt, where the client has put its own text around the wrapper.
func Unframe(text string) (e Envelope, wrapped bool) {
	for strings.HasPrefix(text, "<system-reminder>") {
		_, rest, closed := strings.Cut(text, "</system-reminder>")
		if !closed {
			break
		}
		text = strings.TrimSpace(rest)
	}
	first, rest, _ := strings.Cut(text, "\n")
	if _, tagged := Open(rest); strings.HasPrefix(first, leadIn) || tagged && !strings.HasPrefix(first, "<") {
		text = rest
	}
	if end := strings.LastIndex(text, trailer); end >= 0 && !strings.Contains(text[end:], "-message>") {
		text = text[:end]
	}
	return Open(text)
}
