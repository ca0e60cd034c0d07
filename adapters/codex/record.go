package codex

import (
	"bytes"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// kind is what a rollout's record means to ccbus.
type kind uint8

const (
	kindUnknown      kind = iota // a type that ccbus does not know
	kindBroken                   // text that is not a whole record
	kindIgnored                  // bookkeeping
	kindActivity                 // any other part of the conversation
	kindToolCall                 // the model called a tool
	kindToolOutput               // a tool answered
	kindMeta                     // the first record of a file
	kindContext                  // the settings of a turn
	kindStarted                  // a task opens
	kindUserMessage              // a message enters the conversation
	kindAgentMessage             // the model said something, and the text is not needed
	kindAgentText                // the model said something that the task's end record may not repeat
	kindReview                   // a review opens
	kindVerdict                  // a review ends, with or without a result
	kindResponse                 // the model has finished a response
	kindRateLimits               // the tokens so far, and how much of each usage window is spent
	kindFailure                  // an error, in versions that report it apart from the task's end
	kindFinished                 // a task ends, with or without an error
	kindAborted                  // a task is stopped
)

// record is one record of a rollout. payload is nil for the kinds whose fields are not needed.
type record struct {
	kind kind
	at   events.Time
	// name is the type of a record of kindUnknown.
	name string
	// turn is the id of the record's task, or is empty if the record gives none.
	turn string
	// text is the record as it was written. It is valid only until the next line is read.
	text []byte
	// file and offset locate the record's line, once the tracker applies it.
	file   string
	offset int64
	*payload
}

// importMarker is the text that Codex adds, as if the model had said it, to a conversation that it imports from another client.
const importMarker = "<EXTERNAL SESSION IMPORTED>"

// metadataTurn returns the task id in a response_item's metadata, or "".
func (r record) metadataTurn() string {
	_, rest, _ := bytes.Cut(r.text, []byte(`"internal_chat_message_metadata_passthrough":{"turn_id":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(id)
}

// statesGoal reports whether a response_item is the one with which Codex starts a turn to pursue a goal.
func (r record) statesGoal() bool {
	return bytes.Contains(r.text, []byte(`"text":"<goal_context>`)) || bytes.Contains(r.text, []byte(`"text":"<codex_internal_context`))
}

// payload is the union of the fields that ccbus reads.
type payload struct {
	ID          events.SessionID `json:"id"`
	Root        events.SessionID `json:"session_id"`
	Parent      events.SessionID `json:"parent_thread_id"`
	ForkedFrom  string           `json:"forked_from_id"`
	HistoryBase *struct {
		Thread events.SessionID `json:"thread_id"`
	} `json:"history_base"`
	Created    string         `json:"timestamp"`
	Originator string         `json:"originator"`
	Version    string         `json:"cli_version"`
	Source     jsontext.Value `json:"source"`
	Git        struct {
		Branch string `json:"branch"`
	} `json:"git"`

	Cwd    string `json:"cwd"`
	Model  string `json:"model"`
	Effort string `json:"effort"`
	// Provider is in the session_meta. A thread keeps it for good.
	Provider          string         `json:"model_provider"`
	Sandbox           jsontext.Value `json:"sandbox_policy"`
	PermissionProfile jsontext.Value `json:"active_permission_profile"`

	Thread events.SessionID `json:"thread_id"`
	Turn   string           `json:"turn_id"`
	// StartedAt is in Unix seconds. Unlike the timestamp, it stays the same when a fork copies the record.
	StartedAt   float64 `json:"started_at"`
	Attribution struct {
		Trigger trigger `json:"turn_trigger"`
		Parent  string  `json:"parent_turn_id"`
		Root    string  `json:"root_turn_id"`
	} `json:"turn_attribution"`

	Item        item             `json:"item"`
	Message     string           `json:"message"`
	Phase       phase            `json:"phase"`
	ClientID    string           `json:"client_id"`
	Images      []jsontext.Value `json:"images"`
	LocalImages []jsontext.Value `json:"local_images"`
	Verdict     *verdict         `json:"review_output"`

	RateLimits rateLimits     `json:"rate_limits"`
	Info       jsontext.Value `json:"info"`
	Reply      string         `json:"last_agent_message"`
	Error      jsontext.Value `json:"error"`
	ErrorInfo  jsontext.Value `json:"codex_error_info"`
	Reason     string         `json:"reason"`
}

// phase says whether a text of the model is commentary or the final answer. Not every model gives it.
type phase string

const (
	commentary  phase = "commentary"
	finalAnswer phase = "final_answer"
)

// item is a message, a plan or a review's result, in a rollout or in the stored queue.
type item struct {
	ID       events.MessageID `json:"id"`
	ClientID string           `json:"client_id"`
	Text     string           `json:"text"`
	Content  []content        `json:"content"`
	Verdict  *verdict         `json:"review_output"`
}

// verdict is the result of a review.
type verdict struct {
	Explanation string `json:"overall_explanation"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// text returns an item's text. An item that has none gets the types of its parts instead, such as "[image]".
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

// editorContext matches what an editor or the desktop app puts before a prompt.
var editorContext = regexp.MustCompile(`(?s)^\s*# .*?\n## My request(?: for Codex)?:[ \t]*\r?\n`)

// body returns the text of a message without the context that an editor added.
func (it item) body() string {
	text := it.text()
	if request := strings.TrimSpace(text[len(editorContext.FindString(text)):]); request != "" && request != strings.TrimSpace(text) {
		return request
	}
	return text
}

// asItem returns a message or a reply as an item. The legacy history mode writes those fields into the payload itself.
func (p *payload) asItem() item {
	switch {
	case p.Message != "":
		return item{ClientID: p.ClientID, Text: p.Message}
	case len(p.Images)+len(p.LocalImages) > 0:
		return item{ClientID: p.ClientID, Text: "[image]"}
	}
	return p.Item
}

// delegated reports whether a session_meta is that of a subagent.
func (p *payload) delegated() bool {
	return p.Parent != "" || p.Source.Kind() == '{' && bytes.Contains(p.Source, []byte(`"subagent"`))
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func parseTime(text string) events.Time {
	at, _ := time.Parse(time.RFC3339Nano, text)
	return events.At(at)
}

// describeCall returns a preview of the tool call on a line, for the person who is asked to approve it.
func describeCall(line []byte) adapters.OpenCall {
	var call struct {
		Payload struct {
			Name      string `json:"name"`
			Arguments string `json:"arguments"`
		} `json:"payload"`
	}
	var arguments struct {
		Command string `json:"cmd"`
	}
	_ = json.Unmarshal(line, &call, lenient) // The preview leaves out what cannot be decoded.
	_ = json.Unmarshal([]byte(call.Payload.Arguments), &arguments, lenient)
	return adapters.OpenCall{Tool: call.Payload.Name, About: arguments.Command}
}
