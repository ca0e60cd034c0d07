package events

// The events of this file are about sessions of other machines, so they are logged on BusSession. There, Nacked,
// Dismissed and NoticeSettled apply to remote messages. A session's owner is the machine that hosts the session.

// Address names a session among all machines.
type Address struct {
	Machine Machine   `msgpack:"m" json:"machine"`
	Session SessionID `msgpack:"s" json:"sessionId"`
}

func (a Address) String() string { return string(a.Session) + "@" + string(a.Machine) }

// Location says where a remote message is. Package bus names the locations.
type Location string

// Route says how the way to the owner of a remote message stands.
type Route string

// The states of the way to an owner.
const (
	RouteOnline    Route = "online"
	RouteOwnerAway Route = "owner_away"
	RouteLinkDown  Route = "link_down"
	// The two machines share no protocol, and the one that is named must upgrade.
	RouteOwnerOutdated  Route = "owner_outdated"
	RouteSenderOutdated Route = "sender_outdated"
)

// RemoteMessageStored accepts a bus message for a session of another machine.
type RemoteMessageStored struct {
	Message BusMessage `msgpack:"m" json:"mail"`
	To      Address    `msgpack:"to" json:"to"`
	// Key is the owner's public key, since the owner's name may pass to another machine.
	Key string `msgpack:"k" json:"key"`
	// Route is empty in a log of the first release.
	Route Route `msgpack:"r,omitempty" json:"route,omitempty"`
}

// RemoteMessagesLocated says where some pending remote messages are. Without a Location, only their Route has changed.
type RemoteMessagesLocated struct {
	IDs      []MessageID `msgpack:"ids" json:"ids"`
	Location Location    `msgpack:"l,omitempty" json:"location,omitempty"`
	Route    Route       `msgpack:"r" json:"route"`
}

// RemoteReceiptChanged is the owner's receipt for a remote message. Its times are by the owner's clock.
type RemoteReceiptChanged struct {
	ID MessageID `msgpack:"id" json:"id"`
	// Revision is counted by the owner, and orders the owner's reports.
	Revision    uint64    `msgpack:"v" json:"revision"`
	Session     SessionID `msgpack:"s" json:"sessionId"`
	History     []Step    `msgpack:"h" json:"history"`
	Detail      string    `msgpack:"d,omitempty" json:"detail,omitempty"`
	NeedsPerson bool      `msgpack:"p,omitempty" json:"needsPerson,omitempty"`
	Attempts    int       `msgpack:"n,omitempty" json:"attempts,omitempty"`
	RetryAt     Time      `msgpack:"rt,omitempty" json:"retryAt,omitempty"`
	Generation  uint64    `msgpack:"g,omitempty" json:"generation,omitempty"`
	Reply       string    `msgpack:"r,omitempty" json:"reply,omitempty"`
	Replies     []string  `msgpack:"rs,omitempty" json:"replies,omitempty"`
	Tokens      Tokens    `msgpack:"tk,omitempty" json:"tokens,omitzero"`
	Background  bool      `msgpack:"bg,omitempty" json:"background,omitempty"`
	Unanswered  bool      `msgpack:"u,omitempty" json:"unanswered,omitempty"`
	ResentAs    MessageID `msgpack:"ra,omitempty" json:"resentAs,omitempty"`
	MovedTo     SessionID `msgpack:"mt,omitempty" json:"movedTo,omitempty"`
	// Corrects means that the report is for a message that its sender had given up.
	Corrects bool `msgpack:"c,omitempty" json:"corrects,omitempty"`
}

// Step is one state in the history of a remote message. The last step is the present state.
type Step struct {
	At     Time   `msgpack:"at" json:"at"`
	State  string `msgpack:"s" json:"state"`
	Reason Reason `msgpack:"r,omitempty" json:"reason"`
}

// RemoteBarrierRequested is logged before the owner is asked for a barrier, so that the owner can be
// told to lift the barrier even if its caller or this daemon dies.
type RemoteBarrierRequested struct {
	ID     BarrierID `msgpack:"id" json:"id"`
	On     Address   `msgpack:"on" json:"on"`
	Caller Process   `msgpack:"c,omitempty" json:"caller,omitzero"`
	By     Party     `msgpack:"by,omitempty" json:"by"`
	// Awaited lists this machine's messages for the session that are pending.
	Awaited []MessageID `msgpack:"a,omitempty" json:"awaited,omitempty"`
	// Key is the same in each repeat of the request.
	Key RequestKey `msgpack:"k,omitempty" json:"key,omitempty"`
}

// RemoteBarrierActed says that the command of a remote barrier has run. It is logged before the owner is asked for the verdict.
type RemoteBarrierActed struct {
	ID BarrierID `msgpack:"id" json:"id"`
}

// RemoteBarrierGivenUp says that nobody waits for a remote barrier any more. Its owner must be told to lift it or,
// after RemoteBarrierActed, to conclude it and keep its seal.
type RemoteBarrierGivenUp struct {
	ID BarrierID `msgpack:"id" json:"id"`
}

// RemoteBarrierClosed says that the owner has ended a remote barrier.
type RemoteBarrierClosed struct {
	ID BarrierID `msgpack:"id" json:"id"`
	// The rest is the owner's verdict, with the fields of bus.BarrierResult. It is empty if the owner gave none.
	OK         bool   `msgpack:"ok,omitempty" json:"ok,omitempty"`
	Reason     string `msgpack:"r,omitempty" json:"reason,omitempty"`
	Detail     string `msgpack:"d,omitempty" json:"detail,omitempty"`
	Head       string `msgpack:"h,omitempty" json:"head,omitempty"`
	Generation uint64 `msgpack:"g,omitempty" json:"generation,omitempty"`
}

func (RemoteMessageStored) kind() Kind    { return "mail_posted" }
func (RemoteMessagesLocated) kind() Kind  { return "mail_located" }
func (RemoteReceiptChanged) kind() Kind   { return "mail_reported" }
func (RemoteBarrierRequested) kind() Kind { return "barrier_asked" }
func (RemoteBarrierActed) kind() Kind     { return "barrier_acted" }
func (RemoteBarrierGivenUp) kind() Kind   { return "barrier_given_up" }
func (RemoteBarrierClosed) kind() Kind    { return "barrier_closed" }

func init() {
	register(RemoteMessageStored{}, RemoteMessagesLocated{}, RemoteReceiptChanged{}, RemoteBarrierRequested{},
		RemoteBarrierActed{}, RemoteBarrierGivenUp{}, RemoteBarrierClosed{})
}
