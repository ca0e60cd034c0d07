package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// variableNames checks a list of variables' names. No name holds a space, a comma, a
// colon or a semicolon, so any of these separates two names.
func variableNames(items []string, _ string) ([]string, error) {
	var names []string
	words := strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",:;", r) })
	for i, word := range words {
		if !variableName.MatchString(word) {
			return nil, notAName(word, i+1)
		}
		if !slices.Contains(names, word) {
			names = append(names, word)
		}
	}
	return names, nil
}

// notAName says why the nth word of a list is no name. It quotes only text that looks
// like a name, since other text may be a secret that was put there by mistake.
func notAName(word string, n int) error {
	if name, _, found := strings.Cut(word, "="); found && variableName.MatchString(name) {
		return fmt.Errorf("%s is given a value; write the name alone, and set the variable where the daemon starts", name)
	}
	if name := strings.Trim(word, "${}%"); variableName.MatchString(name) {
		return fmt.Errorf("%q is not a name; write %s", word, name)
	}
	if variableName.MatchString(strings.ReplaceAll(word, "*", "_")) {
		return fmt.Errorf("%q is a pattern; name each variable", word)
	}
	return fmt.Errorf("item %d is not the name of a variable; use letters, digits and _, as in ANTHROPIC_API_KEY", n)
}
