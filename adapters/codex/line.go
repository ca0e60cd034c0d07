package codex

import (
	"bytes"
	"cmp"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// recordStart is the text with which Codex begins every record.
const recordStart = `{"timestamp":"`

// maxBroken is how many broken records are read from one line before the rest of the line is skipped.
const maxBroken = 16

// recordsOf yields the records of a line. A line holds several if a process was killed while it wrote, or left out a
// newline. Text that is not a whole record is yielded as a record of kindBroken.
func recordsOf(line []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		if len(line) < 2 || !bytes.Contains(line[1:], []byte(recordStart)) {
			yield(parseRecord(line))
			return
		}
		for broken := 0; len(line) > 0 && broken < maxBroken; {
			piece, r := leadingRecord(line)
			if r.kind == kindBroken {
				broken++
			}
			if !yield(r) {
				return
			}
			line = bytes.TrimSpace(line[len(piece):])
		}
	}
}

// leadingRecord returns the first record of a line that may hold several, and its text. A JSON object counts as
// whole only if the line ends or another object follows; otherwise it is a part of a record that was cut short.
func leadingRecord(line []byte) ([]byte, record) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(line), lenient)
	if decoder.SkipValue() == nil {
		piece := line[:decoder.InputOffset()]
		if rest := bytes.TrimSpace(line[len(piece):]); len(rest) == 0 || rest[0] == '{' {
			return piece, parseRecord(piece)
		}
	}
	if next := bytes.Index(line[1:], []byte(recordStart)); next >= 0 {
		line = line[:1+next]
	}
	return line, record{kind: kindBroken, text: line}
}

// header holds the fields that decide a record's kind.
type header struct {
	Timestamp string `json:"timestamp"`
	Type      string `json:"type"`
	Payload   struct {
		Type string `json:"type"`
		Item struct {
			Type string `json:"type"`
		} `json:"item"`
	} `json:"payload"`
}

// parseRecord reads one record, or returns one of kindBroken. Tool calls and their output make up most of a
// rollout's bytes, so they are recognised by their first bytes and are not decoded.
func parseRecord(text []byte) record {
	broken := record{kind: kindBroken, text: text}
	h, ok := skim(text)
	if !ok {
		h = header{}
		if json.Unmarshal(text, &h, lenient) != nil {
			return broken
		}
	}
	r := record{kind: h.kind(), at: parseTime(h.Timestamp), text: text}
	switch {
	case h.Type == "":
		return broken
	case r.kind == kindUnknown:
		r.name = h.Type
		return r
	case r.at == 0:
		return broken
	case r.kind == kindIgnored, r.kind == kindResponse, r.kind == kindActivity, r.kind == kindToolCall, r.kind == kindToolOutput:
		return r
	}
	var whole struct {
		Payload payload `json:"payload"`
	}
	if json.Unmarshal(text, &whole, lenient) != nil {
		return broken
	}
	r.payload, r.turn = &whole.Payload, whole.Payload.Turn
	if r.kind == kindAgentText && r.Message == importMarker {
		r.kind = kindIgnored
	}
	return r
}

// skim reads a record's header from its first bytes, without a JSON parser. ok is false unless the keys are in Codex's usual order.
func skim(line []byte) (h header, ok bool) {
	const reach = 320
	rest := line[:min(len(line), reach)]
	// next reads the string value after key. It fails if an object opens or closes before the key, or the value has an escape.
	next := func(key string, into *string) bool {
		before, after, found := bytes.Cut(rest, []byte(key))
		value, after, closed := bytes.Cut(after, []byte(`"`))
		*into, rest = string(value), after
		return found && closed && !bytes.ContainsAny(before, "{}") && bytes.IndexByte(value, '\\') < 0
	}
	if !bytes.HasSuffix(line, []byte("}")) || !next(recordStart, &h.Timestamp) || !next(`,"type":"`, &h.Type) {
		return h, false
	}
	if h.Type != "event_msg" && h.Type != "response_item" {
		return h, true
	}
	if !next(`,"payload":{"type":"`, &h.Payload.Type) {
		return h, false
	}
	return h, h.Payload.Type != "item_completed" || next(`,"item":{"type":"`, &h.Payload.Item.Type)
}

func (h header) kind() kind {
	switch h.Type {
	case "session_meta":
		return kindMeta
	case "turn_context":
		return kindContext
	case "token_usage_record":
		return kindResponse
	case "world_state", "compacted", "dynamic_tools_updated", "security_risk_score", "realtime_item",
		"inter_agent_communication", "inter_agent_communication_metadata":
		return kindIgnored
	case "response_item":
		if strings.HasSuffix(h.Payload.Type, "_call") {
			return kindToolCall
		}
		if strings.HasSuffix(h.Payload.Type, "_output") {
			return kindToolOutput
		}
		return kindActivity
	case "event_msg":
		if h.Payload.Type == "item_completed" {
			return cmp.Or(itemKinds[h.Payload.Item.Type], kindIgnored)
		}
		return cmp.Or(eventKinds[h.Payload.Type], kindIgnored)
	}
	return kindUnknown
}

// eventKinds gives the kind of an event_msg record by the type of its payload.
var eventKinds = map[string]kind{
	"task_started":        kindStarted,
	"turn_started":        kindStarted,
	"task_complete":       kindFinished,
	"turn_complete":       kindFinished,
	"turn_aborted":        kindAborted,
	"user_message":        kindUserMessage,
	"agent_message":       kindAgentText,
	"token_count":         kindRateLimits,
	"error":               kindFailure,
	"entered_review_mode": kindReview,
	"exited_review_mode":  kindVerdict,
}

// itemKinds gives the kind of an item_completed event by the type of its item.
var itemKinds = map[string]kind{
	"UserMessage":       kindUserMessage,
	"AgentMessage":      kindAgentMessage,
	"Plan":              kindAgentText,
	"EnteredReviewMode": kindReview,
	"ExitedReviewMode":  kindVerdict,
}
