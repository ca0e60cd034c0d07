//go:build unix

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/config/paths"
)

// A script may hold a lock as in `(flock 200; ccbus send ...) 200>job.lock`.
func TestTheDaemonKeepsNoLockOfTheScriptThatStartedIt(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	lock, err := os.Create(c.box.Path("job.lock"))
	livetest.Must(t, err)
	livetest.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	ls := c.command(c.path, "ls")
	ls.ExtraFiles = []*os.File{200 - 3: lock}
	c.launch(ls)().want(t, 0)
	livetest.Must(t, lock.Close())

	// A child that another test is starting holds a copy of the descriptor for a moment.
	livetest.WaitFor(t, "the lock to be free", func() bool { return !paths.Locked(lock.Name()) })
	c.run(0, "status")
}

func TestTheDaemonOutlivesAStarterThatNoLongerListens(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	unread, stdout, err := os.Pipe()
	livetest.Must(t, err)
	livetest.Must(t, unread.Close())
	defer stdout.Close()
	serve := c.command(c.path, "serve")
	serve.Stdout = stdout
	livetest.Must(t, serve.Start())

	livetest.WaitFor(t, "the daemon to answer", func() bool { return c.start("status")().code == 0 })
	c.run(0, "stop")
	livetest.Must(t, serve.Wait())
}
