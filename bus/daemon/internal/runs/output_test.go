package runs

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

func kept(secrets adapters.Environment, text string) string {
	o := newOutput(secrets)
	_, _ = o.Write([]byte(text))
	return o.String()
}

func TestOutputIsPlainTextWithNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\ttab\r\n":                   "red\ttab\n",
		"\x1b]0;title\x07a\x1b]8;;http://x\x1b\\b\x1b(Bc": "abc",
		"10%\r20%\x00\x08\u009b\u202e\xff":                "10%\n20%\uFFFD",
		"s3cret\x1b[0m-key":                               "$KEY",
		"one\r\ntwo\x01three":                             "$PEM",
	} {
		if got := kept(adapters.Environment{"KEY=s3cret-key", "PEM=one\r\ntwo\x01three"}, text); got != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestACutLeavesNoPartOfASecretOrACharacter(t *testing.T) {
	secret := strings.Repeat("z", 4000) + "!"
	if got := kept(adapters.Environment{"KEY=" + secret}, strings.Repeat(secret, 200)+"end"); strings.Contains(got, "!") || !strings.HasSuffix(got, "$KEYend") {
		t.Errorf("%.100q", got)
	}
	if got := kept(adapters.Environment{}, strings.Repeat("€", 10_000)); !utf8.ValidString(got) || len(got) != events.MaxOutput-1 {
		t.Errorf("%d bytes: %.20q", len(got), got)
	}
}

func TestOutputTakesBoundedMemory(t *testing.T) {
	o := newOutput(adapters.Environment{})
	for range 1000 {
		_, _ = o.Write(make([]byte, 32<<10))
	}
	if cap(o.last) > 1<<20 {
		t.Errorf("it holds %d bytes", cap(o.last))
	}
}
