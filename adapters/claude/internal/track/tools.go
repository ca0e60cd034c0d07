package track

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// send is a call of a messaging tool that has no result yet.
type send struct {
	Call    string         `msgpack:"c"`
	To      string         `msgpack:"to"`
	Message events.Message `msgpack:"i"`
}

// toolCalls handles the tool calls in an assistant record, and reports whether there are any.
func (t *Tracker) toolCalls(r *record.Record) (found bool) {
	for i := range r.Message.Blocks {
		b := &r.Message.Blocks[i]
		if !b.Type.Is("tool_use") {
			continue
		}
		found, t.owner.LastCall = true, t.self
		switch {
		case b.Name.Is("SendMessage"), b.Name.Is("mcp__ccd_session_mgmt__send_message"):
			msg := plainMessage(envelope.Envelope{Body: b.Input.Get("message").Text()})
			msg.At, msg.Offset = t.at, t.offset
			if to := cmp.Or(b.Input.Get("to").Text(), b.Input.Get("session_id").Text()); msg.Preview != "" && len(t.Sends) < maxTasks {
				t.Sends = append(t.Sends, send{b.ID.Text(), events.Preview(to), msg})
			}
		case b.Name.Is("CronCreate"), b.Name.Is("ScheduleWakeup"):
			t.Scheduled = true
		case b.Name.Is("TaskStop"), b.Name.Is("KillShell"):
			t.finishTask(cmp.Or(b.Input.Get("task_id").Text(), b.Input.Get("shell_id").Text()))
		}
	}
	if found {
		t.noteDenials(r)
	}
	return found
}

func isToolResult(r *record.Record) bool {
	return slices.ContainsFunc(r.Message.Blocks, func(b record.Block) bool { return b.Type.Is("tool_result") })
}

func (t *Tracker) toolResult(r *record.Record) {
	t.advance()
	t.noteDenials(r)
	// A later process writes an "interrupted" result for a call that it finds open. That is not a step of the turn.
	if open := t.owner; open != nil && (open.Verdict != undecided || !r.Denial.Is("interrupted")) {
		t.backToWork()
	}
	switch result := &r.Result; {
	case result.TaskID.IsText():
		t.addTask(task{ID: events.Preview(result.TaskID.Text())})
	case result.Async.True(), result.Status.Is("teammate_spawned"):
		t.Team = t.Team || !result.Async.True()
		t.addTask(task{ID: events.Preview(r.Get("toolUseResult").Get("agentId").Text()), Agent: true})
	case result.Status.Is("async_launched") && r.Get("toolUseResult").Get("taskId").IsText():
		t.addTask(task{ID: events.Preview(r.Get("toolUseResult").Get("taskId").Text()), Agent: true})
	}
	for i := range r.Message.Blocks {
		b := &r.Message.Blocks[i]
		if id := backgroundCall(b.Content); id != "" {
			t.addTask(task{ID: id, Silent: true})
		}
		if i := slices.IndexFunc(t.Sends, func(s send) bool { return b.CallID.Is(s.Call) }); i >= 0 {
			t.sent(t.Sends[i], r.Get("toolUseResult"), b.Content.Prose())
			t.Sends = slices.Delete(t.Sends, i, i+1)
		}
	}
}

// movedCall matches the text which tells the model that an MCP call goes on in the background. No field says so.
var movedCall = regexp.MustCompile(`^MCP .+? background\b.*? task(?:_id)? "?([a-z0-9]{6,})\b`)

// longestMovedCall is how many bytes of a result are matched against movedCall.
const longestMovedCall = 600

// backgroundCall returns the id of the task that a tool's result names in place of its output, or "".
func backgroundCall(content record.Value) string {
	if !bytes.Contains(content[:min(len(content), 64)], []byte(`"MCP `)) {
		return ""
	}
	text := content.Prose()
	if match := movedCall.FindStringSubmatch(text[:min(len(text), longestMovedCall)]); match != nil {
		return strings.Clone(match[1])
	}
	return ""
}

// sent handles the result of a messaging tool. The desktop app's tool returns only text.
func (t *Tracker) sent(s send, result record.Value, words string) {
	msg := s.Message
	switch msg.ID = events.MessageID(result.Get("msg_id").Text()); {
	case result.Get("success").True() && events.SubjectSafe(msg.ID):
	case hasAnyPrefix(words, "Message sent to session", "Message queued for session"):
		msg.ID = events.DeriveID(string(t.Session), s.Call)
	default:
		return
	}
	if to := t.Lookup.Session(s.To, t.at); to != "" {
		// A permission prompt can come between the call and the send.
		msg.At = t.at
		t.emit(events.PeerSent{Message: msg, To: to})
	}
}
