package service

import (
	"context"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("rejoin", (*request).rejoin) }

func (r *request) rejoin(ctx context.Context, request bus.RejoinRequest) (bus.HubStatus, error) {
	r.membership.changing.Lock()
	defer r.membership.changing.Unlock()
	if r.membership.saved == nil {
		return bus.HubStatus{}, projections.ErrNoMember
	}
	m, err := r.membership.saved.At(ctx, request.URLs)
	if err == nil {
		err = m.Save(r.Paths)
	}
	if err != nil {
		return bus.HubStatus{}, err
	}
	r.stopLink()
	l := r.startLink(m, false)
	l.Started(ctx)
	return l.Status(), projections.CheckJoined(l.Status())
}

// SaveAddresses puts on disk the addresses that the link has learned from the hub.
func (s *Service) SaveAddresses() error {
	// A join or a leave can take long, and ends the link.
	if !s.membership.changing.TryLock() {
		return nil
	}
	defer s.membership.changing.Unlock()
	return s.saveAddresses()
}

// saveAddresses is SaveAddresses for a caller that holds changing.
func (s *Service) saveAddresses() error {
	l := s.link()
	if s.membership.saved == nil || l == nil {
		return nil
	}
	m, changed := l.WithAddresses(*s.membership.saved)
	if !changed {
		return nil
	}
	err := m.Save(s.Paths)
	if err == nil {
		s.membership.saved = &m
	}
	return err
}
