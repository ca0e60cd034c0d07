package mcpserver

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// serveOnPipes runs a server with no daemon until the test ends. ask writes a line to it, and reads its next answer.
func serveOnPipes[Answer any](t *testing.T) (ask func(line string) Answer) {
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	served := make(chan error, 1)
	go func() {
		served <- Serve(context.WithoutCancel(t.Context()), Stdio(in, out), Options{Escape: adapters.EscapeTags})
		in.Close()
		out.Close()
	}()
	t.Cleanup(func() {
		toServer.Close()
		livetest.Must(t, <-served)
	})
	answers := json.NewDecoder(fromServer)
	return func(line string) (answer Answer) {
		t.Helper()
		_, err := io.WriteString(toServer, line+"\n")
		livetest.Must(t, err)
		livetest.Must(t, answers.Decode(&answer))
		return answer
	}
}

func TestABadFrameIsAnsweredAndTheServerGoesOn(t *testing.T) {
	t.Parallel()
	ask := serveOnPipes[frameError](t)
	const ping = `{"jsonrpc":"2.0","id":99,"method":"ping"}`
	ask("\uFEFF" + ping)
	huge := `"params":{"id":1,"text":"` + strings.Repeat("x", maxFrame+5000) + `"}`
	for _, c := range []struct {
		frame, id string
		code      int64
		says      string
	}{
		{"hello", "null", jsonrpc.CodeParseError, "not one JSON value"},
		{`{"jsonrpc":"2.0","id":1,"method":"ping"`, "1", jsonrpc.CodeParseError, "unexpected end"},
		{`{"method":"x","params":{"a":{},"id":5}`, "null", jsonrpc.CodeParseError, "unexpected end"},
		{`{"jsonrpc":"2.0","id":"b","method":"caf` + "\xe9" + `"}`, `"b"`, jsonrpc.CodeParseError, "UTF-8"},
		{`{"id":3,"method":"ping"}`, "3", jsonrpc.CodeInvalidRequest, "JSON-RPC 2.0"},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "null", jsonrpc.CodeInvalidRequest, "JSON-RPC 2.0"},
		{"7", "null", jsonrpc.CodeInvalidRequest, "JSON-RPC 2.0"},
		{"[]", "null", jsonrpc.CodeInvalidRequest, "batch"},
		{`{"method":"ping",` + huge + `,"jsonrpc":"2.0","id":4}`, "4", jsonrpc.CodeInvalidRequest, "16 MiB"},
	} {
		if got := ask(c.frame); got.Error == nil || string(got.ID) != c.id || got.Error.Code != c.code || !strings.Contains(got.Error.Message, c.says) {
			t.Errorf("%.50s: id %s, %+v", c.frame, got.ID, got.Error)
		}
		if got := ask("\r\n " + ping + " \r"); got.Error != nil || string(got.ID) != "99" {
			t.Errorf("after %.50s: id %s, %+v", c.frame, got.ID, got.Error)
		}
	}
}
