package mcpserver

import (
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestAClientThatGaveUpOnDiscoveryGetsTheTools(t *testing.T) {
	t.Parallel()
	ask := serveOnPipes[struct{ Result, Error json.RawMessage }](t)
	call := func(line string, result any) {
		t.Helper()
		answer := ask(line)
		if answer.Error != nil {
			t.Fatalf("%s: %s", line, answer.Error)
		}
		livetest.Must(t, json.Unmarshal(answer.Result, result))
	}
	call(`{"jsonrpc":"2.0","id":0,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
		`"io.modelcontextprotocol/clientInfo":{"name":"c","version":"1"},"io.modelcontextprotocol/clientCapabilities":{}}}}`, new(mcp.DiscoverResult))
	var agreed mcp.InitializeResult
	call(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`, &agreed)
	if agreed.ProtocolVersion != "2025-11-25" || agreed.Instructions != instructions || agreed.Capabilities.Tools == nil || agreed.ServerInfo.Name != "ccbus" {
		t.Errorf("the server agreed to %+v", agreed)
	}
	var list mcp.ListToolsResult
	call(`{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"+`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, &list)
	if len(list.Tools) == 0 {
		t.Error("the client got no tools")
	}
}
