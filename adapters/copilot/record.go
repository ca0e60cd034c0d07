package copilot

import (
	"bytes"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/events"
)

// recordType is the "type" of a transcript record.
type recordType string

// The records that the tracker has a rule for.
const (
	sessionStart        recordType = "session.start"
	sessionResume       recordType = "session.resume"
	sessionShutdown     recordType = "session.shutdown"
	sessionError        recordType = "session.error"
	modelChange         recordType = "session.model_change"
	contextChanged      recordType = "session.context_changed"
	permissionsChanged  recordType = "session.permissions_changed"
	taskComplete        recordType = "session.task_complete"
	usageRecord         recordType = "session.usage_record"
	userMessage         recordType = "user.message"
	notification        recordType = "system.notification"
	callStart           recordType = "assistant.turn_start" // starts one model call and its tools, not a whole turn
	callEnd             recordType = "assistant.turn_end"
	assistantMessage    recordType = "assistant.message"
	abort               recordType = "abort"
	toolStart           recordType = "tool.execution_start"
	toolComplete        recordType = "tool.execution_complete"
	permissionRequested recordType = "permission.requested"
	permissionCompleted recordType = "permission.completed"
	subagentStarted     recordType = "subagent.started"
	subagentCompleted   recordType = "subagent.completed"
	subagentFailed      recordType = "subagent.failed"
	hookStart           recordType = "hook.start"
)

// known reports whether the type is of a family that the client is known to write.
func (t recordType) known() bool {
	family, _, _ := strings.Cut(string(t), ".")
	switch family {
	case "session", "user", "system", "assistant", "abort", "tool", "tool_search", "external_tool",
		"permission", "subagent", "hook", "skill", "model", "mcp", "human_response":
		return true
	}
	return false
}

// record is one line of a transcript.
type record struct {
	Type      recordType `json:"type"`
	ID        string     `json:"id"`
	Timestamp time.Time  `json:"timestamp"`
	Parent    string     `json:"parentId"`
	// AgentID is set on the records of a subagent, which writes to its session's transcript.
	AgentID string         `json:"agentId"`
	Raw     jsontext.Value `json:"data"`

	data   recordData
	at     events.Time
	offset int64
}

// recordData is the union of the fields that are read, over all types.
type recordData struct {
	Session       events.SessionID `json:"sessionId"`
	Transformed   string           `json:"transformedContent"`
	Attachments   []attachment     `json:"attachments"`
	Version       string           `json:"copilotVersion"`
	SelectedModel string           `json:"selectedModel"`
	NewModel      string           `json:"newModel"`
	Model         string           `json:"model"`
	Effort        string           `json:"reasoningEffort"`
	Context       workingDir       `json:"context"`
	Cwd           string           `json:"cwd"`
	Branch        string           `json:"branch"`
	AlreadyInUse  bool             `json:"alreadyInUse"`
	WasActive     bool             `json:"sessionWasActive"`
	Content       string           `json:"content"`
	MessageID     string           `json:"messageId"`
	Source        string           `json:"source"`
	Delivery      string           `json:"delivery"`
	Autopilot     bool             `json:"isAutopilotContinuation"`
	Interaction   string           `json:"interactionId"`
	CallNumber    string           `json:"turnId"`
	ParentCall    string           `json:"parentToolCallId"`
	ToolRequests  []toolRequest    `json:"toolRequests"`
	Phase         string           `json:"phase"`
	ChunkIndex    int              `json:"chunkIndex"`
	ChunkCount    int              `json:"chunkCount"`
	Summary       string           `json:"summary"`
	Success       bool             `json:"success"`
	ErrorType     string           `json:"errorType"`
	ErrorCode     string           `json:"errorCode"`
	StatusCode    int              `json:"statusCode"`
	Message       string           `json:"message"`
	Originating   string           `json:"originatingMessageId"`
	Reason        string           `json:"reason"`
	ToolCallID    string           `json:"toolCallId"`
	ToolName      string           `json:"toolName"`
	// Arguments are written by the model, so they can have any shape.
	Arguments jsontext.Value `json:"arguments"`
	Result    struct {
		Content string `json:"content"`
		Kind    string `json:"kind"`
	} `json:"result"`
	Error          jsontext.Value `json:"error"`
	PermissionMode string         `json:"allowAllPermissionMode"`
	RequestID      string         `json:"requestId"`
	ResolvedByHook bool           `json:"resolvedByHook"`
	Permission     struct {
		Kind      string `json:"kind"`
		Call      string `json:"toolCallId"`
		Command   string `json:"fullCommandText"`
		FileName  string `json:"fileName"`
		Path      string `json:"path"`
		URL       string `json:"url"`
		ToolName  string `json:"toolName"`
		Intention string `json:"intention"`
	} `json:"permissionRequest"`
	Input struct {
		Prompt string `json:"prompt"`
	} `json:"input"`
	Kind struct {
		Type    string `json:"type"`
		ShellID string `json:"shellId"`
		AgentID string `json:"agentId"`
	} `json:"kind"`
}

type toolRequest struct {
	ID   string `json:"toolCallId"`
	Name string `json:"name"`
}

type attachment struct {
	Name     string `json:"displayName"`
	MimeType string `json:"mimeType"`
}

type workingDir struct {
	Cwd    string `json:"cwd"`
	Branch string `json:"branch"`
}

// lenient accepts half a surrogate pair, which JavaScript writes when it truncates a string.
var lenient = jsontext.AllowInvalidUTF8(true)

// parseRecord reads one record, and returns false if the text is none. Most of a transcript's bytes affect no turn, so a
// record's data is decoded only if the tracker has a rule for it. allResults asks for every tool result to be decoded.
func parseRecord(line []byte, allResults bool) (record, bool) {
	if r, ok := skim(line); ok && !matters(r.Type, line, allResults) {
		return r, true
	}
	var r record
	if json.Unmarshal(line, &r, lenient) != nil || r.Type == "" || r.Timestamp.IsZero() {
		return record{}, false
	}
	r.at = events.At(r.Timestamp)
	if len(r.Raw) > 0 && matters(r.Type, line, allResults) && json.Unmarshal(r.Raw, &r.data, lenient) != nil {
		return record{}, false
	}
	return r, true
}

func matters(t recordType, line []byte, allResults bool) bool {
	switch t {
	case toolStart:
		return bytes.Contains(line, []byte(askTool)) || bytes.Contains(line, []byte(planTool))
	case hookStart:
		return bytes.Contains(line, []byte(`"prompt":"`+placeholder+`"`))
	case toolComplete:
		return allResults || bytes.Contains(line, []byte(shellMark))
	case sessionStart, sessionResume, sessionShutdown, sessionError, modelChange, contextChanged, permissionsChanged, taskComplete,
		usageRecord, userMessage, notification, callStart, callEnd, assistantMessage, abort,
		permissionRequested, permissionCompleted, subagentStarted, subagentCompleted, subagentFailed:
		return true
	}
	return false
}

// delegated reports whether a subagent wrote the record. Older versions give no agent id, only the tool call that started the subagent.
func (r *record) delegated() bool { return r.AgentID != "" || r.data.ParentCall != "" }

// key identifies a record within its transcript.
func (r *record) key() events.Digest { return events.DigestOf(r.ID) }

// interaction identifies the prompt that a record belongs to, or is zero if the record has no interaction id.
func (r *record) interaction() events.Digest {
	if r.data.Interaction == "" {
		return 0
	}
	return events.DigestOf(r.data.Interaction)
}
