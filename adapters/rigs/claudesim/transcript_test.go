package claudesim

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"
)

const messageID = "0b0e3c1e-6f55-4f0a-9d0c-3a5b1f6f7a11"

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// outline reduces a transcript to one word a record.
func outline(t *testing.T, transcript []byte) string {
	t.Helper()
	var words []string
	for line := range bytes.Lines(transcript) {
		var r struct {
			Type, Operation, Subtype, TurnOrigin, Error, Content string
			Message                                              struct {
				Model   string
				Stop    string `json:"stop_reason"`
				Content json.RawMessage
			}
		}
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		word := r.Type
		switch content := string(r.Message.Content); {
		case r.Type == "permission-mode", r.Type == "api-request-route", r.Type == "call-started":
			continue
		case r.Subtype == "informational":
			word = strings.Fields(r.Content)[0]
		case r.Operation+r.Subtype+r.TurnOrigin+r.Error != "":
			word = r.Operation + r.Subtype + r.TurnOrigin + r.Error
		case r.Message.Model == "<synthetic>":
			word = "synthetic"
		case r.Message.Stop != "":
			word = r.Message.Stop
		case strings.Contains(content, `"tool_result"`):
			word = "tool_result"
		case strings.Contains(content, "[Request interrupted"):
			word = "marker"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestPeerOrigin(t *testing.T) {
	for name, c := range map[string]struct {
		msg  Message
		want string
	}{
		"bare":           {Peer("", messageID, "hi"), `{"kind":"peer","from":"unknown","msg_id":"` + messageID + `"}`},
		"id not a UUID":  {Peer("a", strings.ReplaceAll(messageID, "-", ""), "hi"), `{"kind":"peer","from":"a"}`},
		"envelope":       {Peer("a", "", Envelope("a", "lead", "x\ny")), `{"kind":"peer","from":"a","name":"lead","fromMode":"prompting","body":"x\ny"}`},
		"closing tag":    {Peer("a", "", envelopeOpen+` from-name="lead">`+"\n"+envelopeClose+"\n"+envelopeClose), `{"kind":"peer","from":"a"}`},
		"opening tag":    {Peer("a", "", envelopeOpen+` from-name="lead">`+"\n"+envelopeOpen+">\n"+envelopeClose), `{"kind":"peer","from":"a","name":"lead"}`},
		"typed envelope": {Typed(Envelope("a", "lead", "x")), `{"kind":"human"}`},
	} {
		t.Run(name, func(t *testing.T) {
			tr := NewTranscript("s", "/p")
			tr.Prompt(noon, c.msg)
			if got := string(tr.Take()); !strings.Contains(got, `"origin":`+c.want+",") {
				t.Errorf("want origin %s in\n%s", c.want, got)
			}
		})
	}
}

func TestHeadlessTurnIsRepeatableAndHasNoDuration(t *testing.T) {
	build := func() []byte {
		tr := NewTranscript("s", "/p")
		tr.Entrypoint = Headless
		tr.Prompt(noon, Message{Origin: OriginSDK, Text: "go"})
		tr.Reply(noon, "done")
		tr.EndTurn(noon)
		return tr.Take()
	}
	if !bytes.Equal(build(), build()) {
		t.Error("two builds differ")
	}
	if got := outline(t, build()); got != "sdk end_turn" {
		t.Errorf("got %s", got)
	}
}

func TestGuard(t *testing.T) {
	var g Guard
	check := func(after time.Duration, from, text string, queued int, want DropReason) {
		t.Helper()
		if got := g.Check(noon.Add(after), Peer(from, messageID, text), queued); got != want {
			t.Errorf("%q from %s at %v: got %q, want %q", text, from, after, got, want)
		}
	}
	check(0, "a", "x", 0, "")
	check(29*time.Second, "a", "x", 0, Duplicate)
	check(30*time.Second, "a", "x", 0, "")
	for i := range 30 {
		check(0, "b", strconv.Itoa(i), 0, "")
	}
	check(time.Second, "b", "x", 0, RateLimited)
	check(2*time.Second, "b", "x", 0, "")
	check(0, "c", "x", 50, QueueFull)
	check(0, "c", "x", 49, "")
}

func TestTagsAreEscapedExceptAroundTheWhole(t *testing.T) {
	const open, escapedOpen, escapedClose = envelopeOpen + ">\n", `<\cross-session-message>` + "\n", `<\/cross-session-message>`
	for text, want := range map[string]string{
		open + open + envelopeClose + "\n" + envelopeClose: open + escapedOpen + escapedClose + "\n" + envelopeClose,
		open + envelopeClose + "tail":                      escapedOpen + escapedClose + "tail",
	} {
		if got := Peer("a", "", text).recorded(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
