//go:build unix

package adapters_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/events"
)

// transcriptFolders are where each client keeps its transcripts, below its config folder.
var transcriptFolders = map[events.Client]string{events.Claude: "projects", events.Codex: "sessions", events.Copilot: "session-state"}

// twoAccounts is a client with two config folders of the same name. Sessions start in the second.
type twoAccounts struct {
	client
	box, work *sandbox.Sandbox
	// first and second are the folders of transcripts.
	first, second string
}

func (c client) inTwoAccounts(t *testing.T) twoAccounts {
	box := livetest.Sandbox(t)
	work, folder := *box, filepath.Join("."+string(c.name), transcriptFolders[c.name])
	work.Home = box.Path("w")
	return twoAccounts{c, box, &work, box.Path(folder), work.Path(folder)}
}

func forTwoAccounts(t *testing.T, check func(t *testing.T, c twoAccounts)) {
	t.Parallel()
	for _, c := range clients {
		t.Run(string(c.name), func(t *testing.T) {
			t.Parallel()
			check(t, c.inTwoAccounts(t))
		})
	}
}

func (c twoAccounts) serve(t *testing.T) *daemontest.Daemon {
	return daemontest.Start(t, c.box, func(settings *config.Config) {
		section := settings.Clients[string(c.name)]
		section.Dirs = append(section.Dirs, filepath.Dir(c.second))
	})
}

// want requires a session's account to be the second, and each account's live sessions and limit to be as described.
func (c twoAccounts) want(t *testing.T, d *daemontest.Daemon, id, description string) {
	t.Helper()
	all, err := d.Client.Accounts(t.Context())
	livetest.Must(t, err)
	var got string
	for _, a := range slices.DeleteFunc(all, func(a bus.Account) bool { return a.Client != c.name }) {
		got += fmt.Sprintf("(%d %t)", a.Sessions, a.IsLimited())
	}
	if account := d.Session(id).Account; got != description || string(account) != "w/."+string(c.name) {
		t.Errorf("the session is in %q, and the accounts are %s, want %s", account, got, description)
	}
}

// share makes the second folder of transcripts a link to the first.
func (c twoAccounts) share(t *testing.T) {
	livetest.Must(t, os.MkdirAll(c.first, 0o700))
	livetest.Must(t, os.MkdirAll(filepath.Dir(c.second), 0o700))
	livetest.Must(t, os.Symlink(c.first, c.second))
}

func (c twoAccounts) wantWakeInSecond(t *testing.T, d *daemontest.Daemon, id string) {
	t.Helper()
	told := c.box.Path("told")
	program := c.box.Path("bin", string(c.name))
	livetest.Put(t, program, "#!/bin/sh\necho $CLAUDE_CONFIG_DIR$CODEX_HOME$COPILOT_HOME >"+told+".new; mv "+told+".new "+told+"\n")
	livetest.Must(t, os.Chmod(program, 0o700))
	d.Send(bus.Message{To: id, Body: "wake up", Wake: true})
	livetest.WaitFor(t, "the wake", func() bool { _, err := os.Stat(told); return err == nil })
	if dir := livetest.Read(t, told); dir != filepath.Dir(c.second)+"\n" {
		t.Errorf("the session is woken in %q", dir)
	}
}

func TestContractALimitIsTheAccountsUntilALaterTurnCompletes(t *testing.T) {
	forTwoAccounts(t, func(t *testing.T, c twoAccounts) {
		s, d := c.start(t, c.work), c.serve(t)
		s.prompt("meet the limit")
		d.AwaitReceipts(s.id, "meet the limit nacked usage_limited")
		c.want(t, d, s.id, "(0 false)(1 true)")

		// A copy does not take the session along, whether or not it is alive.
		livetest.Must(t, os.CopyFS(c.first, os.DirFS(c.second)))
		c.want(t, d, s.id, "(0 false)(1 true)")
		s.kill()
		livetest.WaitFor(t, "the end of the session", func() bool { return d.Session(s.id).ExecutionState == bus.Gone })
		_, err := d.Client.Rebuild(t.Context(), bus.RebuildRequest{Rescan: true})
		livetest.Must(t, err)
		c.want(t, d, s.id, "(0 false)(0 true)")

		s.resume()
		s.prompt("go on")
		d.AwaitReceipts(s.id, "meet the limit nacked usage_limited", "go on acked")
		c.want(t, d, s.id, "(0 false)(1 false)")
	})
}

func TestContractSharedTranscriptsLeaveASessionInTheAccountOfItsProcess(t *testing.T) {
	forTwoAccounts(t, func(t *testing.T, c twoAccounts) {
		c.share(t)
		s := c.start(t, c.work)
		// Copilot CLI logs its start in the folder that it uses.
		locks, _ := filepath.Glob(filepath.Join(c.second, s.id, "inuse.*.lock"))
		for _, lock := range locks {
			livetest.Put(t, filepath.Join(filepath.Dir(c.second), "logs", fmt.Sprintf("process-%d-%s.log", time.Now().UnixMilli(), livetest.Read(t, lock))), "")
		}
		d := c.serve(t)
		s.prompt("work")
		d.AwaitReceipts(s.id, "work acked")
		c.want(t, d, s.id, "(0 false)(1 false)")
		s.kill()
		livetest.WaitFor(t, "the end of the session", func() bool { return d.Session(s.id).ExecutionState == bus.Gone })
		d.Restart()
		c.want(t, d, s.id, "(0 false)(0 false)")

		c.wantWakeInSecond(t, d, s.id)
	})
}

func TestAKilledProcessOfClaudeCodeStillShowsItsAccount(t *testing.T) {
	t.Parallel()
	c := clients[0].inTwoAccounts(t)
	c.share(t)
	s := c.start(t, c.work)
	s.prompt("work")
	livetest.WaitFor(t, "the reply", func() bool {
		data, _ := os.ReadFile(s.transcript)
		return bytes.Contains(data, []byte("turn_duration"))
	})
	s.kill()
	d := c.serve(t)
	c.want(t, d, s.id, "(0 false)(0 false)")
	c.wantWakeInSecond(t, d, s.id)
}

func TestContractLiveSessionsAreFoundInAFolderThatIsNotWatched(t *testing.T) {
	forTwoAccounts(t, func(t *testing.T, c twoAccounts) {
		declared := catalog.Clients[slices.IndexFunc(catalog.Clients, func(d adapters.Declaration) bool { return d.Name == c.name })]
		s, dir := c.start(t, c.work), filepath.Dir(c.second)
		if live := declared.LiveIn(dir); !slices.Equal(live, []events.SessionID{events.SessionID(s.id)}) {
			t.Errorf("alive: %v", live)
		}
		s.kill()
		for _, dir := range []string{dir, s.transcript, c.box.Path("missing")} {
			if live := declared.LiveIn(dir); len(live) > 0 {
				t.Errorf("alive in %s: %v", dir, live)
			}
		}
	})
}
