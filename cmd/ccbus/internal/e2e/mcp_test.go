package e2e

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestTheMCPCommandOutlivesABadFrame(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	server := c.command(c.path, "mcp")
	in, err := server.StdinPipe()
	livetest.Must(t, err)
	out, err := server.StdoutPipe()
	livetest.Must(t, err)
	livetest.Must(t, server.Start())
	answers := bufio.NewScanner(out)
	for _, step := range []struct{ frame, want string }{
		{"hello", `"id":null,"error":{"code":-32700`},
		{`{"jsonrpc":"2.0","id":1,"method":"` + strings.Repeat("x", 17<<20) + `"}`, `"id":1,"error":{"code":-32600`},
		{`{"jsonrpc":"2.0","id":2,"method":"ping"}`, `"id":2,"result"`},
	} {
		_, err := io.WriteString(in, step.frame+"\n")
		if err != nil || !answers.Scan() || !strings.Contains(answers.Text(), step.want) {
			t.Errorf("%.50s got %q (%v), want %s", step.frame, answers.Text(), err, step.want)
		}
	}
	c.awaitDaemon()
	livetest.Must(t, in.Close())
	livetest.Must(t, server.Wait())
}
