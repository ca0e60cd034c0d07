package codex_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config"
)

// startWithAccounts is start with a second config folder, whose path it returns.
func startWithAccounts(t *testing.T) (*daemontest.Daemon, *codexsim.Thread, string) {
	t.Parallel()
	box := livetest.Sandbox(t)
	th, second := codexsim.Start(t, box), box.Path("second")
	return daemontest.Start(t, box, func(c *config.Config) { c.Clients["codex"].Dirs = append(c.Clients["codex"].Dirs, second) }), th, second
}

func wantOnlySession(t *testing.T, d *daemontest.Daemon, id string) {
	t.Helper()
	if all, err := d.Client.List(t.Context(), bus.Filter{All: true}); len(all) != 1 || string(all[0].SessionID) != id {
		t.Errorf("listed %+v: %v", all, err)
	}
}

func TestAThreadGoesOnInTheAccountThatResumesIt(t *testing.T) {
	t.Parallel()
	for name, firstExits := range map[string]bool{"after an exit": true, "while the first is open": false} {
		t.Run(name, func(t *testing.T) {
			d, th, second := startWithAccounts(t)
			th.Serve(func(string) { th.UsageLimit(time.Now().Add(time.Hour)) })
			d.Send(bus.Message{To: th.ID, Body: "message"})
			d.AwaitReceipts(th.ID, "message retrying usage_limited")
			if firstExits {
				th.Kill()
			}
			moved := th.CopyTo(second)
			moved.Serve(func(string) { moved.Reply("on the second") })
			moved.Load()
			if r := d.AwaitReceipts(th.ID, "message acked")[0]; r.Attempts != 2 || r.Reply != "on the second" {
				t.Errorf("the receipt: %+v", r)
			}
			wantOnlySession(t, d, th.ID)
		})
	}
}

func TestARunningMessageEndsInTheCopyThatTookIt(t *testing.T) {
	d, th, second := startWithAccounts(t)
	th.Serve(func(string) {})
	d.Send(bus.Message{To: th.ID, Body: "message"})
	d.AwaitReceipts(th.ID, "message processing")
	moved := th.CopyTo(second)
	moved.Load()
	moved.Type("elsewhere")
	moved.Reply("the copy's")
	d.WantReceipts(th.ID, "message processing", "elsewhere acked")
	d.Stop()
	th.Reply("its own")
	th.Kill()
	moved.Type("later")
	moved.Fail(`"internal_server_error"`)
	d.Restart()
	if r := d.WantReceipts(th.ID, "message acked", "elsewhere acked", "later nacked error")[0]; r.Reply != "its own" || r.Attempts != 1 {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestAMessageInTheFirstAccountsQueueIsHeldAndNotSentAgain(t *testing.T) {
	d, th, second := startWithAccounts(t)
	th.Serve(nil)
	d.Send(bus.Message{To: th.ID, Body: "message"})
	d.AwaitReceipts(th.ID, "message queued")
	th.Kill()
	th.CopyTo(second).Load()
	if r := d.WantReceipts(th.ID, "message held")[0]; !strings.Contains(string(r.Detail), th.QueueDir) || r.Attempts != 1 {
		t.Errorf("the receipt: %+v", r)
	}
}

func TestACopyIsNoSecondSessionAndTheLatestCounts(t *testing.T) {
	t.Parallel()
	for name, path := range map[string]func(box *sandbox.Sandbox, stem string) string{
		"conflict":   func(_ *sandbox.Sandbox, stem string) string { return stem + "-LAPTOP7" },
		"underscore": func(_ *sandbox.Sandbox, stem string) string { return stem + "_conflict-20260102" },
		"no id": func(_ *sandbox.Sandbox, stem string) string {
			return filepath.Join(filepath.Dir(stem), "rollout-restored")
		},
		"other id": func(_ *sandbox.Sandbox, stem string) string { return stem[:len(stem)-36] + uuid.NewString() },
		"time": func(_ *sandbox.Sandbox, stem string) string {
			return strings.Replace(stem, "03-04-05-", "03-04-05-482Z-", 1)
		},
		"folder": func(box *sandbox.Sandbox, stem string) string {
			return box.Path(".codex", "sessions", "2026", "01", "02 copy", filepath.Base(stem))
		},
		"archive": func(box *sandbox.Sandbox, stem string) string {
			return box.Path(".codex", "archived_sessions", filepath.Base(stem))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			box := livetest.Sandbox(t)
			th := codexsim.Start(t, box)
			th.Clock = -time.Hour
			th.Type("one")
			th.Reply("ok")
			stale := livetest.Read(t, th.Path)
			th.Clock = -time.Minute
			th.Type("two")
			th.Fail(`"internal_server_error"`)
			th.Kill()
			other := path(box, strings.TrimSuffix(th.Path, ".jsonl")) + ".jsonl"
			livetest.Put(t, other, stale)
			d := daemontest.Start(t, box)
			wantOnlySession(t, d, th.ID)
			d.WantReceipts(th.ID, "one acked", "two nacked error")
			if s := d.Session(th.ID); s.IsArchived {
				t.Errorf("the session: %+v", s)
			}

			th.Path, th.Clock = other, 0
			th.Load()
			th.Type("three")
			th.Reply("ok")
			d.WantReceipts(th.ID, "one acked", "two nacked error", "three acked")
			if s := d.Session(th.ID); s.QueueGeneration != 3 {
				t.Errorf("the session: %+v", s)
			}
		})
	}
}

func TestAMessageWhoseRolloutIsDeletedMidTurnIsUnconfirmed(t *testing.T) {
	t.Parallel()
	for name, staleCopy := range map[string]bool{"the only file": false, "beside a stale copy": true} {
		t.Run(name, func(t *testing.T) {
			d, th, second := startWithAccounts(t)
			if staleCopy {
				th.CopyTo(second)
			}
			th.Serve(func(string) {})
			d.Send(bus.Message{To: th.ID, Body: "message"})
			d.AwaitReceipts(th.ID, "message processing")
			livetest.Must(t, os.Remove(th.Path))
			d.WantState(th.ID, bus.Unknown, "deleted")
			d.Send(bus.Message{To: th.ID, Body: "next"})
			if all := d.AwaitReceipts(th.ID, "message nacked unconfirmed", "next stored"); all[0].Attempts != 1 || all[1].Attempts != 0 {
				t.Errorf("the receipts: %+v", all)
			}
		})
	}
}

func TestAnUnreadableRolloutIsUnknownAndRecovers(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(path string) error{
		"a folder":      func(path string) error { return os.Mkdir(path, 0o700) },
		"a broken link": func(path string) error { return os.Symlink("nowhere", path) },
	} {
		t.Run(name, func(t *testing.T) {
			d, th, box := start(t)
			th.Serve(func(string) {})
			d.Send(bus.Message{To: th.ID, Body: "message"})
			d.AwaitReceipts(th.ID, "message processing")
			d.Stop()
			path := th.Path
			th.Path = box.Path("aside")
			livetest.Must(t, os.Rename(path, th.Path))
			livetest.Must(t, spoil(path))
			th.Reply("ok")
			th.Kill()
			d.Restart()
			if s := d.WantState(th.ID, bus.Unknown, "cannot be read"); s.IsDrained || !strings.Contains(s.StateReason, path) {
				t.Errorf("the session: %+v", s)
			}
			d.WantReceipts(th.ID, "message processing")
			d.Stop()
			livetest.Must(t, os.Remove(path))
			livetest.Must(t, os.Rename(th.Path, path))
			d.Restart()
			if r := d.WantReceipts(th.ID, "message acked")[0]; r.Attempts != 1 {
				t.Errorf("the receipt: %+v", r)
			}
			d.WantState(th.ID, bus.Gone, "")
		})
	}
}

func TestAPackedRolloutThatIsCorruptIsUnknown(t *testing.T) {
	d, th, _ := start(t)
	d.WantState(th.ID, bus.Idle, "")
	th.Kill()
	plain := livetest.Read(t, th.Path)
	livetest.Put(t, th.Path+".zst", "no zstd")
	livetest.Must(t, os.Remove(th.Path))
	d.WantState(th.ID, bus.Unknown, "cannot be read")
	livetest.Put(t, th.Path, plain)
	d.WantState(th.ID, bus.Gone, "")
}

func TestAStaleCopyThatEndsInALongRecordIsNotTheLatest(t *testing.T) {
	d, _, box := start(t)
	d.Stop()
	th := codexsim.Start(t, box)
	th.Clock = -time.Hour
	th.Type("work")
	th.Call(strings.Repeat("x", 300<<10))
	stale := livetest.Read(t, th.Path)
	th.Clock = -time.Minute
	th.Reply("ok")
	th.Kill()
	livetest.Put(t, box.Path(".codex", "archived_sessions", filepath.Base(th.Path)), stale)
	d.Restart()
	d.WantReceipts(th.ID, "work acked")
}
