package mcpserver

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
)

func TestAnAgentFindsItsJobsFromAnotherSession(t *testing.T) {
	r := newRig(t)
	r.session("worker")
	first, text := r.agentIn(r.session("first")), strings.Repeat("long ", 100)+"end"
	use[bus.Receipt](first, "send_message", object{"session_id": "worker", "message": text, "id": "job-1", "as": "nightly", "await_ack": true})
	use[bus.Receipt](first, "send_message", object{"session_id": "worker", "message": "other", "await_ack": true})
	if own := use[receiptPage](first, "list_sent", object{}).Receipts; len(own) != 2 || own[1].Key != "" {
		t.Errorf("its own are %+v", own)
	}

	next := r.agentIn(r.session("next"))
	if jobs := use[receiptPage](next, "list_sent", object{"from": "name:nightly"}).Receipts; len(jobs) != 1 || jobs[0].Key != "job-1" {
		t.Errorf("the jobs are %+v", jobs)
	}
	if open := use[receiptPage](next, "list_sent", object{"from": "first", "session_id": "worker", "pending": true}).Receipts; len(open) != 0 {
		t.Errorf("pending are %+v", open)
	}
	found := use[findingList](next, "find_receipts", object{"keys": []string{"job-2", "job-1"}}).Findings
	if len(found) != 2 || found[0].Status != bus.NotFound || found[1].Receipt.State != bus.Acked {
		t.Errorf("found %+v", found)
	}
	if body := use[bus.Body](next, "get_message_text", object{"message_id": "job-1"}); body.Text != text {
		t.Errorf("the text is %q", body.Text)
	}
	refused[bus.Body](next, bus.CodeUnknownMessage, "get_message_text", object{"message_id": "job-2"})
}
