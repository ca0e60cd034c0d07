package track

import (
	"regexp"
	"strings"
)

var (
	// leadingContext opens a block that an editor or the client puts before a prompt.
	leadingContext = regexp.MustCompile(`^<(ide_[a-z_]+|system-reminder|system_instruction|browser_instruction)>`)
	// enclosing is a wrapper around a whole prompt.
	enclosing = regexp.MustCompile(`(?s)^<(?:channel|scheduled-task) [^>]*>(.*)</(?:channel|scheduled-task)>$`)

	// pasteTag opens or closes a long text that was pasted into a prompt.
	pasteTag = regexp.MustCompile(`<pasted_content id="\w+">\n?|\n?</pasted_content id="\w+">`)

	commandParts = regexp.MustCompile(`(?s)<command-name>/?(.*?)</command-name>(?:.*?<command-args>(.*)</command-args>)?`)
)

// unwrapped returns a prompt as it was written, without the context that its host has put around it. A prompt that
// consists only of such context is returned unchanged.
func unwrapped(text string) string {
	rest := text
	for strings.HasPrefix(rest, "<") {
		tag := leadingContext.FindStringSubmatch(rest)
		if tag == nil {
			if inner := enclosing.FindStringSubmatch(rest); inner != nil {
				rest = inner[1]
			}
			break
		}
		_, after, closed := strings.Cut(rest, "</"+tag[1]+">")
		if !closed {
			break
		}
		rest = strings.TrimSpace(after)
	}
	if strings.TrimSpace(rest) == "" {
		return text
	}
	rest, _ = typedCommand(rest)
	return rest
}

// withoutPasteTags strips the tags for a preview only. The model should see them if the prompt is sent again.
func withoutPasteTags(text string) string {
	if !strings.Contains(text, "<pasted_content ") {
		return text
	}
	return pasteTag.ReplaceAllLiteralString(text, "")
}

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
