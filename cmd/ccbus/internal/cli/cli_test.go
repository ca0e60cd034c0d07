package cli

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
)

func TestJSONIsInertAndUnchanged(t *testing.T) {
	const text = "é\x1b\x7f\u009b\u202e<b>"
	line, err := JSONLine(text)
	var back string
	if err := errors.Join(err, json.Unmarshal(line, &back)); err != nil || back != text {
		t.Fatalf("%q, %v", back, err)
	}
	if want := `"é\u001b\u007f\u009b\u202e<b>"` + "\n"; string(line) != want {
		t.Errorf("got %s, want %s", line, want)
	}
}

// endless counts what is read of a stream that never ends.
type endless struct {
	pattern string
	read    int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.pattern[(e.read+i)%len(e.pattern)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestStdinIsReadOnlyToTheLimit(t *testing.T) {
	for _, pattern := range []string{"x", "x\r\n", "日本", "\uFEFF"} {
		stream := &endless{pattern: pattern}
		if _, err := readBody(stream); err == nil || !strings.Contains(err.Error(), "too large") || stream.read > bus.MaxBody+8<<10 {
			t.Errorf("%q: %v after %d bytes", pattern, err, stream.read)
		}
	}
}

func TestOlder(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"1.9.0", "v1.10.0"}: true, {"v1.10.0", "1.9.0"}: false, {"v1.0.0", "1.0.0"}: false, {"v1.0.0-rc.1", "v1.0.0"}: true,
		{"v0.0.0-20260101000000-aaaaaaaaaaaa", "v0.0.0-20260102000000-000000000000+dirty"}: true,
		{"(devel)", "v1.0.0"}: false, {"v1.0.0", "(devel)"}: false, {"", "v1.0.0"}: false,
	} {
		if older(pair[0], pair[1]) != want {
			t.Errorf("older%q is not %t", pair, want)
		}
	}
}

func TestABodyLosesItsByteOrderMarkAndNothingElse(t *testing.T) {
	if got, err := readBody(strings.NewReader("\uFEFFone\r\n\uFEFFtwo")); err != nil || got != "one\n\uFEFFtwo" {
		t.Errorf("%q, %v", got, err)
	}
	for _, text := range []string{"\uFEFFcaf\xe9", "caf\xe9"} {
		if _, err := readBody(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), "not valid UTF-8") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
