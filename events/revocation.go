package events

// MemberRevoked records, on BusSession, that this machine has acted on the revocation of a member's key.
type MemberRevoked struct {
	Machine Machine `msgpack:"m" json:"machine"`
	Key     string  `msgpack:"k" json:"key"`
}

// SenderRevoked says that a machine which has messages pending for the frame's session, or has sealed it, was revoked.
// Those messages get no further attempt, and a seal that only it has asked for is lifted.
type SenderRevoked struct {
	Machine Machine `msgpack:"m" json:"machine"`
}

// RosterAwaited holds back what other machines have asked for until a time, since the hub may have revoked
// them while this daemon was down. The zero time ends the wait. It is logged on BusSession.
type RosterAwaited struct {
	Until Time `msgpack:"u,omitempty" json:"until,omitempty"`
}

func (MemberRevoked) kind() Kind { return "member_revoked" }
func (SenderRevoked) kind() Kind { return "sender_revoked" }
func (RosterAwaited) kind() Kind { return "roster_awaited" }

func init() { register(MemberRevoked{}, SenderRevoked{}, RosterAwaited{}) }
