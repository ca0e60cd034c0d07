package e2e

import (
	"errors"
	"io"
	"net"
	"net/textproto"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// withTarget returns ccbus with one target of alerts, and a daemon that runs.
func withTarget(t *testing.T, entry string) *cli {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	livetest.Put(t, c.box.Path("ccbus", "config.yaml"), "alerts:\n  - "+entry+"\n")
	c.run(0, "ls")
	return c
}

func TestAnAlertsCommandDoesNotOutliveAKilledDaemon(t *testing.T) {
	c := withTarget(t, `command: [sh, -c, 'test -e ~/pids && exit; cat; sleep 600 & echo $$ $! > ~/new; mv ~/new ~/pids; wait']`)
	tested := c.start("alerts", "test")
	livetest.WaitFor(t, "the command to start", func() bool { _, err := os.Stat(c.box.Path("pids")); return err == nil })
	var started []proc.ID
	for word := range strings.FieldsSeq(livetest.Read(t, c.box.Path("pids"))) {
		pid, _ := strconv.Atoi(word)
		id, err := proc.Identify(pid)
		livetest.Must(t, err)
		started = append(started, id)
	}
	daemon, err := os.FindProcess(c.status().PID)
	livetest.Must(t, err)
	livetest.Must(t, daemon.Kill())
	tested().want(t, 0) // The next daemon repeats the alert.
	for _, id := range started {
		livetest.WaitFor(t, "the first command to end", func() bool { return proc.Check(id).State != proc.Alive })
	}
}

func TestMailGoesThroughAProcessOfItsOwn(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	livetest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	c := withTarget(t, "url: smtp://"+listener.Addr().String()+"/?from=a@example.com&to=b@example.com&auth=none")
	// exchange plays a server that answers RCPT with a code, and returns the mail and what became of the alert.
	exchange := func(code int) (mail []byte, delivery bus.AlertDelivery) {
		tested := c.start("alerts", "test", "--json")
		conn, err := listener.Accept()
		livetest.Must(t, err)
		defer conn.Close()
		livetest.Must(t, conn.SetDeadline(time.Now().Add(livetest.Timeout)))
		peer := textproto.NewConn(conn)
		for reply := 220; peer.PrintfLine("%d SECRET", reply) == nil; {
			line, err := peer.ReadLine()
			if errors.Is(err, io.EOF) {
				break
			}
			livetest.Must(t, err)
			switch reply = 250; {
			case strings.HasPrefix(line, "RCPT"):
				reply = code
			case line == "QUIT":
				reply = 221
			case line == "DATA":
				livetest.Must(t, peer.PrintfLine("354 go on"))
				mail, _ = peer.ReadDotBytes()
			}
		}
		return mail, decode[bus.SentAlert](t, tested().stdout).Deliveries[0]
	}
	if mail, d := exchange(250); d.State != bus.AlertArrived || !strings.Contains(string(mail), "This is a test") {
		t.Errorf("%+v: %q", d, mail)
	}
	if _, d := exchange(550); d.Error != "the mail server answered 550" || d.Output != "" {
		t.Errorf("a refusal gives %+v", d)
	}
}
