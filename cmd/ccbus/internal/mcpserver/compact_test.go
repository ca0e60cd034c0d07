package mcpserver

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestAModelReadsCompactResultsAndAProgramGetsEveryField(t *testing.T) {
	r := newRig(t)
	worker := r.session("worker")
	get := func(a *agent, tool string, args object) (shown, structured string) {
		result := a.call(&mcp.CallToolParams{Name: tool, Arguments: args})
		data, err := json.Marshal(result.StructuredContent)
		livetest.Must(t, err)
		return text(result), string(data)
	}
	forModel := r.agent(bus.Caller{})
	list, structured := get(forModel, "list_sessions", nil)
	if list != structured || strings.Contains(list, "null") || len(list) > 450 || !strings.Contains(list, worker.ID()) {
		t.Errorf("a model gets %s and %s", list, structured)
	}
	if one, _ := get(forModel, "get_session", object{"session_id": "worker"}); strings.Contains(one, "null") || !strings.Contains(one, `"isRunning":false`) {
		t.Errorf("a model gets the session as %s", one)
	}
	r.client = "a program"
	if shown, whole := get(r.agent(bus.Caller{}), "list_sessions", nil); strings.Contains(shown, "null") || !strings.Contains(whole, `"waitingFor":null`) {
		t.Errorf("a program gets %s and %s", shown, whole)
	}
}

func TestCompactKeepsWhatDiffersFromNull(t *testing.T) {
	var d draft
	livetest.Must(t, d.add(json.RawMessage(`{"found":[null,{"reply":null}],"isSealed":true,"isRemote":false,"passed":false,"unpushedCommits":0,"none":[]}`)))
	got, _ := json.Marshal(compact(d.fields, false))
	if want := `{"found":[null,{}],"isSealed":true,"none":[],"passed":false,"unpushedCommits":0}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
