package doctor

import (
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// identity is the home folder and the names that would identify a user in a bug report.
type identity struct {
	home  string
	names []string
}

func thisUser() identity {
	var id identity
	if home, err := os.UserHomeDir(); err == nil && home != filepath.Dir(home) {
		id = identity{filepath.Clean(home), []string{filepath.Base(home)}}
	}
	if u, err := user.Current(); err == nil {
		id.names = append(id.names, filepath.Base(u.Username)) // Windows puts the domain first.
	}
	return id
}

// hiddenIn returns findings without the user's home and name, anyone's home
// folder, a project's folder, or the credentials of a URL.
func (id identity) hiddenIn(findings []finding) []finding {
	type rule struct {
		pattern *regexp.Regexp
		with    string
	}
	var rules []rule
	add := func(pattern, with string) { rules = append(rules, rule{regexp.MustCompile(pattern), with}) }
	add(`://[^/@\s]+@`, "://")
	if id.home != "" {
		add(regexp.QuoteMeta(id.home)+`([^\pL\pN_-]|$)`, "~$1")
	}
	// A client may name a project's folder after its whole path, with dashes for the slashes.
	add(`([/\\])(?:[A-Za-z]-)?-[^/\\\s]+([/\\])`, "$1<project>$2")
	for _, name := range id.names {
		spellings := strings.Join(regexp.MustCompile(`[^\pL\pN]`).Split(name, -1), ".")
		add(`(?i)([/\\](?:[^/\\\s]*[^/\\\s\pL\pN])?)`+spellings+`([^\pL\pN]|$)`, "$1<user>$2")
	}
	add(`(?i)([/\\](?:home|users)[/\\])[^/\\\s]+`, "$1<user>")

	hide := func(text string) string {
		for _, r := range rules {
			// Each rule runs twice, since two adjacent matches may share a separator.
			text = r.pattern.ReplaceAllString(r.pattern.ReplaceAllString(text, r.with), r.with)
		}
		return text
	}
	findings = slices.Clone(findings)
	for i, f := range findings {
		findings[i].Message, findings[i].Fix = hide(f.Message), bus.Text(hide(string(f.Fix)))
	}
	return findings
}
