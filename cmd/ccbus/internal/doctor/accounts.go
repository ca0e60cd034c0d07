package doctor

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/events"
)

// checkAccounts names the accounts that ccbus does not watch, and the sessions that cannot tell their quota.
func (r *report) checkAccounts(accounts []bus.Account, sessions []bus.Session) {
	alive := slices.DeleteFunc(slices.Clone(sessions), func(s bus.Session) bool { return !s.ExecutionState.Alive() })
	for _, client := range catalog.Clients {
		var watched []string
		for _, a := range accounts {
			if a.Client == client.Name {
				watched = append(watched, a.Dir)
				r.checkTap(client, a, alive)
			}
		}
		r.checkUnwatched(client, watched, alive)
	}
}

// checkUnwatched looks in each folder beside the client's default one that has the client's name in its own. A
// session that ccbus knows to be alive does not count, since a backup of a watched folder shows that session too.
func (r *report) checkUnwatched(client adapters.Declaration, watched []string, alive []bus.Session) {
	home, _ := os.UserHomeDir()
	entries, _ := os.ReadDir(home) // With no home there is no default folder either.
	var unwatched, found []string
	for _, entry := range entries {
		dir := filepath.Join(home, entry.Name())
		isSame := func(other string) bool { return tail.SameFile(dir, other) }
		if !strings.Contains(strings.ToLower(entry.Name()), string(client.Name)) || slices.ContainsFunc(slices.Concat(watched, unwatched), isSame) {
			continue
		}
		unknown := slices.DeleteFunc(client.LiveIn(dir), func(id bus.SessionID) bool {
			return slices.ContainsFunc(alive, func(s bus.Session) bool { return s.SessionID == id })
		})
		if len(unknown) > 0 {
			unwatched, found = append(unwatched, dir), append(found, display.Count(len(unknown), "live session")+" in "+dir)
		}
	}
	if len(unwatched) > 0 {
		list := strings.Join(slices.Concat(watched, unwatched), string(filepath.ListSeparator))
		r.add(severityWarning, "account_unwatched", fmt.Sprintf("%s has %s, which ccbus does not watch.", client.Title, strings.Join(found, " and ")),
			fmt.Sprintf("Run `ccbus config set %s.dirs %s`, and then `ccbus setup %[1]s`.", client.Name, events.ShellWord(list)))
	}
}

func (r *report) checkTap(client adapters.Declaration, account bus.Account, alive []bus.Session) {
	for _, s := range alive {
		if client.Setup.Tap == nil || string(s.Account) != account.Name || s.PID == nil {
			continue
		}
		if setting := client.Setup.Tap.HiddenBy(account.Dir, string(s.Cwd), *s.PID); setting != "" {
			r.add(severityWarning, "quota_hidden", fmt.Sprintf("%s session %s tells no quota: %s overrides the status line that ccbus reads.", s.Client, s.SessionID, setting),
				"Take that setting out, or rely on the account's other sessions for its quota.")
		}
	}
}
