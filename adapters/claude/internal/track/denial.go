package track

import (
	"cmp"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
)

// isHeadless reports whether an entrypoint is that of -p, or of a program that drives the client.
func isHeadless(entrypoint string) bool { return strings.HasPrefix(entrypoint, "sdk-") }

// Denials finds, in the records of a headless turn, the first tool that was denied for want of a person.
type Denials struct {
	Calls adapters.Calls `msgpack:"c,omitempty"`
	Tool  string         `msgpack:"t,omitempty"`
}

// Read applies a record of the turn.
func (d *Denials) Read(r *record.Record) {
	for i := range r.Message.Blocks {
		switch b := &r.Message.Blocks[i]; {
		case d.Tool != "":
		case b.Type.Is("tool_use"):
			d.Calls.Add(b.ID.Text(), b.Name.Text())
		case b.Type.Is("tool_result"):
			if tool := d.Calls.Take(b.CallID.Text()); lackedPerson(r, tool) {
				*d = Denials{Tool: tool}
			}
		}
	}
}

// lackedPerson reports whether a tool's result says that the call needed a person. A deny rule, a hook and a person's
// own refusal are answers, and do not count.
func lackedPerson(r *record.Record, tool string) bool {
	if !r.Denial.Present() {
		return (tool == "AskUserQuestion" || tool == "ExitPlanMode") && r.Get("toolCallEnded").Is("target_unavailable")
	}
	switch decision := r.Get("permissionDecision"); {
	case !r.Denial.Is("user-rejected"):
		return strings.HasPrefix(r.Denial.Text(), "automode-") || decision.Get("reasonCode").Is("mode:dontAsk")
	case decision.Present():
		// The client writes user-rejected for a prompt that it could show to nobody, too.
		return !strings.HasPrefix(decision.Get("source").Text(), "user")
	}
	return r.Entrypoint.Is("sdk-cli")
}

// noteDenials applies a tool call or its result to the denials of its turn. A subagent's denials are its parent's.
func (t *Tracker) noteDenials(r *record.Record) {
	open := t.owner
	if open == nil || !isHeadless(t.Facts.Entrypoint) {
		return
	}
	open.Denials.Read(r)
	if r.Result.Status.Is("completed") {
		if agent := r.Get("toolUseResult").Get("agentId").Text(); agent != "" {
			open.Denials.Tool = cmp.Or(open.Denials.Tool, t.Lookup.DeniedIn(agent))
		}
	}
}
