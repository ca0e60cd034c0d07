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
	// maxBroken is how many broken records are split off one line. The rest of the line then counts as a single record.
	maxBroken = 64
)

var (
	// embeddedRecord matches the start of a record in the middle of a line. Inside a JSON string, its quotes would be escaped.
	embeddedRecord = regexp.MustCompile(`\{"type":"[\w.]+","data":`)
	// harmlessRecord matches the start of a record that neither begins nor ends a turn.
	harmlessRecord = regexp.MustCompile(`^\{"type":"(?:(?:tool|hook|permission|skill)\.\w+|system\.message|assistant\.reasoning|session\.usage_\w+)"`)
)

// fragment is a part of a line: a whole record, or the remains of records that were cut short.
type fragment struct {
	record
	whole bool
	text  []byte
}

// mayHaveMattered reports whether a broken fragment may hold a record that begins or ends a turn. It can hold the
// first bytes of several records, so every brace is tried as the start of one.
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

// fragments yields the records of a line. A line holds several if a process was killed while it wrote, or left out a
// newline. wantsResults is called before each record, and gives the allResults of parseRecord.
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

// noResults is the wantsResults of a reader that needs no tool results.
func noResults() bool { return false }

// firstOf returns the JSON value that a line begins with, if another object follows it. Otherwise it returns the text up to
// the next record. A value followed by anything else was nested in a cut record, and the model may have written it.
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

// envelopeEnd matches the keys with which the client ends a record.
var envelopeEnd = regexp.MustCompile(`^,"id":"([^"\\]*)","timestamp":"([^"\\]*)"(?:,"parentId":(?:null|"([^"\\]*)"))?\}$`)

// skim reads a record's type, id, time and parent without a JSON parser. It returns false unless the line holds a
// single record with its keys in the client's usual order.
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
