package projections

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A remote message is in doubt if this machine has ended it without its owner's word, after it may have left. It is nacked
// as unconfirmed, and the owner's word corrects that. Either machine may have another name or key by then, and the
// same name may be another machine's. So a report counts if it comes with the digest of the message's text.

// inDoubt also holds for a message that the first release has nacked as dropped.
func (p *remoteMessage) inDoubt() bool {
	reason := p.last().Reason
	return p.Abandoned && p.Location != bus.AtSender && (reason == events.ReasonUnconfirmed || reason == events.ReasonDropped)
}

// InDoubt returns the ids of the messages that are in doubt, by the name of the machine that they were sent to.
func (st *State) InDoubt() map[bus.Machine][]events.MessageID {
	ids := map[bus.Machine][]events.MessageID{}
	for _, p := range st.Outbox.Settled {
		if p.inDoubt() {
			ids[p.To.Machine] = append(ids[p.To.Machine], p.Message.ID)
		}
	}
	return ids
}

// Correspondents returns the other machines of which this one has a message.
func (st *State) Correspondents() []bus.Machine {
	machines := map[bus.Machine]bool{}
	for _, m := range st.busMessages {
		if m.From.Remote {
			machines[m.From.Machine] = true
		}
	}
	return slices.Sorted(maps.Keys(machines))
}

// ReceiptInDoubt returns the receipt of another machine's message for a member that is in doubt of it. The text goes only to the
// name that has sent the message. A member under another name gets the rest if it is accepted.
func (st *State) ReceiptInDoubt(member bus.Machine, id events.MessageID) (bus.Receipt, bool) {
	if r, own := st.ReceivedFrom(member, id); own {
		return r, true
	}
	if m := st.busMessages[id]; m != nil && m.From.Remote && Accepts(st.Settings.AcceptFrom, member) {
		return st.PublicReceipt(st.receipt(m)), true
	}
	return bus.Receipt{}, false
}

// Proofs are the digests of some messages' texts, by which an owner shows that it has those messages.
type Proofs map[events.MessageID]events.Digest

// ProofsOf returns the proofs that go with some receipts to their sender.
func (st *State) ProofsOf(receipts []bus.Receipt) Proofs {
	proofs := Proofs{}
	for _, r := range receipts {
		if m := st.busMessages[r.MessageID]; m != nil && m.From.Remote && m.session == r.SessionID {
			proofs[m.ID] = m.Digest
		}
	}
	return proofs
}

// corrects reports whether a report says something new of a message that is in doubt. An owner keeps no text of a message that it refuses at once.
func (c OwnerReports) corrects(p *remoteMessage, e events.RemoteReceiptChanged) bool {
	if !p.inDoubt() || len(e.History) == 0 {
		return false
	}
	last := e.History[len(e.History)-1]
	proof, given := c.Proofs[e.ID]
	proven := given && proof == p.Digest || c.Owner == p.To.Machine && last.Reason == events.ReasonRefused
	return proven && (bus.ReceiptState(last.State).Final() || !p.StillPending)
}

// correction returns a report as it is logged for a message in doubt. One that was handed back has not been sent on, so a person must.
func correction(e events.RemoteReceiptChanged) events.RemoteReceiptChanged {
	if e.Corrects = true; e.ResentAs == awayID(e.ID) {
		e.ResentAs, e.MovedTo, e.Unanswered = "", "", true
	}
	return e
}

// checkEnded refuses to send a message again that was given up here, while its owner is known to have it.
func (p *remoteMessage) checkEnded() error {
	if p != nil && p.StillPending {
		return conflict("machine %s still has message %s, so sending it again could run it twice", p.To.Machine, p.Message.ID)
	}
	return nil
}

func (f *fold) corrected(p *remoteMessage, e events.RemoteReceiptChanged) {
	if !bus.ReceiptState(e.History[len(e.History)-1].State).Final() {
		p.StillPending, p.Report.Unanswered = true, false
		p.Report.Detail = fmt.Sprintf("it was given up here, but machine %s still has it, and it may run or be running; this receipt is corrected when it ends", p.To.Machine)
		f.touchRemote(p)
		return
	}
	p.Abandoned, p.StillPending = false, false
	f.report(p, e)
	f.remoteSettled(p)
	f.followRemote(p)
}
