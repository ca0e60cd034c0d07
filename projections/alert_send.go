package projections

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

const (
	// alertDelay is how long an alert waits for others that come with it, and for the record that names a prompt's tool.
	alertDelay = 2 * time.Second
	// More than burstSize alerts within burstWindow become a digest.
	burstSize, burstWindow = 5, 10 * time.Second
	// An alert that did not arrive is tried again after firstRetry, and less often up to lastAlertRetry.
	lastAlertRetry = 10 * time.Minute
	// alertLimit is how long an attempt may take.
	alertLimit = 20 * time.Second
	// AlertReadingLimit is how much of an attempt may go on reading the sessions' files.
	AlertReadingLimit = 5 * time.Second
)

// SendAlert is the effect that sends one message to one target. Its result is [AlertSent].
type SendAlert struct {
	events.Sending
	// Sessions are those whose files may show that a cause has passed.
	Sessions []events.SessionID
}

// Terms implements [Effect].
func (e SendAlert) Terms() events.EffectStarted {
	return terms(targetEntity(e.To).Key(), events.Repeat, alertLimit, "alert %s to %s", e.ID, e.To)
}

func (e SendAlert) wanted(st *State) bool { return len(st.Alerts.pendingIn(e.Sending)) > 0 }

// AlertSent is the result of a [SendAlert]. Its fields are those of [events.SendingEnded].
type AlertSent struct {
	SendAlert
	Passed          []events.AlertID
	Failure, Output string
}

// A command's output may repeat the alert, so it is logged only for a test.
func (c AlertSent) decide(d *decision) error {
	ended := events.SendingEnded{Sending: c.Sending, Passed: c.Passed, Failure: c.Failure}
	if a := d.Alerts.ByID[c.ID]; a != nil && a.Cause.Kind == events.AlertTest {
		ended.Output = c.Output
	}
	d.log(events.BusSession, ended)
	return nil
}

// TestAlert raises an alert with this id for every target.
type TestAlert events.AlertID

func (c TestAlert) decide(d *decision) error {
	raised := events.AlertRaised{Cause: events.AlertCause{ID: events.AlertID(c), Kind: events.AlertTest}}
	for _, t := range d.Alerts.Targets {
		raised.To = append(raised.To, t.ID)
	}
	if d.Alerts.ByID[raised.Cause.ID] == nil && len(raised.To) > 0 {
		d.log(events.BusSession, raised)
	}
	return nil
}

// targetEntity sends to one target, one message at a time.
type targetEntity events.TargetID

func (id targetEntity) Key() events.EffectKey  { return events.EffectKey("alert target " + id) }
func (targetEntity) Session() events.SessionID { return "" }

// parcel is the alerts that go in one message.
type parcel struct {
	id     events.AlertID
	alerts []*alert
	due    events.Time
}

func (id targetEntity) plan(a *agenda) {
	to := events.TargetID(id)
	for _, p := range a.parcels(to) {
		if !a.takeIfDue(p.due) {
			continue
		}
		e := SendAlert{Sending: events.Sending{ID: p.id, To: to}}
		for _, each := range p.alerts {
			if e.Alerts = append(e.Alerts, each.Cause.ID); each.Cause.Session != "" && !slices.Contains(e.Sessions, each.Cause.Session) {
				e.Sessions = append(e.Sessions, each.Cause.Session)
			}
		}
		a.start(events.BusSession, e, events.SendingStarted{Sending: e.Sending})
	}
}

// parcels returns what waits for a target, the most urgent first. A test and a message that a crash has cut short go at
// once, as they are. A burst becomes one digest when its window ends, and so does a backlog of more than a few messages.
func (d *decision) parcels(to events.TargetID) []parcel {
	var atOnce, fresh, failed []parcel
	crowded := false
	for _, a := range d.Alerts.inOrder(func(a *alert) bool { return a.to(to).pending() }) {
		switch way := a.to(to); {
		case a.Cause.Kind == events.AlertTest:
			atOnce = append(atOnce, parcel{a.Cause.ID, []*alert{a}, d.now})
		case way.InFlight:
			atOnce = packed(atOnce, way.Sending, a, d.now)
		case way.Attempts > 0:
			failed = packed(failed, way.Sending, a, way.due(d.now))
		default:
			fresh, crowded = append(fresh, parcel{a.Cause.ID, []*alert{a}, way.due(d.now)}), crowded || way.Crowded
		}
	}
	if crowded {
		fresh = []parcel{merged(fresh, fresh[0].due.Add(burstWindow-alertDelay))}
	}
	if len(fresh) > 0 && len(fresh)+len(failed) > burstSize {
		return append(atOnce, merged(slices.Concat(failed, fresh), fresh[0].due))
	}
	return slices.Concat(atOnce, fresh, failed)
}

// due is when the next attempt may be made. If the clock has been set back, that is at once.
func (d *alertDelivery) due(now events.Time) events.Time {
	switch {
	case max(d.RaisedAt, d.EndedAt).Sub(now) > clockSlack:
		return now.Add(-burstWindow)
	case d.Attempts == 0:
		return d.RaisedAt.Add(alertDelay)
	}
	return d.EndedAt.Add(doubled(firstRetry, lastAlertRetry, d.Attempts))
}

// packed adds an alert to the parcel with an id, which it makes if the list has none.
func packed(list []parcel, id events.AlertID, a *alert, due events.Time) []parcel {
	i := slices.IndexFunc(list, func(p parcel) bool { return p.id == id })
	if i < 0 {
		return append(list, parcel{id, []*alert{a}, due})
	}
	list[i].alerts, list[i].due = append(list[i].alerts, a), min(list[i].due, due)
	return list
}

// merged makes one parcel of several. Its id follows from theirs.
func merged(list []parcel, due events.Time) parcel {
	all := parcel{id: list[0].id, due: due}
	for i, p := range list {
		if all.alerts = append(all.alerts, p.alerts...); i > 0 {
			all.id = alertID(all.id, p.id)
		}
	}
	return all
}

// AlertToSend returns the message for an effect that has started, and the alerts that it leaves out
// because their causes have passed. The message is nil if all have. Without previews it has only what may cross a hub.
func (st *State) AlertToSend(e SendAlert, previews bool, now events.Time) (_ *bus.Alert, passed []events.AlertID) {
	var views []bus.Alert
	var lines []string
	for _, id := range e.Alerts {
		switch a := st.Alerts.ByID[id]; {
		case !a.to(e.To).pending():
		case st.hasPassed(a.Cause, now):
			passed = append(passed, id)
		default:
			view, brief := st.renderAlert(a, previews, now)
			views, lines = append(views, view), append(lines, brief)
		}
	}
	switch len(views) {
	case 0:
		return nil, passed
	case 1:
		return &views[0], passed
	}
	return &bus.Alert{AlertID: e.ID, Kind: events.AlertDigest, Text: st.digestText(lines), At: views[len(views)-1].At, Alerts: views}, passed
}
