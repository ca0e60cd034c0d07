package service

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("join", (*request).join)
	handle("accept", (*request).accept)
	handle("leave", (*request).leave)
	handle("machines", (*request).machines)
}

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
func (s *Service) link() *link.Link { return s.membership.link.Load() }

// linkTo returns the link, or says that a machine cannot be reached without one.
func (s *Service) linkTo(to bus.Machine) (*link.Link, error) {
	if l := s.link(); l != nil {
		return l, nil
	}
	return nil, projections.NoHub(to)
}

func (s *Service) startLink(m *link.Membership, hasJoined bool) *link.Link {
	l := link.New(link.Options{Paths: s.Paths, Membership: *m, HasJoined: hasJoined, Host: host{s}, Replayable: replayableCalls, Version: s.Version, Logger: s.Logger})
	ctx, cancel := context.WithCancelCause(context.Background())
	var running sync.WaitGroup
	s.membership.link.Store(l)
	s.membership.saved, s.membership.stop = m, func() {
		cancel(ErrStopping)
		running.Wait()
	}
	running.Go(func() { l.Run(ctx) })
	return l
}

func (s *Service) stopLink() {
	if s.membership.stop != nil {
		s.membership.stop()
		s.membership.stop = nil
	}
}

// save puts a membership on disk, and its settings in the log.
func (s *Service) save(m *link.Membership) error {
	if err := m.Save(s.Paths); err != nil {
		return err
	}
	return s.configure(m)
}

func (s *Service) rename(ctx context.Context, name bus.Machine) error {
	if err := s.Engine.Rename(context.WithoutCancel(ctx), name); err != nil {
		return err
	}
	return s.Announce(s.Endpoint())
}

func (r *request) join(ctx context.Context, request bus.JoinRequest) (bus.HubStatus, error) {
	r.membership.changing.Lock()
	defer r.membership.changing.Unlock()
	m, err := link.Join(ctx, request, cmp.Or(r.membership.saved, link.Former(r.Paths)))
	if err == nil {
		err = r.save(m)
	}
	if err != nil {
		return bus.HubStatus{}, err
	}
	r.stopLink()
	r.membership.damage.Store(nil)
	if err := r.rename(ctx, m.Name); err != nil {
		return bus.HubStatus{}, err
	}
	l := r.startLink(m, true)
	l.Started(ctx)
	return l.Status(), projections.CheckJoined(l.Status())
}

func (r *request) accept(_ context.Context, request bus.AcceptRequest) (bus.HubStatus, error) {
	r.membership.changing.Lock()
	defer r.membership.changing.Unlock()
	if r.membership.saved == nil {
		return bus.HubStatus{}, projections.ErrNoMember
	}
	trust, err := r.membership.saved.Changed(request)
	if err == nil {
		err = r.setTrust(trust)
	}
	return r.link().Status(), err
}

// setTrust changes what the machine takes from the others. The caller holds changing.
func (s *Service) setTrust(trust projections.Trust) error {
	m := *s.membership.saved
	m.Trust = trust
	if err := s.save(&m); err != nil {
		return err
	}
	s.membership.saved = &m
	s.link().SetTrust(trust)
	return nil
}

// endGrant takes the grant from a member that has been revoked. The link calls it, and tries again if it fails.
func (s *Service) endGrant(revoked bus.Machine) error {
	if !query(s, (*projections.State).GrantsByName, revoked) {
		return nil
	}
	// Whoever holds the lock may be waiting for the link to end.
	if !s.membership.changing.TryLock() {
		return errors.New("the membership is being changed")
	}
	defer s.membership.changing.Unlock()
	s.Logger.Warn("a revoked machine has lost its grant for tasks", "machine", revoked)
	return s.setTrust(s.membership.saved.Without(revoked))
}

func (r *request) leave(ctx context.Context, _ struct{}) (bus.Left, error) {
	r.membership.changing.Lock()
	defer r.membership.changing.Unlock()
	left := bus.Left{Left: r.membership.saved != nil || r.membership.damage.Load() != nil}
	if l := r.link(); l != nil {
		if err := r.membership.saved.KeepHome(r.Paths); err != nil {
			return bus.Left{}, err
		}
		l.Leave()
		r.stopLink()
		left.Announced = l.SaidGoodbye()
	}
	r.membership.saved = nil
	r.membership.link.Store(nil)
	r.membership.damage.Store(nil)
	frames, err := r.Engine.Commit(projections.LeaveHub{})
	left.Abandoned = projections.CountAbandoned(frames)
	if err != nil {
		return left, err
	}
	return left, errors.Join(link.Erase(r.Paths), r.configure(nil), r.rename(ctx, bus.Machine(r.Config().Machine)))
}

func (r *request) machines(ctx context.Context, _ struct{}) ([]bus.Member, error) {
	status, err := r.status(ctx, struct{}{})
	members := projections.Alone(status)
	if l := r.link(); l != nil {
		members = l.Members(ctx)
	}
	for i := range members {
		if members[i].IsSelf {
			members[i] = host{r.Service}.Workload().AddedTo(members[i])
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
	if damage := s.membership.damage.Load(); damage != nil {
		return projections.DamagedMembership(s.machine(), *damage)
	}
	return nil
}
