package adapters

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// plainFlags take a value that is no secret, and that an error needs to show.
var plainFlags = []string{"-m", "--model", "--effort", "--mode", "--permission-mode", "-s", "--sandbox", "-a", "--ask-for-approval"}

// Secrets returns what [Environment.Conceal] is to hide of a job: its variables, and as ARG1, ARG2 and so on each word
// of an argument that is no flag and no key of a setting, since a client that refuses an argument may quote any part of it.
func (j Job) Secrets() Environment {
	secrets := append(Environment{}, j.Env.pairs()...)
	names := regexp.MustCompile(`^--[\w-]+|^[A-Za-z_.]+=([^=])|"[A-Za-z_]+" *:`)
	for i, arg := range j.Args {
		if flag, _, _ := strings.Cut(arg, "="); slices.Contains(plainFlags, flag) || i > 0 && slices.Contains(plainFlags, j.Args[i-1]) {
			continue
		}
		for word := range strings.FieldsFuncSeq(names.ReplaceAllString(arg, " $1"), endsWord) {
			secrets = append(secrets, fmt.Sprintf("ARG%d=%s", i+1, word))
		}
	}
	return secrets
}

func endsWord(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=:,"'{}[]`, r) }
