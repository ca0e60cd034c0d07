package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Everyone stands for every member of the hub, in a list of machines to accept.
const Everyone Machine = "all"

// JoinRequest makes this machine a member of a hub.
type JoinRequest struct {
	// Token is what `ccbus hub invite` printed. The machine takes the name in it.
	Token string `json:"token"`
	// AcceptFrom names the members whose messages, seals and cancels this machine takes. A message can
	// make an agent run code. Default: none, or the present list if the machine is a member already.
	AcceptFrom []Machine `json:"acceptFrom,omitempty"`
	// URLs replace those in the token, for a tunnel or a hub that has moved.
	URLs []string `json:"urls,omitempty"`
	// CredsFile or NkeyFile, an absolute path, logs in to a team's own cluster in
	// place of the token's key.
	CredsFile string `json:"credsFile,omitempty"`
	NkeyFile  string `json:"nkeyFile,omitempty"`
}

// LinkState says how a member stands with its hub.
type LinkState string

// The states of a link.
const (
	// LinkUp: connected.
	LinkUp LinkState = "up"
	// LinkDown: not connected, and trying. Messages for other machines wait on this machine.
	LinkDown LinkState = "down"
	// LinkRefused: the link will not connect until a person acts.
	LinkRefused LinkState = "refused"
)

// HubStatus describes this machine's membership of a hub.
type HubStatus struct {
	Machine Machine   `json:"machine"`
	URLs    []string  `json:"urls"`
	Link    LinkState `json:"link"`
	Since   Time      `json:"since"`
	// Problem says why the link is not up, or what fails though it is.
	Problem    Text      `json:"problem"`
	AcceptFrom []Machine `json:"acceptFrom"`
	// TasksFrom names the members that may start programs on this machine, with tasks and with Message.Wake.
	TasksFrom []Machine `json:"tasksFrom"`
}

// MachineState says whether a member can be reached. The sessions of one that is
// not Online read Unknown.
type MachineState string

// The states of a member.
const (
	// MachineOnline: the member was heard just now, and its sessions are current.
	MachineOnline MachineState = "online"
	// MachineUnreachable: the member has gone silent, or this machine's own link is down.
	MachineUnreachable MachineState = "unreachable"
	// MachineStopped: the member's daemon said that it was stopping.
	MachineStopped MachineState = "stopped"
	// MachineIncompatible: the member runs a version of ccbus that cannot work with this one.
	MachineIncompatible MachineState = "incompatible"
	// MachineInvited: the member has a token, and has not been heard from.
	MachineInvited MachineState = "invited"
	// MachineLeft: the member has left the hub.
	MachineLeft MachineState = "left"
)

// Member describes one machine of a hub.
type Member struct {
	Machine Machine      `json:"machine"`
	IsSelf  bool         `json:"isSelf"`
	State   MachineState `json:"state"`
	// Detail says why the member is not online.
	Detail Text `json:"detail"`
	// Since is when the member connected to the hub. If the member is not online, Since is when it was last heard.
	Since    Time `json:"since"`
	Version  Text `json:"version"`
	Sessions int  `json:"sessions"`
	// Tasks counts the member's tasks that have a worker or will get one without a person. Workers has its agent profiles. Both are as last heard.
	Tasks   int          `json:"tasks"`
	Workers []WorkerRoom `json:"workers"`
	// WaitingMail counts the messages that the member has not taken yet, as each sender last reported them.
	WaitingMail int       `json:"waitingMail"`
	AcceptFrom  []Machine `json:"acceptFrom"`
	// TasksFrom names the members that may start programs on this one.
	TasksFrom []Machine `json:"tasksFrom"`
}

// WorkerRoom says how many workers one agent profile of a member has, and may have.
type WorkerRoom struct {
	Profile AgentName  `json:"profile"`
	Client  ClientName `json:"client"`
	Max     int        `json:"max"`
	Busy    int        `json:"busy"`
	// IsLimited says that the profile's account is at a usage limit.
	IsLimited bool `json:"isLimited"`
}

var joinVerb = wire.Declare[JoinRequest, HubStatus]("join", "The [link to the hub](commands.md#join)")

// Join checks a token against its hub, and returns once the machine is a member.
// A member may join again with its own token, to change URLs or credentials.
func (c *Client) Join(ctx context.Context, request JoinRequest) (HubStatus, error) {
	return call(ctx, c, joinVerb, request)
}

// AcceptRequest replaces the list of members that this machine accepts, the list of those that may start programs on it, or both.
type AcceptRequest struct {
	// AcceptFrom stays as it is if it is nil and TasksFrom is not. A member that leaves this list leaves the other too.
	AcceptFrom []Machine `json:"acceptFrom"`
	// TasksFrom stays as it is if it is nil. Its members are added to AcceptFrom.
	TasksFrom []Machine `json:"tasksFrom,omitzero"`
}

var acceptVerb = wire.Declare[AcceptRequest, HubStatus]("accept", "The link to the hub. `acceptFrom` and `tasksFrom` replace their lists. With `tasksFrom`, a null `acceptFrom` keeps its list")

// AcceptFrom replaces the list of members whose messages, seals and cancels this machine takes.
// Messages that the machine has already taken stay. It lets no member start programs.
func (c *Client) AcceptFrom(ctx context.Context, machines ...Machine) (HubStatus, error) {
	return c.Accept(ctx, AcceptRequest{AcceptFrom: machines})
}

// AcceptTasksFrom replaces the list of members that may start programs on this machine, with tasks and
// with Message.Wake. No permission prompt stands in their way. The machine then takes their messages too.
func (c *Client) AcceptTasksFrom(ctx context.Context, machines ...Machine) (HubStatus, error) {
	return c.Accept(ctx, AcceptRequest{TasksFrom: append([]Machine{}, machines...)})
}

// Accept does the work of AcceptFrom and AcceptTasksFrom in one step.
func (c *Client) Accept(ctx context.Context, request AcceptRequest) (HubStatus, error) {
	return call(ctx, c, acceptVerb, request)
}

// Left answers Leave.
type Left struct {
	// Left is false if the machine was no member.
	Left bool `json:"left"`
	// Announced is false if the hub was out of reach, so that the other members still wait for this machine.
	Announced bool `json:"announced"`
	// Abandoned counts this machine's messages for other machines that were not final, and are now nacked.
	Abandoned int `json:"abandoned"`
}

var leaveVerb = wire.Declare[struct{}, Left]("leave", "As the command's JSON")

// Leave ends the membership, and deletes the machine's keys.
func (c *Client) Leave(ctx context.Context) (Left, error) {
	return call(ctx, c, leaveVerb, struct{}{})
}

var machinesVerb = wire.Declare[struct{}, []Member]("machines", "As the command's JSON")

// Machines lists the members of the hub by name, or this machine alone without one.
func (c *Client) Machines(ctx context.Context) ([]Member, error) {
	return call(ctx, c, machinesVerb, struct{}{})
}
