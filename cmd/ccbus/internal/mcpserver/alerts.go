package mcpserver

import (
	"cmp"
	"context"

	"github.com/ccbus/ccbus/bus"
)

// mostAlerts is how many alerts the daemon keeps.
const mostAlerts = 1000

type alertsArgs struct {
	Limit count `json:"limit,omitempty" jsonschema:"How many. Default: 20"`
}

// listedAlert has a session's id in place of its view.
type listedAlert struct {
	AlertID    bus.AlertID         `json:"alertId"`
	Kind       bus.AlertKind       `json:"kind"`
	Text       string              `json:"text"`
	SessionID  bus.SessionID       `json:"sessionId"`
	At         bus.Time            `json:"at"`
	Deliveries []bus.AlertDelivery `json:"deliveries"`
}

type alertList struct {
	Alerts  []listedAlert `json:"alerts"`
	HasMore bool          `json:"hasMore" jsonschema:"Some are left out, and next says how to get them"`
}

// addAlertTools leaves out the test, which is for a person.
func (s *server) addAlertTools() {
	add(s, tool{"list_alerts", "List recent alerts", reads,
		"Lists the alerts that ccbus has raised for the user, newest first, and whether each arrived.",
	}, func(ctx context.Context, c *bus.Client, in alertsArgs) (alertList, error) {
		limit := int(cmp.Or(in.Limit, defaultCount))
		alerts, err := c.Alerts(ctx, bus.AlertsRequest{Limit: min(limit+1, mostAlerts)})
		if err != nil {
			return alertList{}, err
		}
		list := alertList{Alerts: []listedAlert{}, HasMore: len(alerts) > limit}
		for _, a := range alerts[:min(limit, len(alerts))] {
			listed := listedAlert{AlertID: a.AlertID, Kind: a.Kind, Text: a.Text, At: a.At, Deliveries: a.Deliveries}
			if a.Session != nil {
				listed.SessionID = a.Session.SessionID
			}
			list.Alerts = append(list.Alerts, listed)
		}
		return list, nil
	})
}
