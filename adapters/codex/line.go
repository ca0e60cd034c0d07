package codex

import (
	"bytes"
	"errors"
	"iter"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// recordStart is how Codex begins every record.
const recordStart = `{"timestamp":"`

// maxBroken bounds the work on a line of noise.
const maxBroken = 16

var errNoRecord = errors.New("not a rollout record")

// recordsOf yields the records of a line. It holds several when a writer was cut
// short, or left out its newline. What is no whole record is of kindBroken.
func recordsOf(line []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		if len(line) < 2 || !bytes.Contains(line[1:], []byte(recordStart)) {
			yield(recordOrBroken(line))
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

// leadingRecord takes the first record off a line that may hold several. An object
// that is followed by anything but another is part of a record that was cut.
func leadingRecord(line []byte) ([]byte, record) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(line), lenient)
	if decoder.SkipValue() == nil {
		piece := line[:decoder.InputOffset()]
		if rest := bytes.TrimSpace(line[len(piece):]); len(rest) == 0 || rest[0] == '{' {
			return piece, recordOrBroken(piece)
		}
	}
	if next := bytes.Index(line[1:], []byte(recordStart)); next >= 0 {
		line = line[:1+next]
	}
	return line, record{kind: kindBroken, text: line}
}

func recordOrBroken(text []byte) record {
	r, err := parseRecord(text)
	if err != nil {
		r = record{kind: kindBroken}
	}
	r.text = text
	return r
}

// header is what decides a record's kind.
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

// parseRecord reads one line. Tool calls and their output, which are most of a
// rollout's bytes, are told by their first bytes and not decoded.
func parseRecord(line []byte) (record, error) {
	h, ok := skim(line)
	if !ok {
		h = header{}
		if err := json.Unmarshal(line, &h, lenient); err != nil {
			return record{}, err
		}
	}
	r := record{kind: h.kind(), at: parseTime(h.Timestamp)}
	switch {
	case h.Type == "":
		return record{}, errNoRecord
	case r.kind == kindUnknown:
		r.name = h.Type
		return r, nil
	case r.at == 0:
		return record{}, errNoRecord
	case r.kind == kindIgnored, r.kind == kindActivity, r.kind == kindToolCall, r.kind == kindToolOutput:
		return r, nil
	}
	var whole struct {
		Payload payload `json:"payload"`
	}
	if err := json.Unmarshal(line, &whole, lenient); err != nil {
		return record{}, err
	}
	r.payload, r.turn = &whole.Payload, whole.Payload.Turn
	if r.kind == kindAgentText && r.Message == importMarker {
		r.kind = kindIgnored
	}
	return r, nil
}

// skim reads the header of a line that is laid out as Codex writes it.
func skim(line []byte) (h header, ok bool) {
	const reach = 320
	rest := line[:min(len(line), reach)]
	// next reads the string after key, if no object opens or closes before it.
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
	case "world_state", "token_usage_record", "compacted", "dynamic_tools_updated", "security_risk_score", "realtime_item",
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
		return h.eventKind()
	}
	return kindUnknown
}

func (h header) eventKind() kind {
	switch h.Payload.Type {
	case "task_started", "turn_started":
		return kindStarted
	case "task_complete", "turn_complete":
		return kindFinished
	case "turn_aborted":
		return kindAborted
	case "user_message":
		return kindUserMessage
	case "agent_message":
		return kindAgentText
	case "token_count":
		return kindRateLimits
	case "error":
		return kindFailure
	case "entered_review_mode":
		return kindReview
	case "exited_review_mode":
		return kindVerdict
	case "item_completed":
		switch h.Payload.Item.Type {
		case "UserMessage":
			return kindUserMessage
		case "AgentMessage":
			return kindAgentMessage
		case "Plan":
			return kindAgentText
		case "EnteredReviewMode":
			return kindReview
		case "ExitedReviewMode":
			return kindVerdict
		}
	}
	return kindIgnored
}
