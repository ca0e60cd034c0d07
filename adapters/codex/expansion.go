package codex

import (
	"regexp"
	"strings"
)

// Codex reads mentions in any input, however it arrives: it puts a skill's text in the
// model's request for $name, and loads a skill, an app or a plugin for a link to one.
var (
	dollarName   = regexp.MustCompile(`\$[\w:-]+`)
	expandedLink = regexp.MustCompile(`\[\$[\w:-]+\]\s*\(|\[@[\w:-]+\]\s*\(\s*(?:plugin|app|mcp|skill)://`)
)

// wordJoiner shows as nothing. After its sign, it keeps a mention from being one.
const wordJoiner = "\u2060"

// preventExpansion returns text in which Codex expands nothing. A $name is changed only
// if it is a skill's, so that a shell's variables stay as they were written. skills is
// called only if there is one; when it fails, every name is taken for a skill's.
func preventExpansion(text string, skills func() (map[string]bool, error)) string {
	text = expandedLink.ReplaceAllStringFunc(text, func(link string) string { return link[:2] + wordJoiner + link[2:] })
	if !dollarName.MatchString(text) {
		return text
	}
	known, err := skills()
	return dollarName.ReplaceAllStringFunc(text, func(word string) string {
		if name := word[1:]; err != nil || known[strings.ToLower(name)] || known[strings.ToLower(strings.TrimRight(name, ":-"))] {
			return "$" + wordJoiner + name
		}
		return word
	})
}

// skills returns the names, in lower case, of the skills that a thread in a folder has.
func (s *server) skills(cwd string) (map[string]bool, error) {
	r, err := s.call("skills/list", params{Folders: []string{cwd}, Reload: true})
	names := map[string]bool{}
	for _, entry := range r.List {
		for _, skill := range entry.Skills {
			names[strings.ToLower(skill.Name)] = true
		}
	}
	return names, err
}
