package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// membership is how this machine stands with a hub.
type membership struct {
	// changing is held by join, leave and accept, and guards saved and stop.
	changing sync.Mutex
	saved    *link.Membership
	stop     func()

	// link is nil unless the machine is a member.
	link atomic.Pointer[link.Link]
	// damage says why the membership on disk could not be read.
	damage atomic.Pointer[error]
}

// link returns the link to the hub, or nil.
func (s *Service) link() *link.Link { return s.member.link.Load() }

// linked returns the link, or says that a machine cannot be reached without one.
func (s *Service) linked(to bus.Machine) (*link.Link, error) {
	if l := s.link(); l != nil {
		return l, nil
	}
	return nil, bus.Errorf(bus.CodeUnavailable, "machine %s is out of reach: this one is no member of a hub", to)
}

func (s *Service) machine() bus.Machine { return engine.Query(s.Engine, (*projections.State).Machine) }

// Link connects to the hub that the machine has joined. It takes what link.Load
// returned: a machine whose membership is damaged works alone, and says so.
func (s *Service) Link(m *link.Membership, damage error) {
	s.member.changing.Lock()
	defer s.member.changing.Unlock()
	if damage != nil {
		s.Logger.Warn("cannot join the hub", "cause", damage)
		s.member.damage.Store(&damage)
	} else if m != nil {
		s.startLink(m)
	}
}

// Unlink tells the other machines that this one stops, and ends their requests.
func (s *Service) Unlink() {
	s.member.changing.Lock()
	defer s.member.changing.Unlock()
	s.stopLink()
}

func (s *Service) startLink(m *link.Membership) *link.Link {
	l := link.New(link.Options{Paths: s.Paths, Membership: *m, Host: host{s}, Version: s.Version, Logger: s.Logger})
	ctx, cancel := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	s.member.link.Store(l)
	s.member.saved, s.member.stop = m, func() {
		cancel(ErrStopping)
		running.Wait()
	}
	running.Go(func() { l.Run(ctx) })
	return l
}

func (s *Service) stopLink() {
	if s.member.stop != nil {
		s.member.stop()
		s.member.stop = nil
	}
}

// accepts reports whether this machine takes mail, seals and cancels from another.
func (s *Service) accepts(from bus.Machine) bool {
	l := s.link()
	return l != nil && projections.Accepts(l.Status().AcceptFrom, from)
}

func (s *Service) refusal(from bus.Machine) string {
	return fmt.Sprintf("machine %s does not accept mail, seals or cancels from %s; to allow them, run `ccbus accept --add %[2]s` on %[1]s", s.machine(), from)
}

func (s *Service) rename(ctx context.Context, name bus.Machine) error {
	if err := s.Engine.Rename(context.WithoutCancel(ctx), name); err != nil {
		return err
	}
	return s.Announce(s.Endpoint())
}

// Join answers join.
func (s *Service) Join(ctx context.Context, _ Call, request bus.JoinRequest) (bus.HubStatus, error) {
	s.member.changing.Lock()
	defer s.member.changing.Unlock()
	m, err := link.Join(ctx, request, s.member.saved)
	if err == nil {
		err = m.Save(s.Paths)
	}
	if err != nil {
		return bus.HubStatus{}, err
	}
	s.stopLink()
	s.member.damage.Store(nil)
	if err := s.rename(ctx, m.Name); err != nil {
		return bus.HubStatus{}, err
	}
	l := s.startLink(m)
	l.Started(ctx)
	if status := l.Status(); status.Link == bus.LinkRefused {
		return status, conflict("%s", status.Problem)
	}
	return l.Status(), nil
}

// Accept answers accept.
func (s *Service) Accept(_ context.Context, _ Call, request bus.AcceptRequest) (bus.HubStatus, error) {
	s.member.changing.Lock()
	defer s.member.changing.Unlock()
	if s.member.saved == nil {
		return bus.HubStatus{}, badRequest("this machine is no member of a hub; run `ccbus join TOKEN` first")
	}
	m := *s.member.saved
	var err error
	if m.AcceptFrom, err = projections.AcceptList(request.AcceptFrom); err == nil {
		err = m.Save(s.Paths)
	}
	if err != nil {
		return bus.HubStatus{}, err
	}
	s.member.saved = &m
	s.link().SetAcceptFrom(m.AcceptFrom)
	return s.link().Status(), nil
}

// Leave answers leave.
func (s *Service) Leave(ctx context.Context, _ Call, _ struct{}) (bus.Left, error) {
	s.member.changing.Lock()
	defer s.member.changing.Unlock()
	left := bus.Left{Left: s.member.saved != nil || s.member.damage.Load() != nil}
	if l := s.link(); l != nil {
		left.Announced = l.Leave()
		s.stopLink()
	}
	s.member.saved = nil
	s.member.link.Store(nil)
	s.member.damage.Store(nil)
	err := s.Engine.Commit(func(st *projections.State, _ events.Time) (list []events.Frame, _ error) {
		for p := range st.PendingPosts() {
			left.Abandoned++
			detail := projections.SenderLeft.Detail(p.To.Machine)
			list = append(list, engine.Frame(events.BusSession, events.Nacked{ID: p.Message.ID, Reason: events.ReasonDropped, Detail: detail}))
		}
		for _, b := range st.AskedBarriers() {
			list = append(list, engine.Frame(events.BusSession, events.RemoteBarrierClosed{ID: b.ID}))
		}
		return list, nil
	})
	if err != nil {
		return left, err
	}
	return left, errors.Join(link.Erase(s.Paths), s.rename(ctx, s.OwnName))
}

// Machines answers machines.
func (s *Service) Machines(ctx context.Context, call Call, _ struct{}) ([]bus.Member, error) {
	status, err := s.Status(ctx, call, struct{}{})
	members := []bus.Member{{
		Machine: status.Machine, IsSelf: true, State: bus.MachineOnline, Since: status.StartedAt, Version: bus.Text(s.Version), AcceptFrom: []bus.Machine{},
	}}
	if l := s.link(); l != nil {
		members = l.Members()
	}
	for i := range members {
		if members[i].IsSelf {
			members[i].Sessions = status.Sessions
		}
	}
	return members, err
}

// hubStatus is nil for a machine that is no member.
func (s *Service) hubStatus(ctx context.Context) *bus.HubStatus {
	if l := s.link(); l != nil {
		l.Started(ctx)
		return new(l.Status())
	}
	if damage := s.member.damage.Load(); damage != nil {
		return &bus.HubStatus{Machine: s.machine(), URLs: []string{}, Link: bus.LinkRefused, Problem: bus.Text((*damage).Error()), AcceptFrom: []bus.Machine{}}
	}
	return nil
}
