package copilot

import (
	"bytes"
	"cmp"
)

const (
	// nobodyToAsk is the result of a permission request that could be put to no person.
	nobodyToAsk = "denied-no-approval-rule-and-could-not-request-from-user"
	// noAskTool is the error of a question in a run that has no person, and so lacks the tool.
	noAskTool = "Tool '" + askTool + "' does not exist."
)

// trackDenials notes the first tool that a turn, or one of its subagents, is denied for want of a person.
func (tn *turn) trackDenials(r *record) {
	switch d := &r.data; {
	case r.Type == assistantMessage:
		for _, request := range d.ToolRequests {
			tn.Calls.Add(request.ID, request.Name)
		}
	case r.Type == callEnd && !r.delegated():
		tn.Calls = nil
	case r.Type == permissionCompleted && d.Result.Kind == nobodyToAsk, r.Type == toolComplete && bytes.Contains(d.Error, []byte(noAskTool)):
		tn.Denied = cmp.Or(tn.Denied, tn.Calls.Take(d.ToolCallID))
	}
}
