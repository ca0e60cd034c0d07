package projections

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// An alert tells the targets in the settings of one cause. alert_cause.go finds the causes, alert_send.go
// says what goes to a target and when, and alert_text.go has the words. This file folds their events.

// maxAlerts bounds the alerts that are kept, but for those whose causes still hold.
const maxAlerts = 1000

// alerts is what the state keeps for alerting. It has no text of any message.
type alerts struct {
	ByID    map[events.AlertID]*alert `msgpack:"byId,omitempty"`
	Targets []*alertTarget            `msgpack:"targets,omitempty"`
	Folders []watchedFolder           `msgpack:"folders,omitempty"`
	// Count is the Number of the latest alert.
	Count uint64 `msgpack:"count,omitempty"`
}

type alert struct {
	Cause      events.AlertCause `msgpack:"cause"`
	Number     uint64            `msgpack:"n"`
	At         events.Time       `msgpack:"at"`
	Deliveries []*alertDelivery  `msgpack:"deliveries,omitempty"`
}

// alertDelivery is an alert's way to one target.
type alertDelivery struct {
	To    events.TargetID `msgpack:"to"`
	Label string          `msgpack:"label"`
	State bus.AlertState  `msgpack:"state"`
	// Crowded means that it was raised for the target soon after many others.
	Crowded  bool        `msgpack:"crowded,omitempty"`
	RaisedAt events.Time `msgpack:"raised"`
	// Sending is the id of the message that has carried it. InFlight means that the last attempt has no result.
	Sending  events.AlertID `msgpack:"sending,omitempty"`
	InFlight bool           `msgpack:"inFlight,omitempty"`
	Attempts int            `msgpack:"attempts,omitempty"`
	EndedAt  events.Time    `msgpack:"ended,omitempty"`
	Failure  string         `msgpack:"failure,omitempty"`
	Output   string         `msgpack:"output,omitempty"`
}

type alertTarget struct {
	events.AlertTarget `msgpack:",inline"`
	// Since has the time from which the target has taken each kind of alert.
	Since map[events.AlertKind]events.Time `msgpack:"since"`
	// Raised has the times of its last few alerts.
	Raised       []events.Time `msgpack:"raised,omitempty"`
	Failure      string        `msgpack:"failure,omitempty"`
	FailingSince events.Time   `msgpack:"failing,omitempty"`
	ArrivedAt    events.Time   `msgpack:"arrived,omitempty"`
}

// watchedFolder says since when ccbus has watched an account's folder.
type watchedFolder struct {
	Account events.Account `msgpack:"account"`
	Since   events.Time    `msgpack:"since"`
}

var alertKind = kind{
	applyToBus: func(f *fold, e events.Event) {
		switch e := e.(type) {
		case events.Configured:
			f.watchFolders(e.Settings.Accounts)
			f.setAlertTargets(e.Settings.Alerts)
		case events.AlertRaised:
			f.alertRaised(e)
		case events.SendingStarted:
			for _, d := range f.Alerts.pendingIn(e.Sending) {
				d.Sending, d.InFlight, d.Attempts = e.Sending.ID, true, d.Attempts+1
			}
			f.noteTools(e.Sending)
		case events.SendingEnded:
			f.sendingEnded(e)
		}
	},
	finish: func(f *fold, changes *Changes) {
		if len(f.Alerts.Targets) == 0 {
			return
		}
		for _, s := range f.sessions {
			if f.history {
				s.NewsFrom = f.now.Add(-newsFor)
			}
			changes.Touched = append(changes.Touched, causeEntity(s.id))
		}
		for _, view := range changes.Tasks {
			changes.Touched = append(changes.Touched, f.alertEntitiesOf(f.tasksByID[view.TaskID])...)
		}
	},
	prune: func(st *State, before events.Time) {
		maps.DeleteFunc(st.Alerts.ByID, func(_ events.AlertID, a *alert) bool { return a.At < before && !st.mayRecur(a.Cause, before) })
	},
	entities: (*State).alertEntities,
}

func (st *State) alertEntities() (all []Entity) {
	for _, t := range st.Alerts.Targets {
		all = append(all, targetEntity(t.ID))
	}
	if len(all) > 0 {
		for id := range st.Sessions {
			all = append(all, causeEntity(id))
		}
		for _, t := range st.Tasks {
			all = append(all, taskCauseEntity(t.ID))
		}
	}
	return all
}

func (as *alerts) target(id events.TargetID) *alertTarget {
	return firstOf(as.Targets, func(t *alertTarget) bool { return t.ID == id })
}

// inOrder returns the alerts that pass a test, the oldest first.
func (as *alerts) inOrder(test func(*alert) bool) (list []*alert) {
	for _, a := range as.ByID {
		if test(a) {
			list = append(list, a)
		}
	}
	slices.SortFunc(list, func(a, b *alert) int { return cmp.Compare(a.Number, b.Number) })
	return list
}

// to returns an alert's delivery to a target, or nil. The alert may be nil too.
func (a *alert) to(target events.TargetID) *alertDelivery {
	if a == nil {
		return nil
	}
	return firstOf(a.Deliveries, func(d *alertDelivery) bool { return d.To == target })
}

func (d *alertDelivery) pending() bool { return d != nil && d.State == bus.AlertPending }

func (as *alerts) pendingIn(sending events.Sending) (list []*alertDelivery) {
	for _, id := range sending.Alerts {
		if d := as.ByID[id].to(sending.To); d.pending() {
			list = append(list, d)
		}
	}
	return list
}

func (t *alertTarget) takes(kind events.AlertKind) bool {
	return t != nil && (kind == events.AlertTest || slices.Contains(t.On, kind))
}

func (f *fold) watchFolders(accounts []events.Account) {
	var folders []watchedFolder
	for _, account := range accounts {
		folders = append(folders, watchedFolder{account, cmp.Or(f.Alerts.watchedSince(account), f.now)})
	}
	f.Alerts.Folders = folders
}

// watchedSince returns zero for a folder that the settings do not name.
func (as *alerts) watchedSince(account events.Account) events.Time {
	if i := slices.IndexFunc(as.Folders, func(w watchedFolder) bool { return w.Account == account }); i >= 0 {
		return as.Folders[i].Since
	}
	return 0
}

func (f *fold) setAlertTargets(settings []events.AlertTarget) {
	as := &f.Alerts
	if slices.EqualFunc(as.Targets, settings, func(t *alertTarget, set events.AlertTarget) bool { return reflect.DeepEqual(t.AlertTarget, set) }) {
		return
	}
	var targets []*alertTarget
	for _, set := range settings {
		t, since := cmp.Or(as.target(set.ID), &alertTarget{}), map[events.AlertKind]events.Time{}
		for _, kind := range set.On {
			since[kind] = cmp.Or(t.Since[kind], f.now)
		}
		t.AlertTarget, t.Since, targets = set, since, append(targets, t)
	}
	as.Targets = targets
	for _, a := range as.ByID {
		for _, d := range a.Deliveries {
			t := as.target(d.To)
			if t != nil {
				d.Label = t.Label
			}
			if d.pending() && !t.takes(a.Cause.Kind) {
				d.State, d.Failure = bus.AlertFailed, "the settings no longer send it there"
			}
		}
	}
	f.touched = append(f.touched, f.alertEntities()...)
}

func (f *fold) alertRaised(e events.AlertRaised) {
	as := &f.Alerts
	a := as.ByID[e.Cause.ID]
	if a == nil {
		f.makeRoomForAlert()
		as.Count++
		a = &alert{Number: as.Count, At: f.now}
		as.ByID[e.Cause.ID] = a
	}
	a.Cause = e.Cause
	for _, t := range as.Targets {
		if !slices.Contains(e.To, t.ID) {
			continue
		}
		d := &alertDelivery{To: t.ID, Label: t.Label, State: bus.AlertPending, RaisedAt: f.now}
		if e.Cause.Kind != events.AlertTest {
			d.Crowded = len(t.Raised) == burstSize && f.now.Sub(t.Raised[0]).Abs() <= burstWindow
			t.Raised = lastOf(append(t.Raised, f.now), burstSize)
		}
		a.Deliveries = append(without(a.Deliveries, a.to(t.ID)), d)
		f.touched = append(f.touched, targetEntity(t.ID))
	}
}

// makeRoomForAlert forgets the oldest alerts if there are too many. It makes room for a tenth more, so that it seldom has to.
func (f *fold) makeRoomForAlert() {
	as := &f.Alerts
	if as.ByID == nil {
		as.ByID = map[events.AlertID]*alert{}
	}
	if len(as.ByID) < maxAlerts {
		return
	}
	for _, a := range as.inOrder(func(a *alert) bool { return !f.mayRecur(a.Cause, f.now) }) {
		if len(as.ByID) > maxAlerts*9/10 && !slices.ContainsFunc(a.Deliveries, (*alertDelivery).pending) {
			delete(as.ByID, a.Cause.ID)
		}
	}
}

// noteTools keeps the tool of a permission prompt, whose record may have reached the disk after the alert was raised.
func (f *fold) noteTools(sending events.Sending) {
	for _, id := range sending.Alerts {
		if a := f.Alerts.ByID[id]; a != nil {
			if c, found := f.findCause(a.Cause, f.now); found {
				a.Cause.Tool = c.Tool
			}
		}
	}
}

func (f *fold) sendingEnded(e events.SendingEnded) {
	t := f.Alerts.target(e.Sending.To)
	for _, id := range e.Sending.Alerts {
		a := f.Alerts.ByID[id]
		d := a.to(e.Sending.To)
		if !d.pending() {
			continue
		}
		if d.InFlight, d.EndedAt = false, f.now; slices.Contains(e.Passed, id) {
			d.State, d.Attempts = bus.AlertPassed, d.Attempts-1
			f.touched = append(f.touched, entityOf(a.Cause)) // The cause may be back already.
			continue
		}
		d.Failure, d.Output, t.Failure = e.Failure, e.Output, e.Failure
		if e.Failure == "" {
			d.State, t.ArrivedAt, t.FailingSince = bus.AlertArrived, f.now, 0
		} else if t.FailingSince = cmp.Or(t.FailingSince, f.now); a.Cause.Kind == events.AlertTest {
			d.State = bus.AlertFailed
		}
	}
	f.touched = append(f.touched, targetEntity(e.Sending.To))
}
