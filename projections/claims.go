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

// claim is held by one of Session, Process and Bidder.
type claim struct {
	Session events.SessionID `msgpack:"session"`
	Token   uint64           `msgpack:"token"`
	At      events.Time      `msgpack:"at"`
	Process events.Process   `msgpack:"process,omitempty"`
	Program string           `msgpack:"program,omitempty"`
	Bidder  events.Bidder    `msgpack:"bidder,omitempty"`
}

func (c claim) isElsewhere() bool { return c.Bidder.Bid != "" }

// isOf reports whether the holder is a session of this machine, or with no session a process of this machine.
func (c claim) isOf(session events.SessionID, pid int) bool {
	return !c.isElsewhere() && c.Session == session && c.Process.PID == pid
}

var claimKind = kind{
	apply:      func(f *fold, s *session, e events.Event) { applyToClaim(f, s.id, e) },
	applyToBus: func(f *fold, e events.Event) { applyToClaim(f, "", e) },
	prune:      pruneEndedBids,
}

func applyToClaim(f *fold, holder events.SessionID, e events.Event) {
	switch e := e.(type) {
	case events.Claimed:
		f.HeldClaims[e.Name], f.Token = claim{holder, e.Token, f.now, e.Process, e.Program, e.Bidder}, max(f.Token, e.Token)
	case events.Released:
		if c := f.HeldClaims[e.Name]; c.isElsewhere() {
			f.endBid(c.Bidder.Machine, c.Bidder.Bid, false)
		}
		delete(f.HeldClaims, e.Name)
	case events.BidWithdrawn:
		f.bidWithdrawn(e)
	}
}

// Claim returns a claim as it is held, or the zero Claim.
func (st *State) Claim(name events.ClaimName) bus.Claim {
	c, held := st.HeldClaims[name]
	if !held {
		return bus.Claim{}
	}
	return st.claimView(name, c)
}

func (st *State) claimView(name events.ClaimName, c claim) bus.Claim {
	view := bus.Claim{Name: name, Home: st.machine, Token: c.Token, Machine: st.machine, SessionID: c.Session, ClaimedAt: TimeOf(c.At)}
	if by := c.Bidder; c.isElsewhere() {
		view.Machine, view.SessionID, view.Holder = by.Machine, by.Session, bus.Text(by.Label)
		view.ExecutionState, view.StateReason = bus.Unknown, "its machine has not been asked"
		if by.PID != 0 {
			view.PID = &by.PID
		}
	} else if s := st.Sessions[c.Session]; s != nil {
		view.Holder, view.ExecutionState, view.StateReason = s.view.Name, s.view.ExecutionState, s.view.StateReason
	} else {
		view.PID, view.Holder, view.ExecutionState = &c.Process.PID, bus.Text(c.Program), bus.Running
		view.StateReason = fmt.Sprintf("process %d has not been seen to end", c.Process.PID)
	}
	return view
}

// Claims returns every claim that is held and whose home is this machine, by name.
func (st *State) Claims() []bus.Claim {
	all := []bus.Claim{}
	for _, name := range slices.Sorted(maps.Keys(st.HeldClaims)) {
		all = append(all, st.Claim(name))
	}
	return all
}

// ClaimsNamed returns the claim with a name if it is held, or with no name what Claims does.
func (st *State) ClaimsNamed(name events.ClaimName) []bus.Claim {
	return slices.DeleteFunc(st.Claims(), func(c bus.Claim) bool { return name != "" && c.Name != name })
}

// TakeClaim gives a session a claim that is free, or whose holder is gone. The holder's files must have just been read.
type TakeClaim struct {
	Name    events.ClaimName
	Session events.SessionID
}

func (c TakeClaim) decide(d *decision) error {
	if err := cmp.Or(checkClaimName(c.Name), d.checkSessionHolder(c.Session)); err != nil {
		return err
	}
	switch taker, held := d.Successor(c.Session), d.Claim(c.Name); {
	case d.HeldClaims[c.Name].Session == taker:
	case !CanBeTaken(held):
		return Claimed(held)
	default:
		d.log(taker, events.Claimed{Name: c.Name, Token: d.Token + 1})
	}
	return nil
}

func (st *State) checkSessionHolder(id events.SessionID) error {
	if taker := st.Current(id); taker.ExecutionState == bus.Gone {
		return conflict("%s is gone, so it cannot hold a claim", label(taker))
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
	if err := cmp.Or(checkClaimName(name), checkProcessHolder(c.Request, c.Process)); err != nil {
		return err
	}
	switch held, holder := d.Claim(name), d.HeldClaims[name].Process; {
	case holder == c.Process:
	case holder.PID != 0 && slices.Contains(c.Ancestors, holder.PID) && c.Request.Wait:
		return waitsForItself(name, holder.PID)
	case !CanBeTaken(held):
		return Claimed(held)
	default:
		d.log(events.BusSession, events.Claimed{Name: name, Token: d.Token + 1, Process: c.Process, Program: events.Preview(asked.Program)})
	}
	return nil
}

func checkProcessHolder(request bus.ClaimRequest, found events.Process) error {
	switch asked := request.Process; {
	case request.Session != "":
		return badRequest("a claim is held by a session or by a process, not by both")
	case found.PID == 0 || asked.Start != "" && asked.Start != found.Start:
		return conflict("the daemon does not see process %d, so it could not tell when that ends; it may have ended, or be in a container or sandbox", asked.PID)
	}
	return nil
}

func waitsForItself(name events.ClaimName, pid int) error {
	return bus.Errorf(bus.CodeDeadlock, "this wait could never end: %q is held by process %d, which this command runs in", name, pid)
}

// releaseClaimsOf frees the claims of a process that has ended, whatever their homes.
func (d *decision) releaseClaimsOf(p events.Process) {
	d.giveUpBids(func(b *bid) bool { return b.Claim.Session == "" && b.Claim.Process == p })
	for _, name := range slices.Sorted(maps.Keys(d.HeldClaims)) {
		if c := d.HeldClaims[name]; c.isOf("", p.PID) && c.Process == p {
			d.log(events.BusSession, events.Released{Name: name})
		}
	}
}

// CanBeTaken reports whether another may take a claim.
func CanBeTaken(c bus.Claim) bool { return c.Token == 0 || c.ExecutionState == bus.Gone }

// IsWorthAnotherTry reports whether the log has changed for a command that was refused the claim as it was seen.
func (st *State) IsWorthAnotherTry(seen bus.Claim, refused Command) bool {
	if c, isBid := refused.(TakeClaimForBid); isBid && (st.CheckAccepted(c.Bidder.Machine) != nil || st.endedBid(c.Bidder.Machine, c.Bidder.Bid) != nil) {
		return true
	}
	now := st.Claim(seen.Name)
	return now.Token != seen.Token || CanBeTaken(now) || !st.HeldClaims[seen.Name].isElsewhere() && now.SessionID != seen.SessionID
}

// IsNews reports whether a caller that waits for a claim is told again who holds it.
func IsNews(before, now bus.Claim) bool {
	return now.Token != before.Token || now.SessionID != before.SessionID || now.ExecutionState == bus.Unknown && now.StateReason != before.StateReason
}

func init() { rule("release", release, released) }

func release(d *decision, c Call, request bus.ReleaseRequest) error {
	switch held := d.HeldClaims[request.Name]; {
	case held.Token == 0:
	case !request.Force && !held.isOf(d.Successor(c.Session), request.PID):
		return Claimed(d.Claim(request.Name))
	default:
		d.log(cmp.Or(held.Session, events.BusSession), events.Released{Name: request.Name})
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

// CheckFree refuses a release by one that does not hold the claim, given what ClaimsNamed has returned.
func CheckFree(held []bus.Claim) error {
	if len(held) > 0 {
		return Claimed(held[0])
	}
	return nil
}

// Claimed is the refusal for a claim that another holds.
func Claimed(c bus.Claim) error {
	return bus.Errorf(bus.CodeClaimed, "%q is held by %s on %s, which is %s: %s",
		c.Name, strings.TrimSpace(string(c.Holder)+" "+string(c.SessionID)), c.Machine, c.ExecutionState, c.StateReason)
}
