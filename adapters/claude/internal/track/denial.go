package track

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/events"
)

// isHeadless reports whether an entrypoint is that of -p, or of a program that drives the client.
func isHeadless(entrypoint string) bool { return strings.HasPrefix(entrypoint, "sdk-") }

// Denials finds, in the records of a headless turn, the first tool that was denied for want of a person.
type Denials struct {
	Calls adapters.Calls `msgpack:"c,omitempty"`
	Tool  string         `msgpack:"t,omitempty"`
	// Subagents are those that the turn has waited for. Results counts the results of its own calls.
	Subagents []subagent `msgpack:"s,omitempty"`
	Results   int64      `msgpack:"r,omitempty"`
}

// subagent is a finished subagent, with the number of its tool calls.
type subagent struct {
	ID    string `msgpack:"i"`
	Calls int64  `msgpack:"n,omitempty"`
}

// maxSubagents bounds the subagents whose transcripts are read for one turn.
const maxSubagents = 256

// Read applies a record of the turn.
func (d *Denials) Read(r *record.Record) {
	if r.Result.Status.Is("completed") && d.Tool == "" {
		result := r.Get("toolUseResult")
		if id := result.Get("agentId").Text(); events.SubjectSafe(id) {
			d.Subagents = appendBounded(d.Subagents, maxSubagents, subagent{id, result.Get("totalToolUseCount").Int()})
		}
	}
	for i := range r.Message.Blocks {
		switch b := &r.Message.Blocks[i]; {
		case d.Tool != "":
		case b.Type.Is("tool_use"):
			d.Calls.Add(b.ID.Text(), b.Name.Text())
		case b.Type.Is("tool_result"):
			d.Results++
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

// noteDenials applies a tool call or its result to the denials of its turn.
func (t *Tracker) noteDenials(r *record.Record) {
	if t.owner != nil && isHeadless(t.Facts.Entrypoint) {
		t.owner.Denials.Read(r)
	}
}

// denied returns the first tool that a turn or one of its subagents was denied. A subagent's transcript is written
// later than its parent's, so it is read only when the turn ends. whole is false if one still lacks a call's result.
func (t *Tracker) denied(turn Denials) (tool string, whole bool) {
	tool, whole = turn.Tool, true
	agents := slices.Clip(turn.Subagents)
	for i := 0; i < min(len(agents), maxSubagents) && tool == ""; i++ {
		own := t.Lookup.DenialsOf(agents[i].ID)
		tool, whole, agents = own.Tool, whole && own.Results >= agents[i].Calls, append(agents, own.Subagents...)
	}
	return tool, whole || tool != ""
}
