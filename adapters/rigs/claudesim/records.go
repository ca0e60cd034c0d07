package claudesim

import (
	"bytes"
	"encoding/json"
	"time"
)

// The types here describe the transcript's records. As in the client's own files,
// "type" is seldom the first key, and in an assistant record follows the message.

type recordHead struct {
	ParentUUID  *string `json:"parentUuid"`
	IsSidechain bool    `json:"isSidechain"`
}

type recordTail struct {
	UUID       string     `json:"uuid"`
	Timestamp  string     `json:"timestamp"`
	UserType   string     `json:"userType"`
	Entrypoint Entrypoint `json:"entrypoint"`
	Cwd        string     `json:"cwd"`
	SessionID  string     `json:"sessionId"`
	Version    string     `json:"version"`
	GitBranch  string     `json:"gitBranch"`
}

type modeRecord struct {
	Type           string         `json:"type"`
	PermissionMode PermissionMode `json:"permissionMode"`
	SessionID      string         `json:"sessionId"`
}

type queueRecord struct {
	Type        string `json:"type"`
	Operation   string `json:"operation"`
	Timestamp   string `json:"timestamp"`
	SessionID   string `json:"sessionId"`
	Content     string `json:"content,omitempty"`
	Reason      string `json:"reason,omitempty"`
	CommandUUID string `json:"commandUuid,omitempty"`
	DeliveryID  string `json:"deliveryId,omitempty"`
	StoppedTask string `json:"stoppedTaskId,omitempty"`
}

// noteRecord is bookkeeping about a request or a tool call.
type noteRecord struct {
	Type      string `json:"type"`
	Timestamp string `json:"timestamp"`
	ToolUseID string `json:"toolUseId,omitempty"`
	SessionID string `json:"sessionId"`
}

type userRecord struct {
	recordHead
	PromptID       string         `json:"promptId,omitempty"`
	Type           string         `json:"type"`
	Message        userMessage    `json:"message"`
	IsMeta         bool           `json:"isMeta,omitempty"`
	PermissionMode PermissionMode `json:"permissionMode,omitempty"`
	Origin         *originField   `json:"origin,omitempty"`
	PromptSource   string         `json:"promptSource,omitempty"`
	TurnOrigin     Origin         `json:"turnOrigin,omitempty"`
	TurnPromptID   string         `json:"turnPromptId,omitempty"`
	TurnPosition   *turnPosition  `json:"turnPosition,omitempty"`
	Companion      bool           `json:"turnCompanion,omitempty"`
	QueuePriority  Priority       `json:"queuePriority,omitempty"`
	ToolUseResult  raw            `json:"toolUseResult,omitempty"`
	ToolDenialKind string         `json:"toolDenialKind,omitempty"`
	SessionKind    string         `json:"sessionKind,omitempty"`
	recordTail
}

type userMessage struct {
	Role    string `json:"role"`
	Content raw    `json:"content"` // a string or a list of blocks
}

type originField struct {
	Kind      string `json:"kind"`
	From      string `json:"from,omitempty"`
	MessageID string `json:"msg_id,omitempty"`
	Name      string `json:"name,omitempty"`
	FromMode  string `json:"fromMode,omitempty"`
	Body      string `json:"body,omitempty"`
}

type turnPosition struct {
	PromptIndex int `json:"promptIndex"`
	TurnIndex   int `json:"turnIndex"`
}

type block struct {
	ToolUseID string `json:"tool_use_id,omitempty"`
	Type      string `json:"type"`
	Text      string `json:"text,omitempty"`
	Name      string `json:"name,omitempty"`
	Input     raw    `json:"input,omitempty"`
	ID        string `json:"id,omitempty"`
	Content   raw    `json:"content,omitempty"` // a string or a list of blocks
	IsError   bool   `json:"is_error,omitempty"`
}

type bashInput struct {
	Command    string `json:"command"`
	Background bool   `json:"run_in_background,omitempty"`
}

type bashResult struct {
	Stdout           string `json:"stdout"`
	Stderr           string `json:"stderr"`
	Interrupted      bool   `json:"interrupted"`
	BackgroundTaskID string `json:"backgroundTaskId,omitempty"`
}

type sendInput struct {
	To      string `json:"to"`
	Message string `json:"message"`
}

type sendResult struct {
	Success   bool   `json:"success"`
	Message   string `json:"message"`
	MessageID string `json:"msg_id,omitempty"`
}

type assistantRecord struct {
	recordHead
	Message              assistantMessage `json:"message"`
	RequestID            string           `json:"requestId,omitempty"`
	Type                 string           `json:"type"`
	APIError             string           `json:"apiError,omitempty"`
	APIErrorParams       *errorParams     `json:"apiErrorParams,omitempty"`
	QuotaLimits          *quota           `json:"quotaLimits,omitempty"`
	APIErrorIsTransient  bool             `json:"apiErrorIsTransient,omitempty"`
	Error                string           `json:"error,omitempty"`
	TruncatedAfterOutput bool             `json:"truncatedAfterOutput,omitempty"`
	IsAPIErrorMessage    *bool            `json:"isApiErrorMessage,omitempty"`
	APIErrorStatus       int              `json:"apiErrorStatus,omitempty"`
	recordTail
}

type assistantMessage struct {
	ID         string  `json:"id"`
	Type       string  `json:"type"`
	Role       string  `json:"role"`
	Model      string  `json:"model"`
	Content    []block `json:"content"`
	StopReason string  `json:"stop_reason"`
	Usage      usage   `json:"usage"`
}

type usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

type errorParams struct {
	RateLimitInfo *quota `json:"rate_limit_info"`
}

type quota struct {
	Status        string `json:"status"`
	ResetsAt      int64  `json:"resetsAt"`
	RateLimitType string `json:"rateLimitType"`
}

type systemRecord struct {
	recordHead
	Type                string   `json:"type"`
	Subtype             string   `json:"subtype"`
	Content             string   `json:"content,omitempty"`
	DurationMS          *int64   `json:"durationMs,omitempty"`
	MessageCount        int      `json:"messageCount,omitempty"`
	HookErrors          []string `json:"hookErrors,omitempty"`
	HookContext         []string `json:"hookAdditionalContext,omitempty"`
	IsMeta              bool     `json:"isMeta"`
	Level               string   `json:"level,omitempty"`
	PreventContinuation bool     `json:"preventContinuation,omitempty"`
	recordTail
}

type attachmentRecord struct {
	recordHead
	Attachment queuedCommand `json:"attachment"`
	Type       string        `json:"type"`
	recordTail
}

type queuedCommand struct {
	Type        string       `json:"type"`
	Prompt      string       `json:"prompt"`
	SourceUUID  string       `json:"source_uuid"`
	DeliveryID  string       `json:"delivery_id"`
	CommandMode string       `json:"commandMode"`
	Origin      *originField `json:"origin,omitempty"`
}

type raw = json.RawMessage

// encode returns one line of JSON. Like the client, it leaves <, > and & alone.
func encode(v any) raw {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		panic(err) // only this package's own plain types come here
	}
	return b.Bytes()
}

func timestamp(at time.Time) string { return at.UTC().Format("2006-01-02T15:04:05.000Z") }
