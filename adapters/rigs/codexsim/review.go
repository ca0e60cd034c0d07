package codexsim

import "fmt"

// Review writes a whole /review. With no verdict, the review ends as an interrupted one
// does: with a text of Codex's own, and no error.
func (th *Thread) Review(prompt, verdict string) {
	outer, inner := newID(), newID()
	output, words := "null", "The review did not finish."
	if verdict != "" {
		output, words = fmt.Sprintf(`{"findings":[],"overall_explanation":%q}`, verdict), verdict
	}
	th.enter(outer)
	if th.legacy {
		th.Event("entered_review_mode", fmt.Sprintf(`"user_facing_hint":%q`, prompt))
		th.Record("event_msg", fmt.Sprintf(`"type":"task_started","turn_id":%q`, inner))
		th.Message("", prompt)
		th.Message("", prompt)
		th.Event("exited_review_mode", `"review_output":`+output)
	} else {
		th.Item("EnteredReviewMode", fmt.Sprintf(`"user_facing_hint":%q`, prompt))
		th.Record("event_msg", fmt.Sprintf(`"type":"task_started","turn_attribution":{"parent_turn_id":%q},"turn_id":%q`, outer, inner))
		th.Record("event_msg", fmt.Sprintf(`"type":"item_completed","thread_id":%q,"turn_id":%q,"item":{"type":"UserMessage","id":%q,"content":[{"type":"text","text":%q}]}`,
			newID(), inner, newID(), prompt))
		th.Item("ExitedReviewMode", `"review_output":`+output)
	}
	th.Say(words)
	th.Event("task_complete", `"last_agent_message":null`)
}
