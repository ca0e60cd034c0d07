package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// variables is a list of variables' names. No name holds a space, a comma, a colon
// or a semicolon, so any of these parts two.
func variables(place func(*Config) *[]string) field {
	return field{list: true, takes: "a name or a list of names, with no values", store: func(c *Config, in input) ([]string, error) {
		var names []string
		words := strings.FieldsFunc(strings.Join(in.items, ","), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",:;", r) })
		for i, word := range words {
			if !variableName.MatchString(word) {
				return nil, notAName(word, i+1)
			}
			if !slices.Contains(names, word) {
				names = append(names, word)
			}
		}
		*place(c) = names
		return names, nil
	}}
}

// notAName explains the nth word of a list. It quotes only what is a name, since
// the rest may be a key that was put there by mistake.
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
