package projections

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A remote message that is stored while it cannot go is at its sender. The link publishes no such message: it commits
// Depart first. So the log knows which messages have never left, and a send to an owner that is online logs nothing more.

// Route says how the way to a member stands. m is nil for a machine that is no member.
func (h *HubLink) Route(m *MemberFacts) events.Route {
	switch {
	case h.Link != bus.LinkUp:
		return events.RouteLinkDown
	case m == nil:
	case m.Last.Incompatible() && m.Last.Protocol < HubProtocol:
		return events.RouteOwnerOutdated
	case m.Last.Incompatible():
		return events.RouteSenderOutdated
	case m.Live:
		return events.RouteOnline
	}
	return events.RouteOwnerAway
}

// firstLocation is where a message is when it has just been stored.
func firstLocation(route events.Route) bus.Location {
	if route == events.RouteLinkDown || route == events.RouteOwnerOutdated || route == events.RouteSenderOutdated {
		return bus.AtSender
	}
	return bus.InTransit
}

// location is empty for a message that is final. One from a log that has no locations may have left.
func (p *remoteMessage) location() bus.Location {
	switch {
	case p.state().Final():
		return ""
	case p.withOwner():
		return bus.AtOwner
	}
	return cmp.Or(p.Location, bus.InTransit)
}

// detail says where a pending message is, and what keeps it there.
func (p *remoteMessage) detail() string {
	owner := "machine " + string(p.To.Machine)
	var obstacle string
	switch p.Route {
	case events.RouteOwnerAway:
		obstacle = owner + " is away, and "
	case events.RouteLinkDown:
		obstacle = "this machine's link to the hub is down, and "
	case events.RouteOwnerOutdated:
		obstacle = owner + " must upgrade ccbus, and "
	case events.RouteSenderOutdated:
		obstacle = "this machine must upgrade ccbus to work with " + owner + ", and "
	default:
	}
	switch at := p.location(); {
	case at == "" || at == bus.AtOwner && obstacle == "":
		return p.Report.Detail
	case at == bus.AtOwner:
		return strings.TrimPrefix(p.Report.Detail+"; "+obstacle+"this is the last that was heard of the message", "; ")
	case at == bus.AtSender:
		return obstacle + "the message has not left this machine, so it can be cancelled"
	case p.Route == events.RouteOnline:
		return "it has been handed over to " + owner + ", which is online and has yet to confirm it"
	case at == bus.InHub && p.Route == events.RouteOwnerAway:
		return obstacle + "the message waits in the hub"
	case at == bus.InHub:
		return obstacle + "the message was in the hub when that was last heard"
	}
	return obstacle + "the message may have left this machine; " + owner + " has not confirmed it"
}

// Routes logs how the way to some owners stands, for each pending message whose receipt says otherwise.
type Routes map[bus.Machine]events.Route

func (c Routes) decide(d *decision) error {
	changed := map[events.Route][]events.MessageID{}
	for _, p := range d.Outbox.Pending {
		if route, given := c[p.To.Machine]; given && route != p.Route {
			changed[route] = append(changed[route], p.Message.ID)
		}
	}
	for _, route := range slices.Sorted(maps.Keys(changed)) {
		d.tell(events.RemoteMessagesLocated{IDs: changed[route], Route: route})
	}
	return nil
}

// Depart is committed before the messages for an owner that have never left are published. They can no longer be cancelled here.
type Depart struct {
	Owner bus.Machine
	Route events.Route
}

func (c Depart) decide(d *decision) error {
	d.locate(bus.InTransit, c.Route, func(p *remoteMessage) bool { return p.To.Machine == c.Owner && p.location() == bus.AtSender })
	return nil
}

// StoredInHub logs that the hub has confirmed some messages while their owner is away.
type StoredInHub []events.MessageID

func (c StoredInHub) decide(d *decision) error {
	d.locate(bus.InHub, events.RouteOwnerAway, func(p *remoteMessage) bool { return p.location() == bus.InTransit && slices.Contains(c, p.Message.ID) })
	return nil
}

func (d *decision) locate(at bus.Location, route events.Route, match func(*remoteMessage) bool) {
	e := events.RemoteMessagesLocated{Location: at, Route: route}
	for _, p := range d.Outbox.Pending {
		if match(p) {
			e.IDs = append(e.IDs, p.Message.ID)
		}
	}
	if len(e.IDs) > 0 {
		d.tell(e)
	}
}

func (f *fold) remoteMessagesLocated(e events.RemoteMessagesLocated) {
	for _, id := range e.IDs {
		if p := f.Outbox.byID[id]; p != nil && !p.state().Final() {
			p.Location, p.Route = cmp.Or(e.Location, p.Location), e.Route
			f.touchRemote(p)
		}
	}
}

// HasNotLeft reports whether a remote message is pending, and has never been published.
func (st *State) HasNotLeft(id events.MessageID) bool {
	p := st.Outbox.byID[id]
	return p != nil && p.location() == bus.AtSender
}

// AwaitsHub reports whether a message for an owner that is away has yet to be confirmed by the hub.
func (st *State) AwaitsHub(id events.MessageID) bool {
	p := st.Outbox.byID[id]
	return p != nil && p.location() == bus.InTransit && p.Route == events.RouteOwnerAway
}

// ErrHasLeft refuses to cancel here a message that has left since the request was routed. Its owner must be asked.
var ErrHasLeft = errors.New("the message has left this machine")

// planUnsentExpiry ends a message whose time to live runs out before it has left.
func (a *agenda) planUnsentExpiry(p *remoteMessage) {
	if m := p.Message; p.location() == bus.AtSender && m.ExpiresAt != 0 {
		a.logAt(m.ExpiresAt, events.BusSession, events.Nacked{ID: m.ID, Reason: bus.ReasonExpired, Detail: "its time to live ran out before it left this machine"})
	}
}
