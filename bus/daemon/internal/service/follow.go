package service

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

func init() { handle("follow", (*request).relay) }

// needs follows some other machines, or all of them, until the request ends.
func (r *request) needs(ctx context.Context, machines ...bus.Machine) {
	if hub := r.hub(ctx); hub != nil {
		context.AfterFunc(ctx, hub.Follow(ctx, machines...))
	}
}

// lastKnown returns a session of any machine for a list, which does without it if it is not known.
func (s *Service) lastKnown(machine bus.Machine, id bus.SessionID) bus.Session {
	if l := s.link(); l != nil && l.Knows(machine) {
		defer l.Follow(context.Background(), machine)()
	}
	view, _ := s.ownerOf(machine).current(id)
	return view
}

func (r *request) relay(ctx context.Context, request bus.FollowRequest) (struct{}, error) {
	hub := r.hub(ctx)
	if hub == nil {
		return struct{}{}, nil
	}
	if request.Tasks && request.Machine != r.machine() {
		hub.RelayTasks(ctx)
	}
	switch machine, elsewhere := r.machineBehind(request.Machine, request.SessionID); {
	case !elsewhere:
	case machine == bus.Everyone:
		hub.Relay(ctx, request.ReceiptsSince.Time)
	default:
		hub.Relay(ctx, request.ReceiptsSince.Time, machine)
	}
	return struct{}{}, r.Store.Views.Flush()
}

// machineBehind returns the other member, or bus.Everyone, that has the views of a machine and a session. Either may be empty, for any.
func (s *Service) machineBehind(machine bus.Machine, session bus.SessionID) (_ bus.Machine, elsewhere bool) {
	l := s.link()
	if l == nil {
		return "", false
	} else if machine != "" {
		return machine, l.Knows(machine)
	}
	if _, isOwn := s.view(session); isOwn {
		return "", false
	}
	if owner, known := l.OwnerOf(session); known {
		return owner, true
	}
	return bus.Everyone, true
}

func (h host) Watched(ctx context.Context) (machines []bus.Machine) {
	for _, filter := range slices.Compact(slices.Sorted(slices.Values(h.s.Store.Subscribed(ctx)))) {
		h.s.serveTaskSubscriber(filter)
		if !server.SubjectsCollide(filter, wire.SessionSubject("*", "*")) && !server.SubjectsCollide(filter, wire.ReceiptSubject("*", "*", "*")) {
			continue
		}
		// Both kinds of subject have the machine and the session as their third and fourth tokens.
		tokens := append(strings.Split(filter, "."), "", "", "")
		for i, token := range tokens {
			if !events.SubjectSafe(token) {
				tokens[i] = ""
			}
		}
		if machine, elsewhere := h.s.machineBehind(bus.Machine(tokens[2]), bus.SessionID(tokens[3])); elsewhere {
			machines = append(machines, machine)
		}
	}
	return machines
}

func (h host) Withdraw(machines []bus.Machine) error {
	return h.s.Engine.Withdraw(context.Background(), machines)
}
