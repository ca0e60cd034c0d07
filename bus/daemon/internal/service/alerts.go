package service

import (
	"context"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("alerts", (*request).alerts)
	handle("testalert", (*request).testAlert)
}

func (r *request) alerts(_ context.Context, request bus.AlertsRequest) (list []bus.SentAlert, err error) {
	r.Engine.Read(func(st *projections.State) { list, err = st.RecentAlerts(request, r.Now()) })
	return list, err
}

func (r *request) testAlert(ctx context.Context, _ struct{}) (result bus.SentAlert, err error) {
	id := events.AlertID(r.Key)
	if err := r.commit(projections.TestAlert(id)); err != nil {
		return result, err
	}
	err = r.await(ctx, func(st *projections.State) (ended bool) {
		result, ended = st.TestedAlert(id, r.Now())
		return ended
	})
	return result, err
}

// alertTargets returns what the rules know of the setting alerts.
func alertTargets(c *config.Config) (list []events.AlertTarget) {
	for _, t := range c.AlertTargets() {
		target := events.AlertTarget{ID: events.TargetID(t.ID), Label: t.Label}
		for _, kind := range t.Kinds() {
			target.On = append(target.On, events.AlertKind(kind))
		}
		list = append(list, target)
	}
	return list
}

// sendAlert reads the sessions' files first, since they may show that a cause has passed.
func (s *Service) sendAlert(ctx context.Context, e projections.SendAlert) projections.Command {
	reading, cancel := context.WithTimeout(ctx, projections.AlertReadingLimit)
	defer cancel()
	for _, session := range e.Sessions {
		if reading.Err() == nil {
			_ = s.Refresh(reading, session) // The log then says that the session cannot be read, and the alert goes.
		}
	}
	settings, result := s.Config(), projections.AlertSent{SendAlert: e}
	targets := settings.AlertTargets()
	i := slices.IndexFunc(targets, func(t config.AlertTarget) bool { return t.ID == string(e.To) })
	if i < 0 {
		result.Failure = "the settings no longer have it"
		return result
	}
	var alert *bus.Alert
	s.Engine.Read(func(st *projections.State) {
		alert, result.Passed = st.AlertToSend(e, targets[i].HasPreviews(), s.Now())
	})
	if alert == nil {
		return result
	}
	if failure := s.Alerts.Send(ctx, targets[i].Alert, settings.PassEnv, *alert); failure != nil {
		if result.Failure, result.Output = failure.Cause, failure.Output; !stopping(ctx) {
			s.warn(e, failure)
		}
	}
	return result
}
