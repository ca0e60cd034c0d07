package layers

import (
	"regexp"
	"strings"
)

// HookArgs ends the command of ccbus's hook.
const HookArgs = " hook claude"

// HookCommand is a shell command that does nothing but run one program with [HookArgs].
type HookCommand struct {
	// Variables are the names that it sets for the program.
	Variables []string
	// Program is without its quotes.
	Program string
	// Expands says that the shell would put something else in the place of a part of it, such as $HOME.
	Expands bool
}

// wordPart is a quoted string, an escaped character, or a character that neither ends a word nor begins another command.
const wordPart = `'[^']*'|"[^"]*"|\\.|[^\s'"\\;&|<>()#` + "`]"

var (
	wordParts     = regexp.MustCompile(wordPart)
	assignment    = regexp.MustCompile(`^(\w+)=((?:` + wordPart + `)*)[ \t]+`)
	programAndArg = regexp.MustCompile(`^((?:` + wordPart + `)+)[ \t]+(\w+)[ \t]+(\w+)$`)
)

// ParseHook reads a hook's command. ok is false for any that does more, such as a list, a pipe or a redirection.
func ParseHook(command string) (h HookCommand, ok bool) { return ParseCall(command, HookArgs) }

// ParseCall is ParseHook for a command that ends in these two arguments.
func ParseCall(command, args string) (h HookCommand, ok bool) {
	command = strings.TrimSpace(command)
	for m := assignment.FindStringSubmatch(command); m != nil; m = assignment.FindStringSubmatch(command) {
		h.Variables, command = append(h.Variables, m[1]), command[len(m[0]):]
		h.unquote(m[2])
	}
	m := programAndArg.FindStringSubmatch(command)
	if m == nil || " "+m[2]+" "+m[3] != args {
		return HookCommand{}, false
	}
	h.Program = h.unquote(m[1])
	return h, true
}

// unquote returns a word without its quotes, and notes whether it expands.
func (h *HookCommand) unquote(word string) string {
	return wordParts.ReplaceAllStringFunc(word, func(part string) string {
		switch part[0] {
		case '\\':
			return part[1:]
		case '\'':
			return part[1 : len(part)-1]
		case '"':
			h.Expands = h.Expands || strings.ContainsAny(part, "$`")
			return part[1 : len(part)-1]
		}
		h.Expands = h.Expands || strings.ContainsAny(part, "$~*?[{")
		return part
	})
}
