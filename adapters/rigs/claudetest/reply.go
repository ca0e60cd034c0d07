package claudetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Reply is the model's answer to one request. A tool call leads to another
// request, so a turn that uses a tool takes two replies.
type Reply struct {
	text  string
	tool  string
	input Object
	// also are the other tool calls of the same answer.
	also []Reply

	status    int // of an error; 0 for a message
	errorType string
	header    http.Header

	cut           bool
	before, stall *livetest.Gate
}

// Object is free-form JSON: a tool's input, or settings.
type Object = map[string]any

// Text ends the turn with text.
func Text(text string) Reply { return Reply{text: text} }

// Tool calls a tool. One that the client defers, such as SendMessage, is first
// loaded with ToolSearch.
func Tool(name string, input Object) Reply {
	if input == nil {
		input = Object{}
	}
	return Reply{tool: name, input: input}
}

// Bash runs a shell command. Give it a Gate's Command to keep a turn open.
func Bash(command string) Reply { return Tool("Bash", Object{"command": command}) }

// BackgroundBash leaves a command running, whose end wakes the session.
func BackgroundBash(command string) Reply {
	return Tool("Bash", Object{"command": command, "run_in_background": true})
}

// NeedsApproval runs a command that the rig's settings make the client ask
// about. Enter approves it and Escape rejects it.
func NeedsApproval() Reply { return Bash(askCommand) }

// ToolSearch loads deferred tools.
func ToolSearch(names ...string) Reply {
	return Tool("ToolSearch", Object{"query": "select:" + strings.Join(names, ","), "max_results": len(names)})
}

// SendMessage calls the client's own messaging tool. to is a session's name or
// "uds:" and a socket's path. It must follow ToolSearch("SendMessage").
func SendMessage(to, message string) Reply {
	return Tool("SendMessage", Object{"to": to, "message": message, "summary": "a message"})
}

// MCPTool returns the name that Tool and ToolSearch know an MCP server's tool by.
func MCPTool(server, tool string) string { return "mcp__" + server + "__" + tool }

// UsageLimit refuses the request as a subscription's limit does. With a reset
// under a day away the client arms its automatic continue; further off, it
// opens a menu.
func UsageLimit(resetsAt time.Time) Reply {
	wait, claim := time.Until(resetsAt), "five_hour"
	if wait > 5*time.Hour {
		claim = "seven_day"
	}
	const prefix = "Anthropic-Ratelimit-Unified-"
	r := Throttle()
	r.header = http.Header{
		prefix + "Status":               {"rejected"},
		prefix + "Reset":                {strconv.FormatInt(resetsAt.Unix(), 10)},
		prefix + "Representative-Claim": {claim},
		prefix + "Overage-Status":       {"rejected"},
		"Retry-After":                   {strconv.Itoa(int(wait.Seconds()))},
	}
	return r
}

// Throttle refuses the request with a 429 that is no usage limit.
func Throttle() Reply { return Failure(http.StatusTooManyRequests, "rate_limit_error") }

// ServerError refuses the request with a 500.
func ServerError() Reply { return Failure(http.StatusInternalServerError, "api_error") }

// Failure refuses the request with any status and error type of the API.
func Failure(status int, errorType string) Reply { return Reply{status: status, errorType: errorType} }

// CutStream sends text and hangs up before the message ends.
func CutStream(text string) Reply { return Reply{text: text, cut: true} }

// And adds another tool call to a reply that is one.
func (r Reply) And(call Reply) Reply {
	r.also = append(slices.Clip(r.also), call)
	return r
}

// Quota adds the headers that tell a subscription how much of its five hours and seven days it has used, from 0 to 1.
func (r Reply) Quota(fiveHours, sevenDays float64, resetsAt time.Time) Reply {
	const prefix = "Anthropic-Ratelimit-Unified-"
	r.header = http.Header{prefix + "Status": {"allowed"}}
	for window, used := range map[string]float64{"5h": fiveHours, "7d": sevenDays} {
		r.header.Set(prefix+window+"-Utilization", fmt.Sprint(used))
		r.header.Set(prefix+window+"-Reset", strconv.FormatInt(resetsAt.Unix(), 10))
	}
	return r
}

// After sends nothing of the reply until the gate opens.
func (r Reply) After(gate *livetest.Gate) Reply {
	r.before = gate
	return r
}

// Stall streams the reply's content, but does not end it until the gate opens.
func (r Reply) Stall(gate *livetest.Gate) Reply {
	r.stall = gate
	return r
}

// write sends the reply. n makes its ids and its tokens differ from those of other replies.
func (r Reply) write(w http.ResponseWriter, req *http.Request, body requestBody, n int) {
	if !r.before.Pass(req.Context()) {
		return
	}
	if maps.Copy(w.Header(), r.header); r.status != 0 {
		writeJSON(w, r.status, Object{"type": "error", "error": Object{"type": r.errorType, "message": "mock " + r.errorType}})
		return
	}
	message := Object{
		"id": fmt.Sprintf("msg_mock%d", n), "type": "message", "role": "assistant", "model": body.Model,
		"content": []Object{},
		"usage": Object{
			"input_tokens": 100 + n, "output_tokens": 1, "cache_read_input_tokens": 300 + 3*n,
			"cache_creation_input_tokens": 50 + 5*n, "cache_creation": Object{"ephemeral_5m_input_tokens": 50 + 5*n},
		},
	}
	stop, whole := "end_turn", Object{"type": "text", "text": r.text}
	start, delta := Object{"type": "text", "text": ""}, Object{"type": "text_delta", "text": r.text}
	if r.tool != "" {
		input, err := json.Marshal(r.input)
		if err != nil {
			http.Error(w, "the test's tool input: "+err.Error(), http.StatusBadRequest)
			return
		}
		id := fmt.Sprintf("toolu_mock%d", n)
		stop, whole = "tool_use", Object{"type": "tool_use", "id": id, "name": r.tool, "input": r.input}
		start = Object{"type": "tool_use", "id": id, "name": r.tool, "input": Object{}}
		delta = Object{"type": "input_json_delta", "partial_json": string(input)}
	}
	if !body.Stream {
		message["content"], message["stop_reason"] = []Object{whole}, stop
		writeJSON(w, http.StatusOK, message)
		return
	}

	w.Header().Set("Content-Type", "text/event-stream")
	event := func(kind string, fields Object) {
		fields["type"] = kind
		data, _ := json.Marshal(fields) // only strings and numbers
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, data)
		_ = http.NewResponseController(w).Flush() // the client may have hung up
	}
	event("message_start", Object{"message": message})
	event("content_block_start", Object{"index": 0, "content_block": start})
	event("content_block_delta", Object{"index": 0, "delta": delta})
	if !r.stall.Pass(req.Context()) {
		return
	}
	event("content_block_stop", Object{"index": 0})
	for i, call := range r.also {
		input, _ := json.Marshal(call.input) // The input is a literal in a test.
		event("content_block_start", Object{"index": i + 1, "content_block": Object{"type": "tool_use", "id": fmt.Sprintf("toolu_mock%d_%d", n, i), "name": call.tool, "input": Object{}}})
		event("content_block_delta", Object{"index": i + 1, "delta": Object{"type": "input_json_delta", "partial_json": string(input)}})
		event("content_block_stop", Object{"index": i + 1})
	}
	if !r.cut {
		event("message_delta", Object{"delta": Object{"stop_reason": stop}, "usage": Object{"output_tokens": 10 + 2*n}})
		event("message_stop", Object{})
	}
}

func writeJSON(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have hung up
}
