package link_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/bus/hub"
)

// rig is a hub of one node, in the test's process as its members are.
type rig struct {
	t   *testing.T
	ctx context.Context
	dir hub.Dir
	// address is where the hub listens, and stopHub ends it.
	address string
	stopHub func()
	// metrics is where the hub serves those from its next start.
	metrics string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	return startHub(t)
}

func startHub(t *testing.T) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, dir: hub.Dir(t.TempDir()), address: livetest.FreeAddress()}
	r.serveHub()
	t.Cleanup(func() { r.stopHub() })
	return r
}

func (r *rig) serveHub() {
	r.t.Helper()
	serving, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- hub.Serve(serving, hub.Options{Dir: r.dir, Listen: r.address, Metrics: r.metrics, Ready: func(hub.Serving) { close(ready) }})
	}()
	select {
	case err := <-ended:
		stop()
		r.t.Fatal(err)
	case <-ready:
	}
	r.stopHub = sync.OnceFunc(func() {
		stop()
		r.must(<-ended)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	livetest.Must(r.t, err)
}

func (r *rig) wantError(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (r *rig) invite(name bus.Machine) string {
	r.t.Helper()
	invitation, err := r.dir.Invite(r.ctx, name)
	r.must(err)
	return invitation.Token
}

// machine is a daemon with simulated sessions.
type machine struct {
	*rig
	*bus.Client
	daemon *daemontest.Daemon
	box    *sandbox.Sandbox
	token  string
}

// alone starts a machine that is no member.
func (r *rig) alone() *machine {
	r.t.Helper()
	box := livetest.Sandbox(r.t)
	daemon := daemontest.Start(r.t, box)
	return &machine{rig: r, Client: daemon.Client, daemon: daemon, box: box}
}

func (r *rig) member(name bus.Machine, accept ...bus.Machine) *machine {
	r.t.Helper()
	m := r.alone()
	m.join(name, accept...)
	return m
}

func (m *machine) join(name bus.Machine, accept ...bus.Machine) {
	m.t.Helper()
	m.token = m.invite(name)
	_, err := m.Join(m.ctx, bus.JoinRequest{Token: m.token, AcceptFrom: accept})
	m.must(err)
}

// pair returns a member "home", and a member "away" that accepts it and has the session "worker".
func pair(t *testing.T) (home, away *machine, worker *claudesim.Session) {
	t.Helper()
	r := newRig(t)
	home, away = r.member("home"), r.member("away", "home")
	return home, away, away.session("worker", home)
}

// session starts one, and returns once this machine and the others see it.
func (m *machine) session(name string, others ...*machine) *claudesim.Session {
	m.t.Helper()
	s, err := claudesim.Start(m.box, claudesim.Options{Name: name})
	m.must(err)
	m.t.Cleanup(func() { m.must(s.Close()) })
	for _, viewer := range append([]*machine{m}, others...) {
		viewer.wait(s.ID(), bus.UntilAlive)
	}
	return s
}

func (m *machine) wait(session string, until bus.Condition) bus.Session {
	m.t.Helper()
	view, err := m.Wait(m.ctx, bus.WaitRequest{Session: session, Until: until})
	m.must(err)
	return view
}

func (m *machine) as(s *claudesim.Session) context.Context {
	return bus.WithCaller(m.ctx, bus.Caller{SessionID: bus.SessionID(s.ID())})
}

func (m *machine) send(message bus.Message) bus.Receipt {
	m.t.Helper()
	r, err := m.Send(m.ctx, message)
	m.must(err)
	return r
}

// wantNack waits for a message to end for a reason.
func (m *machine) wantNack(id bus.MessageID, reason bus.Reason) bus.Receipt {
	m.t.Helper()
	r, err := m.Await(m.ctx, id)
	if !errors.Is(err, bus.ErrNacked) || r.Reason != reason {
		m.t.Fatalf("want %s, got %v: %+v", reason, err, r)
	}
	return r
}

func (m *machine) wantAck(id bus.MessageID) bus.Receipt {
	m.t.Helper()
	r, err := m.Await(m.ctx, id)
	m.must(err)
	return r
}

// sees waits until this machine finds another in a state.
func (m *machine) sees(name bus.Machine, state bus.MachineState) (found bus.Member) {
	m.t.Helper()
	livetest.WaitFor(m.t, string(name)+" to be "+string(state), func() bool {
		members, err := m.Machines(m.ctx)
		m.must(err)
		for _, member := range members {
			if member.Machine == name {
				found = member
			}
		}
		return found.State == state
	})
	return found
}

// occupy has a session begin a turn that lasts until it is released.
func (m *machine) occupy(s *claudesim.Session) (release func()) {
	m.t.Helper()
	released := make(chan struct{})
	s.Script(claudesim.Turn{claudesim.Tool(claudesim.On(released)), claudesim.Reply("done")})
	s.Type("work")
	m.must(s.WaitStatus(m.ctx, claudesim.Busy))
	return func() { close(released) }
}

// seesProblem waits until this machine's link has a problem with some words in it.
func (m *machine) seesProblem(words string) (hub bus.HubStatus) {
	m.t.Helper()
	livetest.WaitFor(m.t, "a problem with "+words, func() bool {
		status, err := m.Status(m.ctx)
		m.must(err)
		hub = *status.Hub
		return strings.Contains(string(hub.Problem), words)
	})
	return hub
}

func (r *rig) eventually(what string, try func() error) {
	r.t.Helper()
	livetest.WaitFor(r.t, what, func() bool { return try() == nil })
}
