package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

const (
	findingConfigInvalid     findingCode = "config_invalid"
	findingDaemonRunning     findingCode = "daemon_running"
	findingDaemonUnavailable findingCode = "daemon_unavailable"
	findingDaemonVersion     findingCode = "daemon_version"
	findingStoreSound        findingCode = "store_sound"
	findingStoreDamaged      findingCode = "store_damaged"
	findingDiskLow           findingCode = "disk_low"
	findingClientFound       findingCode = "client_found"
	findingNoClient          findingCode = "no_client"
	findingClientUntested    findingCode = "client_untested"
	findingClientProblem     findingCode = "client_problem"
	findingInboxProblem      findingCode = "inbox_problem"
	findingStateUnknown      findingCode = "state_unknown"
	findingFileDamaged       findingCode = "file_damaged"
	findingUnknownRecords    findingCode = "unknown_records"
)

// lowDisk is the free space below which sends may soon fail.
const lowDisk = 256 << 20

func daemonFindings(status bus.Status, version string) []finding {
	findings := []finding{{findingDaemonRunning, severityOK,
		fmt.Sprintf("The daemon %s runs, with %s pending.", status.Version, display.Count(status.PendingMessages, "message")), ""}}
	if status.Version != version {
		findings = append(findings, finding{findingDaemonVersion, severityWarning,
			fmt.Sprintf("The daemon is %s, but this binary is %s.", status.Version, version), "Keep one binary: " + cli.RestartAdvice + "."})
	}
	return findings
}

func storeFindings(store bus.StoreStatus) []finding {
	var findings []finding
	for _, problem := range store.Problems {
		findings = append(findings, finding{findingStoreDamaged, severityError, "The store is damaged: " + problem,
			"Check the disk. Run `ccbus rebuild`, and send again any message that has no receipt."})
	}
	if len(findings) == 0 {
		findings = append(findings, finding{findingStoreSound, severityOK,
			fmt.Sprintf("The store holds %s in %s.", display.Bytes(store.Bytes), store.Path), ""})
	}
	if store.FreeBytes < lowDisk {
		findings = append(findings, finding{findingDiskLow, severityWarning,
			fmt.Sprintf("The store's disk has %s free.", display.Bytes(store.FreeBytes)), "Free some space: a send fails when the disk is full."})
	}
	return findings
}

func clientFindings(clients []bus.ClientStatus, sessions []bus.Session) []finding {
	var findings []finding
	var looked []string
	for _, c := range clients {
		looked = append(looked, c.Folders...)
		count, untested := 0, map[string]bool{}
		for _, s := range sessions {
			if s.Client != c.Client {
				continue
			}
			if count++; s.ExecutionState.Alive() && s.ClientVersion != "" && string(s.ClientVersion) != c.TestedVersion {
				untested[string(s.ClientVersion)] = true
			}
		}
		if len(c.Found) > 0 {
			findings = append(findings, finding{findingClientFound, severityOK, fmt.Sprintf("%s has %s in %s. Tested with %s.",
				c.Client, display.Count(count, "session"), strings.Join(c.Found, ", "), c.TestedVersion), ""})
		}
		if len(untested) > 0 {
			findings = append(findings, finding{findingClientUntested, severityWarning,
				fmt.Sprintf("%s %s is running, but ccbus was tested with %s.", c.Client, strings.Join(slices.Sorted(maps.Keys(untested)), ", "), c.TestedVersion),
				"If a state or a receipt looks wrong, report it with `ccbus doctor --json`."})
		}
		for _, problem := range c.Problems {
			findings = append(findings, finding{findingClientProblem, severityWarning, fmt.Sprintf("%s: %s", c.Client, problem),
				"Mend what it names. Other sessions are not affected."})
		}
	}
	if !slices.ContainsFunc(clients, func(c bus.ClientStatus) bool { return len(c.Found) > 0 }) {
		findings = append(findings, finding{findingNoClient, severityWarning, "No client was found in " + strings.Join(looked, ", ") + ".",
			bus.Text("Run " + catalog.Titles("or") + " once, or name its folder: `ccbus config set claude.dirs DIR`.")})
	}
	return findings
}

// sessionFindings names sessions by id alone, since a name may be made from a prompt.
func sessionFindings(sessions []bus.Session) []finding {
	var findings []finding
	for _, s := range sessions {
		if s.InboxProblem != "" && s.ExecutionState.Alive() {
			findings = append(findings, finding{findingInboxProblem, severityWarning,
				fmt.Sprintf("Messages will not get into %s session %s by itself.", s.Client, s.SessionID), s.InboxProblem})
		}
		if s.ExecutionState == bus.Unknown && s.QueuedMessagesCount > 0 {
			findings = append(findings, finding{findingStateUnknown, severityWarning,
				fmt.Sprintf("Messages wait for %s session %s, whose state is unknown: %s", s.Client, s.SessionID, s.StateReason),
				"Run ccbus as the session's user, in its container if it has one; or withdraw the messages with `ccbus cancel`."})
		}
	}
	return findings
}

func damageFindings(damage []bus.Damage) []finding {
	var findings []finding
	var unknown []string
	files := 0
	for _, d := range damage {
		if faults := render.Faults(d); faults != "" {
			findings = append(findings, finding{findingFileDamaged, severityWarning, fmt.Sprintf("%s has %s.", d.Path, faults),
				"The rest of the file was read. Check that session's receipts before you rely on them."})
		}
		if len(d.UnknownTypes) > 0 {
			unknown, files = append(unknown, d.UnknownTypes...), files+1
		}
	}
	if slices.Sort(unknown); files > 0 {
		findings = append(findings, finding{findingUnknownRecords, severityWarning,
			fmt.Sprintf("Records of unknown types were skipped in %s: %s.", display.Count(files, "file"), strings.Join(slices.Compact(unknown), ", ")),
			"Update ccbus, or report the types with `ccbus doctor --json`."})
	}
	return findings
}

const findingPassEnv findingCode = "pass_env"

// passEnvFindings names each variable in the setting passEnv that a woken client would not get.
func passEnvFindings(configured []string, passed []bus.PassedVariable) []finding {
	var findings []finding
	warn := func(name, problem string, fix bus.Text) {
		findings = append(findings, finding{findingPassEnv, severityWarning, "passEnv names " + name + ", " + problem + ", so a woken client does not get it.", fix})
	}
	const restart = "Run `ccbus stop`, and then `ccbus serve --detach` in a shell that has the variable."
	for _, v := range passed {
		if v.IsWithheld {
			warn(v.Name, "which marks a command as part of another session", "Take it out of passEnv.")
		} else if !v.IsSet {
			warn(v.Name, "which is not set in the daemon", restart)
		}
	}
	for _, name := range configured {
		if !slices.ContainsFunc(passed, func(v bus.PassedVariable) bool { return v.Name == name }) {
			warn(name, "but did not when the daemon started", restart)
		}
	}
	return findings
}
