package projections

import (
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func init() {
	rule("ack", ack, receiptOf[bus.AckRequest])
	rule("nack", nack, receiptOf[bus.NackRequest])
}

// RecordLag is how long after a model has seen a message its record may reach the disk.
const RecordLag = 5 * time.Second

// AwaitsRecord reports whether an agent acks or nacks a message that the session's files do not show
// in a turn yet. The request should then wait for that record, for up to RecordLag.
func (st *State) AwaitsRecord(r bus.Receipt, by events.Party) bool {
	m := st.messageOf(r)
	return m != nil && st.isReceiver(r, by) && !m.inBus() && m.State != bus.Processing && !m.State.Final()
}

func (st *State) isReceiver(r bus.Receipt, by events.Party) bool {
	return r.Machine == st.machine && !by.Remote && by.Session == st.Successor(r.SessionID)
}

func ack(d *decision, c Call, request bus.AckRequest) error {
	return d.agentSays(c, events.Confirmed{ID: d.Latest(c.Receipt).MessageID, Reply: events.CutReply(request.Reply)})
}

func nack(d *decision, c Call, request bus.NackRequest) error {
	reason, detail := events.ReasonDeclined, strings.TrimSpace(request.Reason)
	if question := strings.TrimSpace(request.Question); (question == "") == (detail == "") {
		return badRequest("a nack has either a reason or a question")
	} else if question != "" {
		reason, detail = events.ReasonNeedsInput, question
	}
	r := d.Latest(c.Receipt)
	if r.Reason == reason && d.isReceiver(r, c.By) {
		return nil
	}
	return d.agentSays(c, events.Nacked{ID: r.MessageID, Reason: reason, Detail: events.CutReply(detail)})
}

// agentSays logs an ack or a nack, which only the receiver can give, and only while it is at work on the message.
func (d *decision) agentSays(c Call, word events.Event) error {
	switch r := d.Latest(c.Receipt); {
	case !d.isReceiver(r, c.By):
		return conflict("only the session that got message %s can ack or nack it, and this command does not run in %s", r.MessageID, r.SessionID)
	case r.State != bus.Processing:
		return conflict("message %s is %s, and only one that is processing can be acked or nacked", r.MessageID, r.State)
	default:
		d.log(r.SessionID, word)
		return nil
	}
}
