package adapters

import (
	"regexp"
	"strings"
	"sync"
)

// A client puts its own words to the model in tags, which the model trusts more than a message. One list serves all
// clients, because a model knows its maker's tags in any of them.
var (
	// reservedNames are no part of ordinary code, so they count wherever they stand, in either case and with - or _.
	reservedNames = strings.Fields(`
		system-reminder system-note system-notifications? system-instructions? system-message
		(?:cross-session|desktop-session|teammate|agent|non-user|user)-message (?:task|agent|bash|subagent)-notification
		(?:coordinator|scheduled)-task command-(?:name|message|args|contents) local-command-(?:stdout|stderr|caveat)
		bash-(?:input|stdout|stderr|exit-code) ide-(?:selection|opened-file|diagnostics) new-diagnostics pasted-content
		user-(?:prompt-submit-hook|memory-input|instructions?|action|query|shell-command|shell-command-output)
		tool-use-error sandbox-violations (?:persisted|truncated|interrupted)-output mcp-(?:resource|server-note) total-tokens
		webhook-payload fork-boilerplate forked-skill-launch subagent-hand-back previous-conversation cc-memory claude-md
		function-(?:calls|results) antml:\w+

		(?:environment|goal|codex-internal|skill|session)-context turn-aborted collaboration-mode multi-agent-(?:mode|role)
		persistent-mode model-switch proposed-plan (?:codex|realtime)-delegation realtime-conversation untrusted-objective
		send-user-message-question-reply context-window rollout-budget permission-profile workspace-roots

		current-datetime tagged-files (?:available|invoked)-skills autopilot-(?:mode|objective) plan-mode todo-status
		(?:working-directory|additional-directories)-changed session-limits-status github-references`)

	// reservedWords can be the name of a type too, so they count only as written here, and not as in vector<skill>.
	reservedWords = strings.Fields(`system reminder memories skill wake relay heartbeat INSTRUCTIONS channel\s+source permissions\s+instructions
		\w+_(?:instructions?|context|reminder|notifications?|notice|guidance)`)

	// opening matches what may begin a tag or a mark. It spares most of a text the much slower pattern below.
	opening = regexp.MustCompile(`[<\[]\\*[\s/]*\w`)

	// reserved matches a text that has a reserved tag or ccbus's own mark after its first character. Most commands
	// never need it, and compiling it would slow the start of each.
	reserved = sync.OnceValue(func() *regexp.Regexp {
		names := `(?i:` + strings.ReplaceAll(strings.Join(reservedNames, "|"), "-", "[-_]") + `)`
		words := `(?:` + strings.Join(reservedWords, "|") + `)`
		return regexp.MustCompile(`^(?s:.)(?:(?:<\\*[\s/]*` + names + `|(?:\B<\\*|<\\*/)` + words + `)(?:[\s/>=]|$)|\[\\*ccbus [\w-]+ attempt\b)`)
	})
)

// EscapeTags puts a backslash after the first character of each reserved tag. A tag that has some gets one more, so
// that unescapeTags gives back any text exactly.
func EscapeTags(text string) string {
	return strings.Join(cutAtTags(text), `\`)
}

func unescapeTags(text string) string {
	parts := cutAtTags(text)
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.TrimPrefix(parts[i], `\`)
	}
	return strings.Join(parts, "")
}

// cutAtTags cuts a text after the first character of each reserved tag.
func cutAtTags(text string) (parts []string) {
	if !strings.ContainsAny(text, "<[") {
		return []string{text}
	}
	padded, from := " "+text, 0
	for _, at := range opening.FindAllStringIndex(text, -1) {
		if reserved().MatchString(padded[at[0]:]) {
			parts, from = append(parts, text[from:at[0]+1]), at[0]+1
		}
	}
	return append(parts, text[from:])
}
