package projections

import "github.com/ccbus/ccbus/bus"

// Measure returns the metrics and the health of a hub. One that is only degraded fails no check, since it carries all messages.
func (h HubFacts) Measure() Measurement {
	report := h.Report()
	problems, _ := h.problems()
	failing, failed := checks("ccbus_hub_check_failing", hubChecks, func(check Check) bool { return problems[check] != "" })
	health := zeroed(gauge("ccbus_hub_health", "1 for the hub's health.", "state"), []HubHealth{HubHealthy, HubDegraded, HubFailing})
	health.at(string(report.Health)).Value = 1
	nodes := gauge("ccbus_hub_nodes", "Nodes, by whether this one hears them.", "state")
	for _, node := range h.Nodes {
		nodes.at("up").Value += oneIf(node.IsUp)
		nodes.at("down").Value += oneIf(!node.IsUp)
	}
	members := zeroed(gauge("ccbus_hub_members", "Machines on the member list.", "state"), []bus.MachineState{
		bus.MachineOnline, bus.MachineUnreachable, bus.MachineStopped, bus.MachineIncompatible, bus.MachineInvited, bus.MachineLeft, memberUnknown,
	})
	for _, m := range report.Members {
		members.at(string(m.State)).Value++
	}
	reading := Measurement{Failing: failing, Metrics: []*Metric{failed, health, nodes, members}}
	if h.Unread == nil {
		reading.Metrics = append(reading.Metrics, h.measureStreams()...)
	}
	return reading
}

func (h HubFacts) measureStreams() []*Metric {
	streams := gauge("ccbus_hub_streams", "Streams that the hub should have.", "state")
	size := gauge("ccbus_hub_stored_bytes", "Size of one replica of all streams.").set(0)
	waiting := gauge("ccbus_hub_waiting_messages", "Messages and receipts that the hub holds for its members.").set(0)
	oldest := gauge("ccbus_hub_oldest_waiting_message_seconds", "Age of the oldest of those, or 0.").set(0)
	for _, s := range h.Streams {
		streams.at("healthy").Value += oneIf(s.Served && s.Behind == 0)
		streams.at("degraded").Value += oneIf(s.Served && s.Behind > 0)
		streams.at("failing").Value += oneIf(!s.Served)
		size.at().Value += float64(s.Bytes)
		if s.For != "" && s.Messages > 0 {
			waiting.at().Value += float64(s.Messages)
			oldest.set(max(oldest.at().Value, s.Oldest.Seconds()))
		}
	}
	return []*Metric{streams, size, waiting, oldest}
}
