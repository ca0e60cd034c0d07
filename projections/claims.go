package projections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// claim is held by Session, or if that is empty by Process.
type claim struct {
	Session events.SessionID `msgpack:"session"`
	Token   uint64           `msgpack:"token"`
	At      events.Time      `msgpack:"at"`
	Process events.Process   `msgpack:"process,omitempty"`
	Program string           `msgpack:"program,omitempty"`
}

var claimKind = kind{
	apply:      func(f *fold, s *session, e events.Event) { applyToClaim(f, s.id, e) },
	applyToBus: func(f *fold, e events.Event) { applyToClaim(f, "", e) },
}

func applyToClaim(f *fold, holder events.SessionID, e events.Event) {
	switch e := e.(type) {
	case events.Claimed:
		f.HeldClaims[e.Name], f.Token = claim{holder, e.Token, f.now, e.Process, e.Program}, max(f.Token, e.Token)
	case events.Released:
		delete(f.HeldClaims, e.Name)
	}
}

// Claim returns a claim as it is held, or the zero Claim.
func (st *State) Claim(name events.ClaimName) bus.Claim {
	c, held := st.HeldClaims[name]
	if !held {
		return bus.Claim{}
	}
	view := bus.Claim{Name: name, Token: c.Token, SessionID: c.Session, ClaimedAt: TimeOf(c.At)}
	if s := st.Sessions[c.Session]; s != nil {
		view.Holder, view.ExecutionState, view.StateReason = s.view.Name, s.view.ExecutionState, s.view.StateReason
	} else {
		view.PID, view.Holder, view.ExecutionState = &c.Process.PID, bus.Text(c.Program), bus.Running
		view.StateReason = fmt.Sprintf("process %d has not been seen to end", c.Process.PID)
	}
	return view
}

// Claims returns every claim that is held, by name.
func (st *State) Claims() []bus.Claim {
	all := []bus.Claim{}
	for _, name := range slices.Sorted(maps.Keys(st.HeldClaims)) {
		all = append(all, st.Claim(name))
	}
	return all
}

// TakeClaim gives a session a claim that is free, or whose holder is gone. The holder's files must have just been read.
type TakeClaim struct {
	Name    events.ClaimName
	Session events.SessionID
}

func (c TakeClaim) decide(d *decision) error {
	switch taker, held := d.Current(c.Session), d.Claim(c.Name); {
	case checkClaimName(c.Name) != nil:
		return checkClaimName(c.Name)
	case taker.ExecutionState == bus.Gone:
		return conflict("%s is gone, so it cannot hold a claim", label(taker))
	case held.SessionID == taker.SessionID:
	case !CanBeTaken(held):
		return claimed(held)
	default:
		d.log(taker.SessionID, events.Claimed{Name: c.Name, Token: d.Token + 1})
	}
	return nil
}

// TakeClaimForProcess is TakeClaim for the process that a request names.
type TakeClaimForProcess struct {
	Request bus.ClaimRequest
	// Process is the one that has that pid here, or zero if none has. Ancestors are its parent, that one's parent and so on.
	Process   events.Process
	Ancestors []int
}

func (c TakeClaimForProcess) decide(d *decision) error {
	name, asked := c.Request.Name, c.Request.Process
	switch held := d.Claim(name); {
	case checkClaimName(name) != nil:
		return checkClaimName(name)
	case c.Request.Session != "":
		return badRequest("a claim is held by a session or by a process, not by both")
	case c.Process.PID == 0 || asked.Start != "" && asked.Start != c.Process.Start:
		return conflict("the daemon does not see process %d, so it could not tell when that ends; it may have ended, or be in a container or sandbox", asked.PID)
	case d.HeldClaims[name].Process == c.Process:
	case held.PID != nil && slices.Contains(c.Ancestors, *held.PID) && c.Request.Wait:
		return bus.Errorf(bus.CodeDeadlock, "this wait could never end: %q is held by process %d, which this command runs in", name, *held.PID)
	case !CanBeTaken(held):
		return claimed(held)
	default:
		d.log(events.BusSession, events.Claimed{Name: name, Token: d.Token + 1, Process: c.Process, Program: events.Preview(asked.Program)})
	}
	return nil
}

func (d *decision) releaseClaimsOf(p events.Process) {
	for _, name := range slices.Sorted(maps.Keys(d.HeldClaims)) {
		if c := d.HeldClaims[name]; c.Session == "" && c.Process == p {
			d.log(events.BusSession, events.Released{Name: name})
		}
	}
}

// CanBeTaken reports whether another may take a claim.
func CanBeTaken(c bus.Claim) bool { return c.Token == 0 || c.ExecutionState == bus.Gone }

func init() { rule("release", release, released) }

func release(d *decision, c Call, request bus.ReleaseRequest) error {
	switch held := d.Claim(request.Name); {
	case held.Token == 0:
	case !request.Force && (held.SessionID != d.Successor(c.Session) || d.HeldClaims[request.Name].Process.PID != request.PID):
		return claimed(held)
	default:
		d.log(cmp.Or(held.SessionID, events.BusSession), events.Released{Name: request.Name})
	}
	return checkClaimName(request.Name)
}

func released(st *State, c Call, request bus.ReleaseRequest) bus.Released {
	return bus.Released{Name: request.Name, Released: st.served(c.Key).Changed}
}

func checkClaimName(name bus.ClaimName) error {
	if strings.TrimSpace(string(name)) == "" || len(name) > maxName {
		return badRequest("a claim's name has 1 to %d bytes", maxName)
	}
	return nil
}

func claimed(c bus.Claim) error {
	return bus.Errorf(bus.CodeClaimed, "%q is held by %s, which is %s: %s",
		c.Name, strings.TrimSpace(string(c.Holder)+" "+string(c.SessionID)), c.ExecutionState, c.StateReason)
}
