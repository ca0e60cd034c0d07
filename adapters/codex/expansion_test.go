package codex

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyWhatCodexWouldExpandIsChanged(t *testing.T) {
	installed := func() (map[string]bool, error) { return map[string]bool{"deploy": true, "team:review": true}, nil }
	// ^ stands for the word joiner.
	for _, want := range []string{
		"run $^deploy, then $^team:review: twice", "[$^any](/skills/deploy/SKILL.md) [@^tools](plugin://tools)",
		"echo $HOME $deployment ${deploy} $5 [@ann](https://example.com/ann)",
	} {
		if got := preventExpansion(strings.ReplaceAll(want, "^", ""), installed); got != strings.ReplaceAll(want, "^", wordJoiner) {
			t.Errorf("got %+q, want %q", got, want)
		}
	}
	unknown := func() (map[string]bool, error) { return nil, errors.New("no answer") }
	if got := preventExpansion("$deploy", unknown); got != "$"+wordJoiner+"deploy" {
		t.Errorf("with no list of skills: %+q", got)
	}
}
