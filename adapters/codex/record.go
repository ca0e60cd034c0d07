package codex

import (
	"bytes"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/events"
)

// kind is what a rollout's record means to ccbus.
type kind uint8

const (
	kindUnknown    kind = iota // a type with no rule
	kindIgnored                // bookkeeping
	kindActivity               // the conversation grew
	kindToolCall               // the model called a tool
	kindToolOutput             // a tool answered
	kindMeta                   // the first record of a file
	kindContext                // the settings of a turn
	kindStarted                // a task opens
	kindPrompt                 // an input enters the conversation
	kindSpoke                  // the model said something
	kindSaid                   // the same, where the task's end may not repeat the text
	kindAllowances             // how much of each usage window is spent
	kindFailure                // an error, in versions that report it apart from the task's end
	kindFinished               // a task ends, well or not
	kindAborted                // a task is stopped
)

// record is one line of a rollout. Only kinds that need their payload have one.
type record struct {
	kind kind
	at   events.Time
	// name is the type of a record of kindUnknown.
	name string
	*payload
}

// payload is the union of the fields that ccbus reads.
type payload struct {
	ID          events.SessionID `json:"id"`
	Root        events.SessionID `json:"session_id"`
	Parent      events.SessionID `json:"parent_thread_id"`
	ForkedFrom  string           `json:"forked_from_id"`
	HistoryBase *struct{}        `json:"history_base"`
	Created     string           `json:"timestamp"`
	Originator  string           `json:"originator"`
	Version     string           `json:"cli_version"`
	Source      jsontext.Value   `json:"source"`
	Git         struct {
		Branch string `json:"branch"`
	} `json:"git"`

	Cwd    string `json:"cwd"`
	Model  string `json:"model"`
	Effort string `json:"effort"`

	Thread      events.SessionID `json:"thread_id"`
	Turn        string           `json:"turn_id"`
	Attribution struct {
		Trigger trigger `json:"turn_trigger"`
		Parent  string  `json:"parent_turn_id"`
	} `json:"turn_attribution"`

	Item     item   `json:"item"`
	Message  string `json:"message"`
	ClientID string `json:"client_id"`

	Allowances allowances     `json:"rate_limits"`
	Reply      string         `json:"last_agent_message"`
	Error      jsontext.Value `json:"error"`
	ErrorInfo  jsontext.Value `json:"codex_error_info"`
	Reason     string         `json:"reason"`
}

// item is an input or a plan, in a rollout or in the stored queue.
type item struct {
	ID       events.MessageID `json:"id"`
	ClientID string           `json:"client_id"`
	Text     string           `json:"text"`
	Content  []content        `json:"content"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// text names the parts that are not text, such as an image, only if there is nothing else.
func (it item) text() string {
	var texts, others []string
	for _, part := range it.Content {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		} else {
			others = append(others, "["+part.Type+"]")
		}
	}
	if len(texts) == 0 {
		return it.Text + strings.Join(others, " ")
	}
	return strings.Join(texts, "\n")
}

// message gives an input or a reply in one form, whichever history mode wrote it.
func (p *payload) message() item {
	if p.Message != "" {
		return item{ClientID: p.ClientID, Text: p.Message}
	}
	return p.Item
}

// delegated reports whether a session_meta is that of a subagent.
func (p *payload) delegated() bool {
	return p.Parent != "" || p.Source.Kind() == '{' && bytes.Contains(p.Source, []byte(`"subagent"`))
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var errNoRecord = errors.New("not a rollout record")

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
	case r.kind == kindIgnored, r.kind == kindActivity, r.kind == kindToolCall, r.kind == kindToolOutput, r.kind == kindSpoke:
		return r, nil
	}
	var whole struct {
		Payload payload `json:"payload"`
	}
	if err := json.Unmarshal(line, &whole, lenient); err != nil {
		return record{}, err
	}
	r.payload = &whole.Payload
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
	if !bytes.HasSuffix(line, []byte("}")) || !next(`{"timestamp":"`, &h.Timestamp) || !next(`,"type":"`, &h.Type) {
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
	case "world_state", "token_usage_record", "compacted":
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
		return kindPrompt
	case "agent_message":
		return kindSaid
	case "token_count":
		return kindAllowances
	case "error":
		return kindFailure
	case "item_completed":
		switch h.Payload.Item.Type {
		case "UserMessage":
			return kindPrompt
		case "AgentMessage":
			return kindSpoke
		case "Plan":
			return kindSaid
		}
	}
	return kindIgnored
}

func parseTime(text string) events.Time {
	at, _ := time.Parse(time.RFC3339Nano, text)
	return events.At(at)
}

// describeCall says what the tool call on a line would do, for a person who is asked about it.
func describeCall(line []byte) string {
	var call struct {
		Payload struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"payload"`
	}
	var arguments struct {
		Command string `json:"cmd"`
	}
	_ = json.Unmarshal(line, &call, lenient) // What cannot be read is left out.
	_ = json.Unmarshal([]byte(call.Payload.Arguments), &arguments, lenient)
	return events.Preview(call.Payload.Name + " " + arguments.Command)
}
