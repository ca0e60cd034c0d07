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
	findings = slices.Clone(findings)
	hide := func(pattern, with string) {
		rule := regexp.MustCompile(pattern)
		// Each rule runs twice, since two adjacent matches may share a separator.
		apply := func(text string) string { return rule.ReplaceAllString(rule.ReplaceAllString(text, with), with) }
		for i, f := range findings {
			findings[i].Message, findings[i].Fix = apply(f.Message), bus.Text(apply(string(f.Fix)))
		}
	}
	hide(`://[^/@\s]+@`, "://")
	if id.home != "" {
		hide(regexp.QuoteMeta(id.home)+`([^\pL\pN_-]|$)`, "~$1")
	}
	// A client may name a project's folder after its whole path, with dashes for the slashes.
	hide(`([/\\])(?:[A-Za-z]-)?-[^/\\\s]+([/\\])`, "$1<project>$2")
	for _, name := range id.names {
		spellings := strings.Join(regexp.MustCompile(`[^\pL\pN]`).Split(name, -1), ".")
		hide(`(?i)([/\\](?:[^/\\\s]*[^/\\\s\pL\pN])?)`+spellings+`([^\pL\pN]|$)`, "$1<user>$2")
	}
	hide(`(?i)([/\\](?:home|users)[/\\])[^/\\\s]+`, "$1<user>")
	return findings
}
