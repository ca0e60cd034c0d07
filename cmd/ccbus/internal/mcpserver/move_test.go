package mcpserver

import (
	"testing"

	"github.com/ccbus/ccbus/bus"
)

func TestAnAgentMovesAndResendsMessages(t *testing.T) {
	r := newRig(t)
	lead, gone, spare := r.agentIn(r.session("lead")), r.session("gone"), r.session("spare")
	use[bus.Receipt](lead, "send_message", object{"session_id": "gone", "message": "hello", "await_ack": true})
	gone.Exit()
	ids := map[string]bus.MessageID{}
	for _, key := range []string{"one", "two", "three"} {
		ids[key] = use[bus.Receipt](lead, "send_message", object{"session_id": "gone", "message": key, "id": key}).MessageID
	}
	use[bus.Receipt](lead, "cancel_message", object{"message_id": "three"})
	refused[receiptList](lead, bus.CodeBadRequest, "move_messages", object{"to": "spare"})
	named := use[receiptList](lead, "move_messages", object{"message_ids": []string{"one"}, "to": "spare"})
	rest := use[receiptList](lead, "move_messages", object{"from": "gone", "to": "spare"})
	use[bus.Receipt](lead, "resend_message", object{"message_id": "three", "to": "spare"})
	done := use[receiptList](lead, "get_receipts", object{"message_ids": []bus.MessageID{ids["one"], ids["two"], ids["three"]}, "await_ack": true})
	if len(named.Receipts) != 1 || len(rest.Receipts) != 1 || done.Receipts[2].Key != "three" || len(spare.Prompts()) != 3 {
		t.Errorf("the moves gave %+v and %+v, and the wait %+v", named, rest, done)
	}
}
