package openaimock

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Object is free-form JSON, such as a tool's arguments.
type Object = map[string]any

// Reply is the model's answer to one request. A tool call leads to another request,
// so a turn that uses a tool takes two replies.
type Reply struct {
	text            string
	namespace, tool string
	arguments       Object

	status  int // of an error; 0 for a message
	failure Object
	header  http.Header

	gate *livetest.Gate
}

// Text ends the turn with text.
func Text(text string) Reply { return Reply{text: text} }

// Tool calls a tool. Only the Responses API has namespaces.
func Tool(namespace, name string, arguments Object) Reply {
	return Reply{namespace: namespace, tool: name, arguments: arguments}
}

// Failure refuses the request.
func Failure(status int, failure Object, header http.Header) Reply {
	return Reply{status: status, failure: failure, header: header}
}

// With adds headers to the reply.
func (r Reply) With(header http.Header) Reply {
	r.header = header
	return r
}

// After sends nothing of the reply until the gate opens.
func (r Reply) After(gate *livetest.Gate) Reply {
	r.gate = gate
	return r
}

func (r Reply) refuse(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	_, _ = w.Write([]byte(encode(Object{"error": r.failure}))) // The client may have hung up.
}

// chat returns the events of the Chat Completions API. n makes its ids and its tokens differ from those of other replies.
func (r Reply) chat(n int64) []Object {
	id := fmt.Sprint("mock", n)
	delta, finish := Object{"role": "assistant", "content": r.text}, "stop"
	if r.tool != "" {
		call := Object{"index": 0, "id": "call_" + id, "type": "function", "function": Object{"name": r.tool, "arguments": encode(r.arguments)}}
		delta, finish = Object{"role": "assistant", "tool_calls": []Object{call}}, "tool_calls"
	}
	chunk := func(choice Object) Object {
		choice["index"] = 0
		return Object{"id": id, "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": []Object{choice}}
	}
	last := chunk(Object{"delta": Object{}, "finish_reason": finish})
	last["usage"] = usage(n, "prompt_tokens", "completion_tokens")
	return []Object{chunk(Object{"delta": delta}), last}
}

// response returns the events of the Responses API.
func (r Reply) response(n int64) []Object {
	id := fmt.Sprint("mock", n)
	item := Object{"type": "message", "role": "assistant", "id": "msg_" + id, "content": []Object{{"type": "output_text", "text": r.text}}}
	if r.tool != "" {
		item = Object{"type": "function_call", "id": "fc_" + id, "call_id": "call_" + id, "name": r.tool, "arguments": encode(r.arguments)}
	}
	if r.namespace != "" {
		item["namespace"] = r.namespace
	}
	return []Object{
		{"type": "response.created", "response": Object{"id": id}},
		{"type": "response.output_item.done", "output_index": 0, "item": item},
		{"type": "response.completed", "response": Object{"id": id, "usage": usage(n, "input_tokens", "output_tokens")}},
	}
}

// usage returns the tokens of the nth reply, under the keys that an API has for input and output.
func usage(n int64, input, output string) Object {
	in, out := 500+9*n, 10+2*n
	return Object{input: in, output: out, "total_tokens": in + out, input + "_details": Object{"cached_tokens": 300 + 3*n, "cache_write_tokens": 50 + 5*n}}
}

func encode(value Object) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // The value is a literal in a test.
	}
	return string(data)
}
