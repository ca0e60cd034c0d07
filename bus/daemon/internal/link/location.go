package link

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// routeEvery is how often the way to the owners of pending messages is looked at.
const routeEvery = time.Second

// Route says how the way to a machine stands.
func (l *Link) Route(to bus.Machine) events.Route {
	p := l.peer(to)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hub.Route(p.facts())
}

// keepRoutes has the host log how the way to each owner stands, while the outbox is not empty. An obstacle counts once
// it has been seen twice, so that a link which is only connecting changes no receipt.
func (l *Link) keepRoutes(ctx context.Context) {
	for before := (projections.Routes{}); ctx.Err() == nil; {
		seen := projections.Routes{}
		for owner := range l.Host.Waiting() {
			seen[owner] = l.Route(owner)
		}
		lasting := maps.Clone(seen)
		maps.DeleteFunc(lasting, func(owner bus.Machine, route events.Route) bool {
			return route != events.RouteOnline && route != before[owner]
		})
		if before = seen; len(seen) == 0 {
			select {
			case <-ctx.Done():
			case <-l.routeDue:
			}
		} else if err := l.Host.Locate(lasting); err != nil {
			l.Logger.Warn("cannot log where the messages for other machines are", "cause", err)
		}
		sleep(ctx, routeEvery)
	}
}

// departures returns the part of the peer's outbox that may be published, once the log says that it may have left.
func (k *copier) departures() ([]Outgoing, error) {
	owner := k.p.Name
	outbox := k.c.Host.Outbox(owner)
	if slices.ContainsFunc(outbox, hasNotLeft) {
		if err := k.c.Host.Locate(projections.Depart{Owner: owner, Route: k.c.Route(owner)}); err != nil {
			return nil, err
		}
		// A message may have been cancelled since the first look, or stored since the commit.
		outbox = k.c.Host.Outbox(owner)
	}
	if i := slices.IndexFunc(outbox, hasNotLeft); i >= 0 {
		outbox = outbox[:i]
		k.due.raise()
	}
	return slices.DeleteFunc(outbox, func(o Outgoing) bool { return o.Key != k.p.Keys.Login }), nil
}

func hasNotLeft(o Outgoing) bool { return o.HasNotLeft }
