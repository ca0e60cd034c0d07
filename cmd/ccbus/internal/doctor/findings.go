package doctor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

// lowDisk is the free space below which sends may soon fail.
const lowDisk = 256 << 20

func (r *report) checkDaemon(status bus.Status, version string) {
	r.add(severityOK, "daemon_running", fmt.Sprintf("The daemon %s runs, with %s pending.", status.Version, display.Count(status.PendingMessages, "message")), "")
	if status.Version != version {
		r.add(severityWarning, "daemon_version", fmt.Sprintf("The daemon is %s, but this binary is %s.", status.Version, version),
			"Keep one binary: "+cli.RestartAdvice+".")
	}
}

func (r *report) checkStore(store bus.StoreStatus) {
	for _, problem := range store.Problems {
		r.add(severityError, "store_damaged", "The store has been damaged. "+problem+".", render.DamageAdvice)
	}
	if len(store.Problems) == 0 {
		r.add(severityOK, "store_sound", fmt.Sprintf("The store holds %s in %s.", display.Bytes(store.Bytes), store.Path), "")
	}
	if store.FreeBytes < lowDisk {
		r.add(severityWarning, "disk_low", fmt.Sprintf("The store's disk has %s free.", display.Bytes(store.FreeBytes)),
			"Free some space: a send fails when the disk is full.")
	}
}

func (r *report) checkHub(hub bus.HubStatus, members []bus.Member) {
	switch {
	case hub.Link == bus.LinkRefused:
		r.add(severityError, "hub_refused", "This machine is kept off its hub: "+string(hub.Problem)+".",
			"Mend what it names, or run `ccbus leave`. Local sessions are not affected.")
		return
	case hub.Link != bus.LinkUp:
		r.add(severityWarning, "hub_unreachable", "The hub is out of reach: "+string(hub.Problem)+".",
			"Check the network, and that the hub runs. Messages for other machines wait here.")
		return
	}
	r.add(severityOK, "hub_linked", fmt.Sprintf("This machine is on a hub of %s, and accepts messages from %s. It takes tasks and --wake from %s.",
		display.Count(len(members), "member"), render.MachineNames(hub.AcceptFrom), render.MachineNames(hub.TasksFrom)), "")
	if hub.Problem != "" {
		r.add(severityWarning, "hub_problem", "The hub fails at "+string(hub.Problem)+".",
			"Check that most of its nodes run. Upgrade ccbus on the hub's host too. For a team's cluster, run `ccbus hub attach`, and give each user the permissions that it prints.")
	}
	for _, m := range members {
		switch {
		case m.State == bus.MachineIncompatible:
			r.add(severityWarning, "machine_incompatible", fmt.Sprintf("Machine %s cannot work with this one: %s.", m.Machine, m.Detail),
				"Run the same version on both.")
		case m.State != bus.MachineOnline && m.WaitingMail > 0:
			r.add(severityWarning, "machine_away", fmt.Sprintf("Machine %s has %s waiting, but %s.", m.Machine, display.Count(m.WaitingMail, "message"), m.Detail),
				fmt.Sprintf("Start ccbus there. If it is not coming back, `ccbus hub revoke %s` nacks those messages.", m.Machine))
		}
	}
}

func (r *report) checkClients(clients []bus.ClientStatus, sessions []bus.Session) {
	var looked []string
	for _, c := range clients {
		looked = append(looked, c.Folders...)
		count, untested := 0, []string{}
		for _, s := range sessions {
			if s.Client != c.Client {
				continue
			}
			if count++; s.ExecutionState.Alive() && s.ClientVersion != "" && string(s.ClientVersion) != c.TestedVersion {
				untested = append(untested, string(s.ClientVersion))
			}
		}
		if len(c.Found) > 0 {
			r.add(severityOK, "client_found", fmt.Sprintf("%s has %s in %s. Tested with %s.",
				c.Client, display.Count(count, "session"), strings.Join(c.Found, ", "), c.TestedVersion), "")
		}
		if len(untested) > 0 {
			r.add(severityWarning, "client_untested", fmt.Sprintf("%s %s is running, but ccbus was tested with %s.", c.Client, distinct(untested), c.TestedVersion),
				"If a state or a receipt looks wrong, report it with `ccbus doctor --json`.")
		}
		for _, problem := range c.Problems {
			r.add(severityWarning, "client_problem", fmt.Sprintf("%s: %s", c.Client, problem), "Mend what it names. Other sessions are not affected.")
		}
	}
	if !slices.ContainsFunc(clients, func(c bus.ClientStatus) bool { return len(c.Found) > 0 }) {
		r.add(severityWarning, "no_client", "No client was found in "+strings.Join(looked, ", ")+".",
			"Run "+catalog.Titles("or")+" once, or name its folder: `ccbus config set claude.dirs DIR`.")
	}
}

// checkSessions names sessions by id alone, since a name may be made from a prompt.
func (r *report) checkSessions(sessions []bus.Session) {
	for _, s := range sessions {
		if s.InboxProblem != "" && s.ExecutionState.Alive() {
			r.add(severityWarning, "inbox_problem", fmt.Sprintf("Some messages will not get into %s session %s by themselves.", s.Client, s.SessionID), string(s.InboxProblem))
		}
		if s.ExecutionState == bus.Unknown && s.QueuedMessagesCount > 0 {
			r.add(severityWarning, "state_unknown", fmt.Sprintf("Messages wait for %s session %s, whose state is unknown: %s", s.Client, s.SessionID, s.StateReason),
				"Run ccbus as the session's user, in its container if it has one; or withdraw the messages with `ccbus cancel`.")
		}
	}
}

func (r *report) checkDamage(damage []bus.Damage) {
	files, unknown := 0, []string{}
	for _, d := range damage {
		if faults := render.Faults(d); faults != "" {
			r.add(severityWarning, "file_damaged", fmt.Sprintf("%s has %s.", d.Path, faults),
				"The rest of the file was read. Check that session's receipts before you rely on them.")
		}
		if len(d.UnknownTypes) > 0 {
			unknown, files = append(unknown, d.UnknownTypes...), files+1
		}
	}
	if files > 0 {
		r.add(severityWarning, "unknown_records", fmt.Sprintf("Records of unknown types were skipped in %s: %s.", display.Count(files, "file"), distinct(unknown)),
			"Update ccbus, or report the types with `ccbus doctor --json`.")
	}
}

// distinct lists words in order, each once.
func distinct(words []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), ", ")
}
