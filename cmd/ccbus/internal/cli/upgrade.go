package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

// RestartAdvice tells a user how to replace a daemon of another version.
const RestartAdvice = "run `ccbus stop`, and start it again with the newer binary; no message is lost"

// older reports whether version a is known to come before b.
func older(a, b string) bool {
	a, b = "v"+strings.TrimPrefix(a, "v"), "v"+strings.TrimPrefix(b, "v")
	return semver.IsValid(a) && semver.IsValid(b) && semver.Compare(a, b) < 0
}

// daemonVersion returns the version in the last daemon's endpoint file, or "".
func daemonVersion(p paths.Paths) string {
	var endpoint struct {
		Version string `json:"version"`
	}
	data, err := os.ReadFile(p.Endpoint())
	if err != nil || json.Unmarshal(data, &endpoint) != nil {
		return ""
	}
	return endpoint.Version
}

// stopOlderDaemon stops a daemon of an earlier version, so that this binary can start
// its own. Nothing is lost, since messages are on disk and waits resume. A newer daemon
// is left running, or two binaries would keep replacing each other's daemon.
func (a *App) stopOlderDaemon(ctx context.Context, p paths.Paths) error {
	if !older(daemonVersion(p), a.Build.Version) {
		return nil
	}
	client, err := RunningDaemon(ctx, p)
	if client == nil {
		return err
	}
	defer client.Close()
	status, err := client.Status(ctx)
	if err != nil || !older(status.Version, a.Build.Version) {
		return nil // Another command is replacing the daemon, or has replaced it.
	}
	if !startedAlike(p, status) {
		a.Note("The daemon is %s and this is %s: %s.", status.Version, a.Build.Version, RestartAdvice)
		return nil
	}
	a.Note("Restarting the daemon: it is %s and this is %s.", status.Version, a.Build.Version)
	return client.Stop(ctx)
}

// startedAlike reports whether this process may replace the running daemon: the daemon is
// detached, has the machine name that the settings give, and reads every folder in them.
func startedAlike(p paths.Paths, status bus.Status) bool {
	pid, _ := os.ReadFile(p.DetachedPID())
	settings, err := daemon.Schema().Load(p, nil)
	if err != nil || string(pid) != strconv.Itoa(status.PID) || status.Hub == nil && settings.Machine != string(status.Machine) {
		return false
	}
	for _, c := range status.Clients {
		for _, dir := range cmp.Or(settings.Clients[string(c.Client)], &config.Client{}).Dirs {
			if !slices.Contains(c.Folders, dir) {
				return false
			}
		}
	}
	return true
}
