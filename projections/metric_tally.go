package projections

import (
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// route says which machines a bus message is between.
type route string

const (
	routeLocal    route = "local"
	routeIncoming route = "incoming"
	routeOutgoing route = "outgoing"
)

var routes = []route{routeLocal, routeIncoming, routeOutgoing}

func (m *message) route() route {
	if m.From.Remote {
		return routeIncoming
	}
	return routeLocal
}

// isMetered reports whether the metrics count m. Prompts and peer messages are left out, since a scan or
// a rescan finds old ones. A bus message is stored once and settles once, whatever is read again.
func (m *message) isMetered() bool { return m.Bus != nil && !m.isNotice() }

// The reasons that a label may hold.
var (
	messageReasons = []events.Reason{
		events.ReasonUsageLimited, events.ReasonRateLimited, events.ReasonError, events.ReasonSessionExited, events.ReasonDropped,
		events.ReasonInterrupted, events.ReasonRefused, events.ReasonDeclined, events.ReasonNeedsInput, events.ReasonUnconfirmed,
		events.ReasonExpired, events.ReasonCancelled, events.ReasonSealed, events.ReasonSuperseded, events.ReasonMoved,
	}
	taskReasons = []events.TaskReason{
		bus.TaskNoCommit, bus.TaskDirty, bus.TaskCheckFailed, bus.TaskConflict, bus.TaskSetupFailed,
		bus.TaskWorkerFailed, bus.TaskOverBudget, bus.TaskDeclined, bus.TaskThenFailed, bus.TaskRefused, bus.TaskLost,
	}
)

// ackBounds are in seconds. A turn takes from a moment to hours, and a limit can hold a message for days.
var ackBounds = []float64{0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 24 * 3600}

// Ends lists the bus messages and the tasks that one frame has made final.
type Ends struct {
	messages []messageEnd
	tasks    []taskStatusLabels
}

type messageEnd struct {
	route  route
	state  bus.ReceiptState
	reason events.Reason
	// took is the time since it was stored, by this machine's clock alone.
	took time.Duration
}

// taskStatusLabels are a task's state and reason.
type taskStatusLabels [2]string

// countsHere has a task count on one machine: its owner, or its sender if it has none.
func (t *task) countsHere() bool { return t.Away == nil || t.lacksOwner() }

func (t *task) labels() taskStatusLabels {
	return taskStatusLabels{labelValue(t.Status.State, taskStates), labelValue(t.reason(), taskReasons)}
}

// Tally sums up the Ends of the frames that a daemon has committed since it started. A
// replay adds nothing, since it commits nothing. The zero Tally is empty.
type Tally struct{ messages, acks, tasks Metric }

// Add counts what one frame has ended.
func (t *Tally) Add(ends Ends) {
	for _, end := range ends.messages {
		if end.state != bus.Acked {
			t.messages.at(string(end.route), string(bus.Nacked), labelValue(end.reason, messageReasons)).Value++
			continue
		}
		t.messages.at(string(end.route), string(bus.Acked), "").Value++
		acks, seconds := histogramAt(&t.acks, end.route), max(end.took, 0).Seconds()
		acks.Count++
		acks.Value += seconds
		for _, bound := range ackBounds {
			if seconds <= bound {
				acks.Buckets[bound]++
			}
		}
	}
	for _, end := range ends.tasks {
		t.tasks.at(end[:]...).Value++
	}
}

func histogramAt(m *Metric, r route) *Series {
	s := m.at(string(r))
	if s.Buckets == nil {
		s.Buckets = map[float64]uint64{}
		for _, bound := range ackBounds {
			s.Buckets[bound] = 0
		}
	}
	return s
}

// Metrics returns a copy of the counts. Each series is there from the start, so that a monitor sees its first rise.
func (t *Tally) Metrics() []*Metric {
	messages := &Metric{
		Name: "ccbus_messages_settled_total", Help: "Bus messages that have become final.",
		Kind: Counter, Labels: []string{"route", "state", "reason"}, Series: slices.Clone(t.messages.Series),
	}
	acks := &Metric{
		Name: "ccbus_message_ack_seconds", Help: "Time from storing a bus message to its ack.",
		Kind: Histogram, Labels: []string{"route"}, Series: slices.Clone(t.acks.Series),
	}
	tasks := &Metric{
		Name: "ccbus_tasks_ended_total", Help: "Times that a task has become final.",
		Kind: Counter, Labels: []string{"state", "reason"}, Series: slices.Clone(t.tasks.Series),
	}
	for _, r := range routes {
		messages.at(string(r), string(bus.Acked), "")
		for _, reason := range messageReasons {
			messages.at(string(r), string(bus.Nacked), string(reason))
		}
		s := histogramAt(acks, r)
		s.Buckets = maps.Clone(s.Buckets)
	}
	zeroFinalTasks(tasks)
	return []*Metric{messages, acks, tasks}
}

func zeroFinalTasks(m *Metric) {
	m.at(string(bus.TaskDone), "")
	m.at(string(bus.TaskCancelled), "")
	for _, reason := range taskReasons {
		m.at(string(bus.TaskFailed), string(reason))
	}
}
