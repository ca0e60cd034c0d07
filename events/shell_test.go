package events_test

import (
	"testing"

	"github.com/ccbus/ccbus/events"
)

func TestAShellWordIsQuotedUnlessItIsPlain(t *testing.T) {
	for text, want := range map[string]string{
		"/usr/bin/ccbus": "/usr/bin/ccbus", "C:/a_b+c@1-2.0": "C:/a_b+c@1-2.0",
		"": "''", "a b": "'a b'", "a$(b)c": "'a$(b)c'", "it's": `'it'\''s'`, "~": "'~'", "a=b": "'a=b'", "a\nb": "'a\nb'", "日本": "'日本'",
	} {
		if got := events.ShellWord(text); got != want {
			t.Errorf("%q became %s, want %s", text, got, want)
		}
	}
}
