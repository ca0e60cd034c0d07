//go:build !windows

package daemon_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func (r *rig) wantProblem(words string) {
	r.t.Helper()
	if problems := r.status().Store.Problems; !strings.Contains(strings.Join(problems, "\n"), words) {
		r.t.Errorf("the problems are %q, without %q", problems, words)
	}
}

func TestAStoreThatIsPutInThePlaceOfARunningOneIsSetAside(t *testing.T) {
	r := newRig(t)
	worker := r.history()
	r.Restart()
	backup := filepath.Join(r.box.Home, "backup")
	livetest.Must(t, os.CopyFS(backup, os.DirFS(r.storePath())))
	_, err := r.Client.Unseal(r.ctx, "worker")
	livetest.Must(t, err)
	r.send(bus.Message{To: "worker", Body: "before"})
	// The daemon may make the folder again between the two steps.
	livetest.WaitFor(t, "the swap", func() bool {
		return errors.Join(os.RemoveAll(filepath.Join(r.box.Home, "old")), os.Rename(r.storePath(), filepath.Join(r.box.Home, "old")), os.Rename(backup, r.storePath())) == nil
	})
	r.send(bus.Message{To: "worker", Body: "after"})
	r.Restart()
	r.WantReceipts(worker.ID(), "typed acked", "lost nacked error", "done acked", "waiting stored", "before stored", "after stored")
	r.wantProblem("store.replaced-")
	r.WantOnDisk(true, "at first", "typed")
	_, err = r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{r.first(worker.ID())}})
	livetest.Must(t, err)
	r.WantOnDisk(false, "after forget", "typed")
}

func TestAnOlderStoreThatIsRestoredIsReported(t *testing.T) {
	r := newRig(t)
	worker := r.history()
	r.Stop()
	backup := filepath.Join(r.box.Home, "backup")
	livetest.Must(t, os.CopyFS(backup, os.DirFS(r.storePath())))
	r.Restart()
	_, err := r.Client.Cancel(r.ctx, "waiting")
	livetest.Must(t, err)
	r.Stop()
	livetest.Must(t, errors.Join(os.RemoveAll(r.storePath()), os.Rename(backup, r.storePath())))
	r.Restart()
	r.WantReceipts(worker.ID(), "typed acked", "lost nacked error", "done acked", "waiting stored")
	r.wantProblem("frames are missing")
}

func TestAMessageWhoseDeliveryTheLogMayHaveLostSaysSo(t *testing.T) {
	r := newRig(t)
	worker := r.session("worker")
	worker.Type("hello")
	r.drained("worker")
	worker.Exit()
	sent := r.send(bus.Message{To: "worker", Body: "deploy"})
	r.Stop()
	backup := filepath.Join(r.box.Home, "backup")
	livetest.Must(t, os.CopyFS(backup, os.DirFS(r.storePath())))
	livetest.Must(t, worker.Resume())
	goOn := sync.OnceFunc(worker.StopReading())
	defer goOn()
	r.Restart()
	livetest.WaitFor(t, "the delivery", func() bool { return r.picture().Receipts[1].Attempts == 1 })
	r.Stop()
	// The process ends with the first copy, so that the test hears the second.
	worker.Kill()
	goOn()
	livetest.Must(t, errors.Join(os.RemoveAll(r.storePath()), os.Rename(backup, r.storePath())))
	r.Restart()
	r.wantProblem(string(sent.MessageID))
	r.Restart()
	livetest.Must(t, worker.Resume())
	r.heard(worker, 2, "may have been sent before")
	r.drained("worker")
	r.send(bus.Message{To: "worker", Body: "new", AwaitAck: true})
	if text := worker.Prompts()[2].Text; strings.Contains(text, "sent before") {
		t.Errorf("a new message reads %q", text)
	}
}

func TestNoSendIsAcceptedWhileTheStoreCannotBeMadeAgain(t *testing.T) {
	r := newRig(t)
	worker := r.session("worker")
	r.drained("worker")
	// Nothing can be made below a link that leads nowhere.
	nowhere := filepath.Join(r.box.Home, "link")
	livetest.Must(t, os.Symlink(filepath.Join(r.box.Home, "unmounted", "store"), nowhere))
	livetest.WaitFor(t, "the swap", func() bool { return os.RemoveAll(r.storePath()) == nil && os.Rename(nowhere, r.storePath()) == nil })
	if receipt, err := r.Client.Send(r.ctx, bus.Message{To: "worker", Body: "refused"}); err == nil || !strings.Contains(err.Error(), r.storePath()) {
		t.Errorf("the send gives %+v, %v", receipt, err)
	}
	r.wantProblem("cannot be made sure of")
	livetest.Must(t, os.Remove(r.storePath()))
	r.send(bus.Message{To: "worker", Body: "accepted", AwaitAck: true})
	r.Restart()
	r.WantReceipts(worker.ID(), "accepted acked")
	r.wantProblem("under the running daemon")
}
