package copilot

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// The tools that do nothing but wait for a person.
const (
	askTool  = "ask_user"
	planTool = "exit_plan_mode"
)

// maxTracked bounds the waits and the tasks in a cursor, whatever the transcript holds.
const maxTracked = 64

// wait is a permission request, a question or a dialog that a person has not answered yet.
type wait struct {
	events.Wait `msgpack:"w"`
	// Key identifies the permission request or the tool call.
	Key events.Digest `msgpack:"id"`
	// Agent is the subagent that asks, or zero.
	Agent events.Digest `msgpack:"a,omitempty"`
	// Turn is the turn that the asking process had open, or zero.
	Turn events.TurnKey `msgpack:"tk,omitempty"`
}

func (t *tracker) trackWaits(by *writer, r *record) {
	d := &r.data
	var turn events.TurnKey
	var calls adapters.Calls
	if by.Turn != nil {
		turn, calls = by.Turn.Key, by.Turn.Calls
	}
	switch {
	case r.Type == permissionRequested && !d.ResolvedByHook:
		p := d.Permission
		t.await(r, turn, d.RequestID, adapters.PermissionWait(adapters.OpenCall{
			Tool: cmp.Or(calls.Tool(p.Call), p.ToolName, p.Kind), About: cmp.Or(p.Command, p.FileName, p.Path, p.URL, p.Intention),
		}))
	case r.Type == toolStart && d.ToolName == askTool:
		t.await(r, turn, d.ToolCallID, events.Wait{Kind: events.WaitQuestion, Preview: questionIn(d.Arguments)})
	case r.Type == toolStart && d.ToolName == planTool:
		t.await(r, turn, d.ToolCallID, events.Wait{Kind: events.WaitDialog, Preview: questionIn(d.Arguments)})
	case len(t.Waits) == 0:
	case r.Type == permissionCompleted, r.Type == toolComplete:
		key := events.DigestOf(cmp.Or(d.RequestID, d.ToolCallID))
		t.Waits = slices.DeleteFunc(t.Waits, func(w wait) bool { return w.Key == key })
	case r.Type == callEnd, r.Type == subagentCompleted, r.Type == subagentFailed:
		agent := r.agent()
		t.Waits = slices.DeleteFunc(t.Waits, func(w wait) bool { return w.Agent == agent && (agent != 0 || w.Turn == turn) })
	}
}

func (t *tracker) await(r *record, turn events.TurnKey, id string, w events.Wait) {
	if w.Since = r.at; len(t.Waits) < maxTracked {
		t.Waits = append(t.Waits, wait{w, events.DigestOf(id), r.agent(), turn})
	}
}

func questionIn(arguments []byte) string {
	var a struct {
		Question string `json:"question"`
		Message  string `json:"message"`
		Summary  string `json:"summary"`
	}
	_ = json.Unmarshal(arguments, &a, lenient) // Arguments of another shape give no preview.
	return events.Preview(cmp.Or(a.Question, a.Message, a.Summary))
}

// agent identifies the subagent that wrote the record, and is zero for the main one.
func (r *record) agent() events.Digest {
	if !r.delegated() {
		return 0
	}
	return events.DigestOf(cmp.Or(r.AgentID, r.data.ParentCall))
}
