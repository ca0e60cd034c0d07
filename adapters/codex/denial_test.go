package codex_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestAHeadlessTurnThatLackedAPersonForAToolNeedsInput(t *testing.T) {
	d, th, _ := start(t)
	text := func(output string) string { return fmt.Sprintf("%q", output) }
	rejected := func(why string) string {
		return text(fmt.Sprintf("exec_command failed: CreateProcess { message: %q }", fmt.Sprintf("Rejected(%q)", why)))
	}
	var want []string
	for i, c := range []struct{ trigger, output, ends string }{
		{"exec", rejected("approval request failed"), "nacked needs_input"},
		{"exec", text("approval request failed"), "nacked needs_input"},
		{"exec", rejected("approval required by policy, but it is off"), "nacked needs_input"},
		{"exec", rejected("Automatic approval review failed: no answer"), "nacked needs_input"},
		{"exec", text("approval policy is Never; reject command"), "nacked needs_input"},
		{"exec", text("patch rejected: outside; rejected by user approval settings"), "nacked needs_input"},
		{"exec", `[{"text":"Wall time: 1\nOutput:"},{"text":"MCP tool call cancelled: interactive approval is unavailable"}]`, "nacked needs_input"},
		{"exec", text("Chunk ID: 1\nOutput:\napproval request failed"), "acked"},
		{"exec", rejected("a rule forbids it"), "acked"},
		{"user", text("approval policy is Never; reject command"), "acked"},
	} {
		th.Begin(c.trigger)
		th.Message("", fmt.Sprint(i))
		th.Record("response_item", `"type":"function_call","name":"deploy","arguments":"{}","call_id":"a"`)
		th.Record("response_item", `"type":"function_call","name":"look","arguments":"{}","call_id":"b"`)
		d.Session(th.ID)
		th.Record("response_item", `"type":"function_call_output","call_id":"a","output":`+c.output)
		th.Record("response_item", `"type":"function_call_output","call_id":"b","output":"fine"`)
		th.Reply("done")
		want = append(want, fmt.Sprint(i, " ", c.ends))
	}
	if got := d.WantReceipts(th.ID, want...)[0].Detail; !strings.Contains(string(got), " deploy ") {
		t.Errorf("the detail %q does not name the tool", got)
	}
}
