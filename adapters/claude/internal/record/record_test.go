package record

import (
	"bytes"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
)

func sampleLines() (lines [][]byte) {
	at := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	t := claudesim.NewTranscript("s", `/p "q"\`)
	t.Enqueue(at, claudesim.Peer("uds:/a.sock", "", "héllo \\\" \u2028"))
	t.Prompt(at, claudesim.Typed("hello"))
	t.BackgroundBash(at, "make")
	t.Absorb(at, claudesim.Typed("more"))
	t.UsageLimit(at, at.Add(time.Hour))
	t.EndTurn(at)
	for line := range bytes.Lines(t.Take()) {
		lines = append(lines, bytes.TrimSpace(line))
	}
	return lines
}

func TestALineThatIsCutIsNoRecordButWhatFollowsItIs(t *testing.T) {
	var r Record
	lines := sampleLines()
	whole := lines[len(lines)-1]
	for _, line := range lines {
		for n := 1; n < len(line); n++ {
			if r.Parse(line[:n]) {
				t.Fatalf("%s passed for a record", line[:n])
			}
		}
		half := line[:len(line)/2]
		for want, parts := range map[string][][]byte{
			"cut whole": {half, whole}, "whole whole": {line, whole}, "whole cut whole": {line, half, whole}, "cut whole cut": {half, whole, half},
		} {
			var got []string
			glued, start := bytes.Join(parts, nil), 0
			for at, ok := range r.All(glued) {
				if part := parts[len(got)]; at != start || ok && bytes.Equal(part, whole) && !r.Subtype.Is("turn_duration") {
					t.Errorf("a record is found at %d of %s, want %d", at, glued, start)
				}
				start += len(parts[len(got)])
				got = append(got, map[bool]string{true: "whole", false: "cut"}[ok])
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s reads as %q, want %q", glued, got, want)
			}
		}
	}
}

// FuzzParse compares the scanner with the standard parser. The scanner does not check the bytes inside strings, so it
// may accept more. Where both accept a line, they must agree.
func FuzzParse(f *testing.F) {
	for _, line := range sampleLines() {
		f.Add(line)
	}
	f.Add([]byte(` { "t\u0079pe" : "a\\" , "x" : [ -0.5e+3 , null , {} ] , "message" : { "content" : [ 1 , {"type":"text","text":"\ud83d"} ] } } `))
	f.Add([]byte(`{"content":"say \"one\", then \"two\", then \\\"three\\\", in C:\\","type":"a type"}`))
	lax := []json.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
	f.Fuzz(func(t *testing.T, line []byte) {
		var r Record
		accepted := len(line) > 0 && r.parse(line) == len(line)
		if prose := r.Message.Prose() + r.Content.Prose() + r.Origin.Get("from").Text(); !utf8.ValidString(prose) {
			t.Fatalf("%q is not UTF-8", prose)
		}
		var fields map[string]jsontext.Value
		if json.Unmarshal(line, &fields, lax...) != nil || fields == nil {
			if accepted && !bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' || r == '\\' }) {
				t.Fatal("only the scanner accepts it")
			}
			return
		}
		if !accepted {
			t.Fatal("only the standard parser accepts it")
		}
		for key, want := range fields {
			if got := r.Get(key); utf8.Valid(line) && !strings.ContainsRune(key, utf8.RuneError) && !bytes.Equal(got, want) {
				t.Fatalf("Get gives %s for %s, want %s", got, key, want)
			}
			field := r.field([]byte(key))
			if field == nil || field == &r.Title {
				continue
			}
			var text string
			if !bytes.Equal(*field, want) {
				t.Fatalf("%s is %s, want %s", key, *field, want)
			} else if json.Unmarshal(want, &text) == nil && field.Text() != text {
				t.Fatalf("%s reads %q, want %q", key, field.Text(), text)
			}
		}
		var message struct {
			Content []struct {
				Type string `json:"type"`
				Text string `json:"text"`
			} `json:"content"`
		}
		if json.Unmarshal(fields["message"], &message) == nil {
			var texts []string
			for _, b := range message.Content {
				if b.Type == "text" {
					texts = append(texts, b.Text)
				}
			}
			if want := strings.Join(texts, "\n"); r.Message.Prose() != want {
				t.Fatalf("the message reads %q, want %q", r.Message.Prose(), want)
			}
		}
	})
}
