package projections

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// The states that a label may hold.
var (
	pendingStates = []bus.ReceiptState{bus.Stored, bus.Held, bus.Queued, bus.Processing, bus.Retrying}
	sessionStates = []bus.ExecutionState{bus.Running, bus.Waiting, bus.Idle, bus.Dormant, bus.Gone, bus.Unknown}
	attentions    = []bus.Attention{bus.AttentionHeld, bus.AttentionWaiting, bus.AttentionBlocked, bus.AttentionStalled, bus.AttentionQuestion, bus.AttentionUnanswered}
	taskStates    = []bus.TaskState{bus.TaskPending, bus.TaskWorking, bus.TaskChecking, bus.TaskLanding, bus.TaskDone, bus.TaskFailed, bus.TaskCancelled}
	linkStates    = []bus.LinkState{bus.LinkUp, bus.LinkDown, bus.LinkRefused}
)

// The checks of a daemon.
const (
	checkStore  Check = "store"
	checkDisk   Check = "disk"
	checkConfig Check = "config"
	checkLink   Check = "link"
)

// DaemonFacts are what a daemon's metrics need beside its log.
type DaemonFacts struct {
	// StoreDamaged means that the store cannot be written or checked, or has damage that nobody has dismissed.
	StoreDamaged bool
	Disk         Disk
	BadConfig    bool
	// Hub is nil unless the machine has joined one.
	Hub *bus.HubStatus
	// Tally is what Tally.Metrics gives.
	Tally []*Metric
}

// Measure returns the metrics and the health of this machine. It reads no other machine's views, and no settled receipt.
func (st *State) Measure(facts DaemonFacts, now events.Time) Measurement {
	link := zeroed(gauge("ccbus_link", "1 for the state of the link to the hub. All are 0 without a hub.", "state"), linkStates)
	if facts.Hub != nil {
		link.at(labelValue(facts.Hub.Link, linkStates)).Value = 1
	}
	failing, health := checks("ccbus_check_failing", []Check{checkStore, checkDisk, checkConfig, checkLink}, func(check Check) bool {
		return map[Check]bool{
			checkStore:  facts.StoreDamaged || len(st.UnknownKinds) > 0,
			checkDisk:   facts.Disk.check(0) != nil,
			checkConfig: facts.BadConfig,
			checkLink:   facts.Hub != nil && (facts.Hub.Link != bus.LinkUp || facts.Hub.Problem != ""),
		}[check]
	})
	return Measurement{Failing: failing, Metrics: slices.Concat(
		facts.Tally, st.measureSessions(now), st.measureTasks(), st.measureAccounts(now), []*Metric{link, health},
	)}
}

func (st *State) measureSessions(now events.Time) []*Metric {
	sessions := zeroed(gauge("ccbus_sessions", "Sessions of this machine.", "state"), sessionStates)
	needy := zeroed(gauge("ccbus_sessions_needing_person", "Sessions that call for attention.", "reason"), attentions)
	pending := gauge("ccbus_messages_pending", "Bus messages that are not final.", "route", "state", "reason")
	oldest := zeroed(gauge("ccbus_oldest_waiting_message_seconds", "Age of the oldest bus message that waits for a turn, or 0.", "route"), routes)
	for _, r := range routes {
		for _, state := range pendingStates {
			pending.at(string(r), string(state), "")
		}
	}
	count := func(r route, state bus.ReceiptState, reason events.Reason, sent events.Time) {
		pending.at(string(r), labelValue(state, pendingStates), labelValue(reason, messageReasons)).Value++
		if age := oldest.at(string(r)); state != bus.Processing {
			age.Value = max(age.Value, now.Sub(sent).Seconds())
		}
	}
	for _, s := range st.Sessions {
		sessions.at(labelValue(s.view.ExecutionState, sessionStates)).Value++
		if s.view.Attention != "" {
			needy.at(labelValue(s.view.Attention, attentions)).Value++
		}
		for _, m := range s.Pending {
			if m.isMetered() {
				count(m.route(), m.State, m.Reason, m.SentAt)
			}
		}
	}
	for _, p := range st.Outbox.Pending {
		count(routeOutgoing, p.state(), p.last().Reason, p.SentAt)
	}
	return []*Metric{sessions, needy, pending, oldest}
}

func (st *State) measureTasks() []*Metric {
	tasks := gauge("ccbus_tasks", "Tasks that this machine owns.", "state", "reason")
	needy := gauge("ccbus_tasks_needing_person", "Tasks that cannot go on until a person acts.")
	for _, state := range taskStates {
		if !state.Final() {
			tasks.at(string(state), "")
		}
	}
	zeroFinalTasks(tasks)
	needy.set(0)
	for _, t := range st.Tasks {
		if !t.countsHere() {
			continue
		}
		labels := t.labels()
		tasks.at(labels[:]...).Value++
		needy.at().Value += oneIf(t.Status.Need != "")
	}
	return []*Metric{tasks, needy}
}

// measureAccounts sums the accounts up by client, since an account's name is that of a folder.
func (st *State) measureAccounts(now events.Time) []*Metric {
	accounts := gauge("ccbus_accounts", "Accounts, by whether they are at a usage limit.", "client", "state")
	reset := gauge("ccbus_limit_reset_seconds", "Time until the first known reset of a limited account, or 0.", "client")
	used := gauge("ccbus_quota_used_ratio", "The most that an account has used of a quota that has not been reset since.", "client")
	for _, key := range st.Settings.Accounts {
		client, limited := string(key.Client), false
		if wait, a := reset.at(client), st.account(key); a != nil {
			var o outage
			if o, limited = a.Limits.current(now); limited && o.until > now && (wait.Value == 0 || o.until.Sub(now).Seconds() < wait.Value) {
				wait.Value = o.until.Sub(now).Seconds()
			}
			for _, q := range a.Quota {
				if q.ResetsAt == 0 || q.ResetsAt > now {
					most := used.at(client)
					most.Value = max(most.Value, q.UsedPercent/100)
				}
			}
		}
		accounts.at(client, "available").Value += oneIf(!limited)
		accounts.at(client, "limited").Value += oneIf(limited)
	}
	return []*Metric{accounts, reset, used}
}
