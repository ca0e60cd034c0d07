package codex

import (
	"regexp"
	"strings"
)

// Codex expands two forms in any message, however the message arrives. For $name it adds the text of the skill of
// that name to the model's request, and for a Markdown link to a skill, an app or a plugin it loads the target.
var (
	dollarName   = regexp.MustCompile(`\$[\w:-]+`)
	expandedLink = regexp.MustCompile(`\[\$[\w:-]+\]\s*\(|\[@[\w:-]+\]\s*\(\s*(?:plugin|app|mcp|skill)://`)
)

// wordJoiner is an invisible character. After a $ or an @, it stops Codex from expanding the name that follows.
const wordJoiner = "\u2060"

// preventExpansion returns text in which Codex expands nothing. A $name is changed only if a skill has that name,
// so shell variables stay as written. skills is called only if the text has a $name; if it fails, every $name is changed.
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

// skills returns the lower-case names of the skills that are available to a thread that works in cwd.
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
