package adapters

import (
	"fmt"
	"strings"
	"unicode"
)

// Conceal is [Environment.Conceal] for the job's variables and its arguments. It replaces with $ARG1, $ARG2 and so on
// each long word of an argument that is no flag, since a client that refuses an argument may quote any part of it.
func (j Job) Conceal(text string) string {
	secrets := append(Environment{}, j.Env.pairs()...)
	for i, arg := range j.Args {
		for n, word := range strings.FieldsFunc(arg, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=:,"'{}[]`, r) }) {
			if n > 0 || !strings.HasPrefix(word, "--") {
				secrets = append(secrets, fmt.Sprintf("ARG%d=%s", i+1, word))
			}
		}
	}
	return secrets.Conceal(text)
}
