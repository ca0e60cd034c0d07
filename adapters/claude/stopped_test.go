package claude

import (
	"net"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestAClientThatIsStoppedBeforeItsFlushKeepsItsTurn(t *testing.T) {
	r := newRig(t)
	inbox, err := net.Listen("unix", r.box.Path("inbox.sock"))
	livetest.Must(t, err)
	defer inbox.Close()
	r.process(nil)
	r.Prompt(r.at(), claudesim.Typed("work"))
	r.write()
	r.look(0)
	if view := r.look(time.Hour); view.ExecutionState != bus.Running {
		t.Errorf("the session is %s", view.ExecutionState)
	}
	r.want("work processing")

	// A client that goes on, and still writes nothing, has given the turn up.
	go func() {
		for conn, err := inbox.Accept(); err == nil; conn, err = inbox.Accept() {
			_ = conn.Close()
		}
	}()
	livetest.WaitFor(t, "the turn to end", func() bool { return r.look(0).ExecutionState == bus.Idle })
	r.want("work nacked interrupted")
}
