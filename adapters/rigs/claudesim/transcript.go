package claudesim

import (
	"fmt"
	"time"

	"github.com/google/uuid"
)

// Transcript builds the lines of one session's transcript. Each method appends
// what the client writes for one occurrence; Take collects the result. It does
// no I/O and checks no order, so it can also write sequences that the client never would.
type Transcript struct {
	// Set these before the first record.
	Entrypoint     Entrypoint
	PermissionMode PermissionMode
	GitBranch      string

	sessionID, cwd string
	lines          []byte
	ids, records   int
	promptID       string
	turnStart      time.Time
	openTool       string
	awaitsReply    bool // the latest record of the conversation is not the model's
	resumed        bool
	place          place
	beforePrompt   place
}

// place is the point of the conversation that the next record continues.
type place struct {
	parent   *string
	position turnPosition
}

// NewTranscript starts the transcript of a terminal session.
func NewTranscript(sessionID, cwd string) *Transcript {
	return &Transcript{Entrypoint: Terminal, PermissionMode: Prompting, GitBranch: "HEAD", sessionID: sessionID, cwd: cwd}
}

// Take returns the whole lines appended since the last call.
func (t *Transcript) Take() []byte {
	lines := t.lines
	t.lines = nil
	return lines
}

// Enqueue records a message joining the queue. Only a prompt typed into an idle
// terminal skips this and Dequeue.
func (t *Transcript) Enqueue(at time.Time, msg Message) {
	t.queue(at, queueRecord{Operation: "enqueue", Content: msg.recorded()})
}

// Dequeue records a message leaving the queue for a turn.
func (t *Transcript) Dequeue(at time.Time) { t.queue(at, queueRecord{Operation: "dequeue"}) }

// Prompt starts a turn with one message, or with a batch of peer messages.
func (t *Transcript) Prompt(at time.Time, msgs ...Message) {
	t.repair(at)
	t.beforePrompt, t.turnStart = t.place, at
	t.place.position.TurnIndex++
	t.add(encode(modeRecord{Type: "permission-mode", PermissionMode: t.PermissionMode, SessionID: t.sessionID}))
	for _, msg := range msgs {
		r := userRecord{
			PermissionMode: t.PermissionMode, Origin: msg.origin(), PromptSource: "system",
			TurnOrigin: msg.Origin, TurnPosition: &t.place.position,
		}
		text := msg.recorded()
		switch msg.Origin {
		case OriginHuman:
			r.PromptSource = "typed"
			t.place.position.PromptIndex++
		case OriginSDK:
			r.PromptSource = "sdk"
		case OriginPeer:
			r.IsMeta = true
			text = "Another Claude session sent a message:\n" + text + "\n\nThis came from another Claude session (simulated)."
		case OriginContinuation:
			r.IsMeta = true
		}
		if msg.Priority == Later {
			r.QueuePriority = Later
		}
		t.promptID = t.newID()
		r.TurnPromptID = t.promptID
		t.user(at, encode(text), r)
	}
	t.add(encode(noteRecord{Type: "api-request-route", Timestamp: timestamp(at), SessionID: t.sessionID}))
}

// Withdraw is Esc on a typed prompt before any output. It writes nothing, and
// the next prompt takes the withdrawn one's parent and turn index.
func (t *Transcript) Withdraw() { t.place, t.awaitsReply = t.beforePrompt, false }

// Absorb moves a queued message into the running turn, after a tool's result.
func (t *Transcript) Absorb(at time.Time, msg Message) {
	command, delivery := t.newID(), t.newID()
	t.queue(at, queueRecord{
		Operation: "remove", Content: msg.recorded(), Reason: "absorbed_mid_turn",
		CommandUUID: command, DeliveryID: delivery,
	})
	r := attachmentRecord{Type: "attachment", Attachment: queuedCommand{
		Type: "queued_command", Prompt: msg.recorded(), SourceUUID: command, DeliveryID: delivery,
		CommandMode: "prompt", Origin: msg.origin(),
	}}
	if msg.Origin == OriginTask {
		r.Attachment.CommandMode = "task-notification"
	}
	r.recordHead, r.recordTail = t.link(at)
	t.add(encode(r))
}

// Reply records the model ending its turn with text. A Stop hook may still
// continue the turn.
func (t *Transcript) Reply(at time.Time, text string) {
	t.model(at, "end_turn", block{Type: "text", Text: text})
}

// EndTurn records the clean end of a turn. A -p run writes nothing for it.
func (t *Transcript) EndTurn(at time.Time) {
	if t.Entrypoint != Headless {
		t.system(at, systemRecord{
			Subtype: "turn_duration", DurationMS: new(at.Sub(t.turnStart).Milliseconds()), MessageCount: t.records,
		})
	}
}

// Bash records a call of the Bash tool.
func (t *Transcript) Bash(at time.Time, command string) {
	t.callTool(at, "Bash", encode(bashInput{Command: command}))
}

// BashResult records the output of the open call.
func (t *Transcript) BashResult(at time.Time, output string) {
	t.toolResult(at, output, userRecord{ToolUseResult: encode(bashResult{Stdout: output})})
}

// BackgroundBash records a shell being left to run, and returns its task id
// for TaskFinished.
func (t *Transcript) BackgroundBash(at time.Time, command string) string {
	id := "b" + t.newID()[:8]
	t.callTool(at, "Bash", encode(bashInput{Command: command, Background: true}))
	t.toolResult(at, "Command running in background with ID: "+id+".",
		userRecord{ToolUseResult: encode(bashResult{BackgroundTaskID: id})})
	return id
}

// SendMessage records a call of the client's own messaging tool and its result:
// the message's id, or the error that kept it from being sent.
func (t *Transcript) SendMessage(at time.Time, to, text, messageID string, err error) {
	result := sendResult{Success: true, Message: "sent to " + to, MessageID: messageID}
	if err != nil {
		result = sendResult{Message: err.Error()}
	}
	t.callTool(at, "SendMessage", encode(sendInput{To: to, Message: text}))
	t.toolResult(at, result.Message, userRecord{ToolUseResult: encode(result)})
}

// StopHook records a Stop hook that continues the turn after a Reply.
func (t *Transcript) StopHook(at time.Time, feedback string) {
	t.user(at, encode("Stop hook feedback:\n"+feedback), userRecord{IsMeta: true})
	t.system(at, systemRecord{Subtype: "stop_hook_summary", HookErrors: []string{feedback}, Level: "suggestion"})
}

// StopHookContext records a Stop hook that continues the turn by adding context, and not by blocking.
func (t *Transcript) StopHookContext(at time.Time, context string) {
	t.system(at, systemRecord{Subtype: "stop_hook_summary", HookContext: []string{context}, Level: "suggestion"})
}

// Interrupt records Esc, which also rejects an open tool call.
func (t *Transcript) Interrupt(at time.Time) {
	marker := "[Request interrupted by user]"
	if t.openTool != "" {
		marker = "[Request interrupted by user for tool use]"
		t.toolResult(at, "Rejected.", userRecord{ToolUseResult: encode("User rejected tool use"), ToolDenialKind: "user-rejected"})
	}
	t.user(at, encode([]block{{Type: "text", Text: marker}}), userRecord{})
}

// Resume notes that a new process has taken over. It writes nothing, but if
// the last turn was cut off, the next Prompt closes it with a made-up reply.
func (t *Transcript) Resume() { t.resumed = true }

func (t *Transcript) repair(at time.Time) {
	if t.resumed && t.openTool != "" {
		t.toolResult(at, "Interrupted.", userRecord{ToolDenialKind: "interrupted"})
	}
	if t.resumed && t.awaitsReply {
		t.synthetic(at, "No response requested.", assistantRecord{})
	}
	t.resumed = false
}

// Cleared records what /clear leaves at the top of the new session's file.
func (t *Transcript) Cleared(at time.Time) { t.Command(at, "clear") }

// Command records a slash command that the client deals with by itself.
func (t *Transcript) Command(at time.Time, name string) {
	t.user(at, encode("<command-name>/"+name+"</command-name>\n<command-message>"+name+"</command-message>\n<command-args></command-args>"), userRecord{})
	t.system(at, systemRecord{Subtype: "local_command", Content: "<local-command-stdout></local-command-stdout>", Level: "info"})
	t.awaitsReply = false
}

func (t *Transcript) callTool(at time.Time, name string, input raw) {
	t.openTool = "toolu_" + t.newID()
	t.add(encode(noteRecord{Type: "call-started", Timestamp: timestamp(at), ToolUseID: t.openTool, SessionID: t.sessionID}))
	t.model(at, "tool_use", block{Type: "tool_use", Name: name, Input: input, ID: t.openTool})
}

func (t *Transcript) toolResult(at time.Time, content string, r userRecord) {
	result := block{ToolUseID: t.openTool, Type: "tool_result", Content: encode(content), IsError: r.ToolDenialKind != ""}
	t.openTool = ""
	t.user(at, encode([]block{result}), r)
}

func (t *Transcript) model(at time.Time, stopReason string, b block) {
	t.assistant(at, assistantRecord{RequestID: "req_" + t.newID(), Message: assistantMessage{
		Model: "claude-opus-5-5", Content: []block{b}, StopReason: stopReason,
		Usage: usage{InputTokens: 100, OutputTokens: 10},
	}})
}

func (t *Transcript) synthetic(at time.Time, text string, r assistantRecord) {
	r.IsAPIErrorMessage = new(r.Error != "")
	r.Message = assistantMessage{Model: "<synthetic>", Content: []block{{Type: "text", Text: text}}, StopReason: "stop_sequence"}
	t.assistant(at, r)
}

func (t *Transcript) assistant(at time.Time, r assistantRecord) {
	r.Type = "assistant"
	r.Message.ID, r.Message.Type, r.Message.Role = "msg_"+t.newID(), "message", "assistant"
	r.recordHead, r.recordTail = t.link(at)
	t.awaitsReply = false
	t.add(encode(r))
}

func (t *Transcript) user(at time.Time, content raw, r userRecord) {
	r.Type, r.PromptID, r.Message = "user", t.promptID, userMessage{Role: "user", Content: content}
	r.recordHead, r.recordTail = t.link(at)
	t.awaitsReply = true
	t.add(encode(r))
}

func (t *Transcript) system(at time.Time, r systemRecord) {
	r.Type = "system"
	r.recordHead, r.recordTail = t.link(at)
	t.add(encode(r))
}

func (t *Transcript) queue(at time.Time, r queueRecord) {
	r.Type, r.Timestamp, r.SessionID = "queue-operation", timestamp(at), t.sessionID
	t.add(encode(r))
}

// link chains a new record to the conversation.
func (t *Transcript) link(at time.Time) (recordHead, recordTail) {
	head, id := recordHead{ParentUUID: t.place.parent}, t.newID()
	t.place.parent = &id
	t.records++
	return head, recordTail{
		UUID: id, Timestamp: timestamp(at), UserType: "external", Entrypoint: t.Entrypoint,
		Cwd: t.cwd, SessionID: t.sessionID, Version: Version, GitBranch: t.GitBranch,
	}
}

func (t *Transcript) add(line raw) { t.lines = append(t.lines, line...) }

func (t *Transcript) newID() string {
	t.ids++
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%d", t.sessionID, t.ids)).String()
}
