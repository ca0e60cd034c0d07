package runs

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// controls matches a terminal's control sequences, and each control character but a line end or a tab.
const controls = `\x1b[\]PX^_][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\x{202a}-\x{202e}\x{2066}-\x{2069}]`

// output keeps the end of what a run prints, in memory. It is safe for concurrent use.
type output struct {
	secrets  adapters.Environment
	controls *regexp.Regexp
	// keep leaves room for the longest secret before the bytes that are wanted.
	keep int

	mu   sync.Mutex
	last []byte
}

// wanted allows for output that is mostly colours.
const wanted = 4 * events.MaxOutput

func newOutput(secrets adapters.Environment) *output {
	return &output{secrets: secrets, controls: regexp.MustCompile(controls), keep: 2*wanted + len(strings.Join(secrets, ""))}
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.last = append(o.last, data...); len(o.last) > 4*o.keep {
		o.last = append(o.last[:0], o.last[len(o.last)-o.keep:]...)
	}
	return len(data), nil
}

// clean conceals twice, since a secret may have a control character in it, or be split by one.
func (o *output) clean(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToValidUTF8(o.secrets.Conceal(text), "\uFFFD"))
	return o.secrets.Conceal(o.controls.ReplaceAllString(text, ""))
}

// String returns the last events.MaxOutput bytes of the cleaned text.
func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	// A cut may go through a secret or a sequence. What two different cuts end in alike has no part of one.
	long, short := o.clean(string(o.last[max(len(o.last)-o.keep, 0):])), o.clean(string(o.last[max(len(o.last)-wanted, 0):]))
	alike := 0
	for alike < min(len(long), len(short), events.MaxOutput) && long[len(long)-1-alike] == short[len(short)-1-alike] {
		alike++
	}
	text := long[len(long)-alike:]
	for text != "" && !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return text
}
