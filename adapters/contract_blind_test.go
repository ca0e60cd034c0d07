package adapters_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config"
)

// accidents are what a client's folder may turn into. Unlike a file's mode, they stop root too.
var accidents = map[string]func(path string) error{
	"a loop of links":      func(path string) error { return os.Symlink(path, path) },
	"a file":               func(path string) error { return os.WriteFile(path, nil, 0o600) },
	"nothing":              func(string) error { return nil },
	"an empty mount point": func(path string) error { return os.Mkdir(path, 0o700) },
}

// blindTrial is a trial whose daemon sees the client's folder through a link, so that the client can work on while the daemon cannot see.
type blindTrial struct {
	trial
	t          *testing.T
	link, real string
}

func forEachClientBehindALink(t *testing.T, check func(t *testing.T, c blindTrial)) {
	t.Parallel()
	for _, c := range clients {
		t.Run(string(c.name), func(t *testing.T) {
			t.Parallel()
			box := livetest.Sandbox(t)
			b := blindTrial{t: t, link: box.Path("seen"), real: box.Path("." + string(c.name))}
			s := c.start(t, box)
			livetest.Must(t, os.Symlink(b.real, b.link))
			b.trial = trial{c, s, daemontest.Start(t, box, func(cfg *config.Config) { cfg.Clients[string(c.name)].Dirs = []string{b.link} }), box}
			check(t, b)
		})
	}
}

func (c blindTrial) blind(accident string) {
	c.t.Helper()
	livetest.Must(c.t, errors.Join(os.Remove(c.link), accidents[accident](c.link)))
}

func (c blindTrial) mend() {
	c.t.Helper()
	livetest.Must(c.t, errors.Join(os.RemoveAll(c.link), os.Symlink(c.real, c.link)))
}

// wantUnknown requires that no answer takes the session for ended or at rest, and that status names the cause.
func (c blindTrial) wantUnknown() {
	c.t.Helper()
	if s := c.WantState(c.id, bus.Unknown, c.link); s.IsDrained || s.IsRunning != nil {
		c.t.Errorf("the session: %+v", s)
	}
	list, err := c.Client.List(c.t.Context(), bus.Filter{})
	if err != nil || len(list) != 1 || list[0].ExecutionState != bus.Unknown {
		c.t.Errorf("the list is %+v: %v", list, err)
	}
	if problems := c.problems(); !strings.Contains(problems, c.link) {
		c.t.Errorf("status has the problems %q", problems)
	}
}

func (c blindTrial) problems() string {
	c.t.Helper()
	status, err := c.Client.Status(c.t.Context())
	livetest.Must(c.t, err)
	i := slices.IndexFunc(status.Clients, func(s bus.ClientStatus) bool { return s.Client == c.name })
	return strings.Join(status.Clients[i].Problems, "\n")
}

func TestContractAFolderThatCannotBeReadEndsNoTurn(t *testing.T) {
	forEachClientBehindALink(t, func(t *testing.T, c blindTrial) {
		c.Send(bus.Message{To: c.id, Body: "hang"})
		c.AwaitReceipts(c.id, "hang processing")
		for accident := range accidents {
			t.Log("the folder becomes", accident)
			c.blind(accident)
			c.wantUnknown()
			c.Restart()
			c.wantUnknown()
			c.mend()
			c.WantState(c.id, bus.Running, "a turn is open")
			if r := c.WantReceipts(c.id, "hang processing")[0]; r.Attempts != 1 || c.problems() != "" {
				t.Errorf("the receipt is %+v, and the problems are %q", r, c.problems())
			}
		}
	})
}

func TestContractWhatHappensUnseenIsFoundOutAfterwards(t *testing.T) {
	forEachClientBehindALink(t, func(t *testing.T, c blindTrial) {
		c.prompt("one")
		c.AwaitReceipts(c.id, "one acked")
		c.blind("a loop of links")
		c.wantUnknown()
		sent := c.Send(bus.Message{To: c.id, Body: "two"})
		const moment = bus.Duration(50 * time.Millisecond)
		for _, until := range []bus.Condition{bus.UntilIdle, bus.UntilDrained} {
			if s, err := c.Client.Wait(t.Context(), bus.WaitRequest{Session: c.id, Until: until, Timeout: moment}); !errors.Is(err, bus.ErrTimeout) {
				t.Errorf("a wait until %s ends with %+v: %v", until, s, err)
			}
		}
		if r := c.WantReceipts(c.id, "one acked", "two stored")[1]; r.Attempts != 0 || !strings.Contains(string(r.Detail), c.link) {
			t.Errorf("the receipt: %+v", r)
		}

		// The wait is under way before the repair, so no request makes the daemon look.
		settled := make(chan []bus.Receipt, 1)
		waiting := make(chan struct{}, 1)
		ctx := bus.WithProgress(t.Context(), func(bus.Progress) {
			select {
			case waiting <- struct{}{}:
			default:
			}
		})
		go func() {
			all, _ := c.Client.Lookup(ctx, bus.ReceiptRequest{AwaitAck: true, IDs: []bus.MessageID{sent.MessageID}, Timeout: bus.Duration(livetest.Timeout)})
			settled <- all
		}()
		<-waiting
		c.mend()
		if all := <-settled; len(all) != 1 || all[0].State != bus.Acked || all[0].Attempts != 1 {
			t.Errorf("the receipts: %+v", all)
		}
	})
}

func TestContractASessionThatCannotBeReadIsNotGone(t *testing.T) {
	forEachClientBehindALink(t, func(t *testing.T, c blindTrial) {
		c.Send(bus.Message{To: c.id, Body: "hang"})
		c.AwaitReceipts(c.id, "hang processing")
		c.blind("nothing")
		c.kill()
		c.wantUnknown()
		c.WantReceipts(c.id, "hang processing")
		c.mend()
		c.AwaitReceipts(c.id, "hang retrying session_exited")
		c.WantState(c.id, bus.Gone, "")
		for accident := range accidents {
			t.Log("the folder becomes", accident)
			c.blind(accident)
			c.wantUnknown() // It may have been resumed.
			c.mend()
			c.WantState(c.id, bus.Gone, "")
		}
	})
}

// Each of a client's files and folders in turn becomes unreadable to a daemon that starts. Either the file does not
// matter, or the session is unknown and the reason names the file.
func TestContractNoFileThatCannotBeReadIsTakenForAbsent(t *testing.T) {
	forEachClient(t, func(t *testing.T, c trial) {
		c.Send(bus.Message{To: c.id, Body: "hang"})
		before, want := c.AwaitReceipts(c.id, "hang processing")[0], c.Session(c.id)
		var paths []string
		livetest.Must(t, filepath.WalkDir(c.box.Path("."+string(c.name)), func(path string, _ fs.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
		c.Stop()
		for _, path := range paths {
			aside := c.box.Path("aside")
			livetest.Must(t, errors.Join(os.Rename(path, aside), os.Symlink(path, path)))
			c.Restart()
			s := c.Session(c.id)
			unharmed := s.ExecutionState == bus.Running && s.QueueIsExact == want.QueueIsExact && !strings.HasPrefix(c.transcript, path)
			if !unharmed && (s.ExecutionState != bus.Unknown || !strings.Contains(s.StateReason, path)) {
				t.Errorf("with %s unreadable, the session is %s: %s", path, s.ExecutionState, s.StateReason)
			}
			c.Stop() // For a moment the file is deleted, which is another accident.
			livetest.Must(t, errors.Join(os.Remove(path), os.Rename(aside, path)))
		}
		c.Restart()
		c.WantState(c.id, bus.Running, "a turn is open")
		if r := c.WantReceipts(c.id, "hang processing")[0]; r.Attempts != 1 || len(r.History) != len(before.History) {
			t.Errorf("the receipt: %+v", r)
		}
	})
}

func TestContractASessionThatWasNeverReadIsNotSaidToBeAbsent(t *testing.T) {
	t.Parallel()
	for _, c := range clients {
		box := livetest.Sandbox(t)
		dir := box.Path("." + string(c.name))
		livetest.Must(t, os.Symlink(dir, dir))
		d := daemontest.Start(t, box)
		var warnings string
		list, err := d.Client.List(bus.WithProgress(t.Context(), func(p bus.Progress) { warnings += p.Step }), bus.Filter{All: true})
		if err != nil || len(list) > 0 || !strings.Contains(warnings, dir) {
			t.Errorf("%s: the list is %+v, with the warnings %q: %v", c.name, list, warnings, err)
		}
		for _, query := range []string{"worker", "11111111-1111-4111-8111-111111111111"} {
			if _, err := d.Client.Get(t.Context(), query); !errors.Is(err, bus.ErrUnknownSession) || !strings.Contains(err.Error(), dir) {
				t.Errorf("%s: the error for %s is %v", c.name, query, err)
			}
		}
	}
}
