package claude_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

// afterOneTurn returns a daemon, and an idle session that has a transcript.
func afterOneTurn(t *testing.T) (*daemontest.Daemon, *claudesim.Session, *sandbox.Sandbox) {
	t.Parallel()
	box := livetest.Sandbox(t)
	s, err := claudesim.Start(box, claudesim.Options{})
	livetest.Must(t, err)
	t.Cleanup(func() { livetest.Must(t, s.Close()) })
	d := daemontest.Start(t, box)
	s.Type("one")
	d.AwaitReceipts(s.ID(), "one acked")
	return d, s, box
}

// wantListed is WantState after a survey, which finds the changes that no session's own files show.
func wantListed(t *testing.T, d *daemontest.Daemon, id string, state bus.ExecutionState, reason string) {
	t.Helper()
	list, err := d.Client.List(t.Context(), bus.Filter{All: true})
	if err != nil || len(list) != 1 || list[0].ExecutionState != state {
		t.Fatalf("the list is %+v, want a session that is %s: %v", list, state, err)
	}
	d.WantState(id, state, reason)
}

func TestWhatAloneShowsThatASessionIsDormantMustBeRead(t *testing.T) {
	self, err := proc.Identify(os.Getpid())
	livetest.Must(t, err)
	desktop := filepath.Join(".config", "Claude", "claude-code-sessions", "account")
	entry := filepath.Join(desktop, "org", "local_a.json")
	lock, roster := filepath.Join(".claude", "daemon.lock"), filepath.Join(".claude", "daemon", "roster.json")
	for _, name := range []string{desktop, entry, lock, roster} {
		t.Run(filepath.Base(name), func(t *testing.T) {
			d, s, box := afterOneTurn(t)
			id := s.ID()
			if name == lock || name == roster {
				livetest.Put(t, box.Path(roster), fmt.Sprintf(`{"workers":{"job":{"sessionId":%q}}}`, id))
				livetest.Put(t, box.Path(lock), fmt.Sprintf(`{"pid":%d,"procStart":%q}`, self.PID, self.Start))
			} else {
				livetest.Put(t, box.Path(entry), fmt.Sprintf(`{"sessionId":"local_a","cliSessionId":%q}`, id))
			}
			wantListed(t, d, id, bus.Idle, "")
			s.Kill()
			wantListed(t, d, id, bus.Dormant, "")

			d.Stop()
			path, aside := box.Path(name), box.Path("aside")
			livetest.Must(t, errors.Join(os.Rename(path, aside), os.Symlink(path, path)))
			d.Restart()
			wantListed(t, d, id, bus.Unknown, path)
			livetest.Must(t, errors.Join(os.Remove(path), os.Rename(aside, path)))
			wantListed(t, d, id, bus.Dormant, "")
		})
	}
}

func TestWhatCannotBeReadConcernsOnlyTheSessionsThatItMayHide(t *testing.T) {
	d, s, box := afterOneTurn(t)
	id := s.ID()
	project := box.Path(".claude", "projects", "-another")
	ended, alive := claudesim.EntryPath(box.Path(".claude"), 1<<30), claudesim.EntryPath(box.Path(".claude"), os.Getppid())
	for _, path := range []string{project, ended, alive} {
		livetest.Must(t, os.Symlink(path, path))
	}
	wantListed(t, d, id, bus.Idle, "")
	s.Kill()
	wantListed(t, d, id, bus.Unknown, alive) // That process may have resumed it.
	livetest.Must(t, os.Remove(alive))
	wantListed(t, d, id, bus.Gone, "")
}

func TestAFileInPlaceOfTheProjectsHidesNoTranscript(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	livetest.Put(t, box.Path(".claude", "projects"), "")
	s, err := claudesim.Start(box, claudesim.Options{})
	livetest.Must(t, err)
	t.Cleanup(func() { livetest.Must(t, s.Close()) })
	wantListed(t, daemontest.Start(t, box), s.ID(), bus.Idle, "")
}
