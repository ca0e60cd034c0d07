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

const RestartAdvice = "run `ccbus stop`, and start it again with the newer binary; no mail is lost"

// older reports whether version a is known to come before b.
func older(a, b string) bool {
	a, b = "v"+strings.TrimPrefix(a, "v"), "v"+strings.TrimPrefix(b, "v")
	return semver.IsValid(a) && semver.IsValid(b) && semver.Compare(a, b) < 0
}

// daemonVersion is what the last daemon wrote of itself, or "".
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

// retireOlderDaemon stops a daemon of an earlier version, so that this binary's
// takes over. Mail is on disk and waits are taken up again, so nothing is lost.
// A newer daemon stays: two binaries must not take turns.
func (a *App) retireOlderDaemon(ctx context.Context, p paths.Paths) error {
	if !older(daemonVersion(p), a.Build.Version) {
		return nil
	}
	client, err := RunningDaemon(ctx)
	if client == nil {
		return err
	}
	defer client.Close()
	status, err := client.Status(ctx)
	if err != nil || !older(status.Version, a.Build.Version) {
		return nil // Another command is replacing it, or has.
	}
	if !startedAlike(p, status) {
		a.Note("The daemon is %s and this is %s: %s.", status.Version, a.Build.Version, RestartAdvice)
		return nil
	}
	a.Note("Restarting the daemon: it is %s and this is %s.", status.Version, a.Build.Version)
	return client.Stop(ctx)
}

// startedAlike reports whether a daemon started from here would stand in for the
// running one: nobody runs that in the foreground, and it reads the same folders.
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
