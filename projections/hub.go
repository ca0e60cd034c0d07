package projections

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// Accepts reports whether a list of machines to accept covers a machine.
func Accepts(list []bus.Machine, machine bus.Machine) bool {
	return slices.Contains(list, bus.Everyone) || slices.Contains(list, machine)
}

// AcceptList checks a list of machines to accept, and returns it sorted. A name
// need not be a member's yet.
func AcceptList(names []bus.Machine) ([]bus.Machine, error) {
	list := slices.Compact(slices.Sorted(slices.Values(names)))
	if len(list) == 0 || slices.Equal(list, []bus.Machine{events.NoMachines}) {
		return []bus.Machine{}, nil
	}
	if slices.Equal(list, []bus.Machine{bus.Everyone}) {
		return list, nil
	}
	for _, name := range list {
		if name == bus.Everyone || name == events.NoMachines {
			return nil, bus.Errorf(bus.CodeBadRequest, "%q stands alone, and not in a list of machines", name)
		}
		if err := events.CheckMachineName(name); err != nil {
			return nil, bus.Errorf(bus.CodeBadRequest, "%v", err)
		}
	}
	return list, nil
}

// PublicSession returns s as every member of a hub may see it: without the text of any
// message. The title goes too, since a client may take it from the first prompt.
func PublicSession(s bus.Session) bus.Session {
	if s.Title = ""; s.WaitingFor != nil {
		s.WaitingFor = &bus.WaitingFor{Kind: s.WaitingFor.Kind, Since: s.WaitingFor.Since}
	}
	return s
}

// PublicReceipt returns r as every member of a hub may see it: without the text of any
// message. The detail goes too, since it may quote the agent.
func PublicReceipt(r bus.Receipt) bus.Receipt {
	r.Preview, r.Detail, r.Reply, r.Replies = "", "", "", nil
	return r
}

// AbandonCause says why the owner of a remote message will never report its outcome.
type AbandonCause int

// The causes for which a remote message is nacked without its owner's word.
const (
	// OwnerForgot means that the owner confirmed the message, and now does not know its id.
	OwnerForgot AbandonCause = iota
	// OwnerLeft means that the owner has left the hub, or was revoked.
	OwnerLeft
	// SenderRevoked means that the hub has revoked this machine.
	SenderRevoked
	// SenderLeft means that this machine has left the hub.
	SenderLeft
)

// Detail returns the sentence for the receipt of a message that was abandoned for this cause.
func (c AbandonCause) Detail(owner bus.Machine) string {
	return fmt.Sprintf([...]string{
		OwnerForgot:   "machine %s took it, and no longer has a record of it",
		OwnerLeft:     "machine %s is no longer a member of the hub, so what became of the message there cannot be learned",
		SenderRevoked: "this machine was revoked, so what became of the message on %s cannot be learned",
		SenderLeft:    "this machine left the hub, so what became of the message on %s cannot be learned",
	}[c], owner)
}
