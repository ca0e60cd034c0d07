package copilot

import (
	"bytes"
	"iter"
	"regexp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/events"
)

const (
	recordStart = `{"type":"`
	dataKey     = `","data":`
	// maxBroken bounds the work on a line of noise.
	maxBroken = 64
)

var (
	// embeddedRecord finds a record in the middle of a line. In a text its quotes would be escaped.
	embeddedRecord = regexp.MustCompile(`\{"type":"[\w.]+","data":`)
	// harmlessRecord matches the start of a record that neither begins nor ends a turn.
	harmlessRecord = regexp.MustCompile(`^\{"type":"(?:(?:tool|hook|permission|skill)\.\w+|system\.message|assistant\.reasoning|session\.usage_\w+)"`)
)

// fragment is a part of a line: a record, or if not whole what is left of one.
type fragment struct {
	record
	whole bool
	text  []byte
}

// mayHaveMattered reports whether a piece that is not whole may hold a record that a turn depends on.
// It can hold several that were cut early, so each brace may begin one.
func (p *fragment) mayHaveMattered() bool {
	for end := len(p.text); ; {
		start := bytes.LastIndexByte(p.text[:end], '{')
		if start < 0 {
			return false
		}
		text := p.text[start:end]
		if begins := bytes.HasPrefix(text, []byte(recordStart)) || bytes.HasPrefix([]byte(recordStart), text); begins && !harmlessRecord.Match(text) {
			return true
		}
		end = start
	}
}

// fragments yields the records of a line. It holds several when a writer left out a
// newline, or was cut short. wantsResults is asked before each; see parseRecord.
func fragments(line []byte, wantsResults func() bool) iter.Seq[*fragment] {
	return func(yield func(*fragment) bool) {
		for broken := 0; len(line) > 0; {
			p := fragment{text: line}
			if p.record, p.whole = parseRecord(line, wantsResults()); !p.whole && broken < maxBroken {
				if p.text, p.whole = firstOf(line); p.whole {
					p.record, p.whole = parseRecord(p.text, wantsResults())
				}
			}
			if !p.whole {
				broken++
			}
			if !yield(&p) {
				return
			}
			line = bytes.TrimSpace(line[len(p.text):])
		}
	}
}

// noResults is wantsResults for a reader that follows no wait and no task.
func noResults() bool { return false }

// firstOf returns the value that a line begins with, if a record follows it. Else it
// returns the text up to where one may begin. A value that is followed by anything
// else was nested in a record that is cut, and its words may be the model's.
func firstOf(line []byte) (text []byte, whole bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(line), lenient)
	if decoder.SkipValue() == nil {
		if end := int(decoder.InputOffset()); bytes.HasPrefix(bytes.TrimSpace(line[end:]), []byte("{")) {
			return line[:end], true
		}
	}
	if next := embeddedRecord.FindIndex(line[1:]); next != nil {
		return line[:1+next[0]], false
	}
	return line, false
}

// envelopeEnd is how the client ends a line.
var envelopeEnd = regexp.MustCompile(`^,"id":"([^"\\]*)","timestamp":"([^"\\]*)"(?:,"parentId":(?:null|"([^"\\]*)"))?\}$`)

// skim reads the envelope of a line that holds one record, as the client lays it out:
// the type first, and the rest after the data.
func skim(line []byte) (record, bool) {
	const envelopeTail = 256
	rest, ok := bytes.CutPrefix(line, []byte(recordStart))
	name, data, _ := bytes.Cut(rest, []byte(dataKey))
	end := line[max(0, len(line)-envelopeTail):]
	i := bytes.LastIndex(end, []byte(`,"id":"`))
	if !ok || i < 0 || len(name) == 0 || bytes.ContainsAny(name, `\"`) || bytes.Contains(data, []byte(dataKey)) {
		return record{}, false
	}
	m := envelopeEnd.FindSubmatch(end[i:])
	if m == nil {
		return record{}, false
	}
	at, err := time.Parse(time.RFC3339, string(m[2]))
	return record{Type: recordType(name), ID: string(m[1]), Parent: string(m[3]), at: events.At(at)}, err == nil
}
