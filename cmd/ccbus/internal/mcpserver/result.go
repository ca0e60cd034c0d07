package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/bus"
)

// notes are the fields that a result may have beside the tool's own.
type notes struct {
	// Error is in the structured content too, since Codex shows its model nothing else of a result that has that.
	Error *bus.Error `json:"error,omitempty" jsonschema:"Why the call failed"`
	Next  string     `json:"next,omitempty" jsonschema:"How to go on"`
	More  []omission `json:"more,omitempty" jsonschema:"What was left out so that the result fits"`
}

// advised is an error with a sentence that says how to go on.
type advised struct {
	error
	next string
}

func (e advised) Unwrap() error { return e.error }

// result returns what a client gets for a tool's outcome, and its structured content. That is nil for an
// error with a zero out. The text of an error has the notes, and out as the field result.
func (s *server) result(to reader, out any, failed error) (_ *mcp.CallToolResult, structured any, err error) {
	d := draft{escape: s.opts.Escape}
	hasOut := failed == nil || !reflect.ValueOf(out).IsZero()
	if hasOut {
		err = d.add(out)
	}
	if list, ok := out.(interface{ keepsEnd() bool }); ok {
		d.keepEnd = list.keepsEnd()
	}
	if d.fields["hasMore"] == true {
		d.next = append(d.next, "The limit left some out: call again with a higher limit for those.")
	}
	if advice, ok := errors.AsType[advised](failed); ok {
		d.next = append(d.next, advice.next)
	}
	if failed != nil {
		err = errors.Join(err, d.add(notes{Error: bus.ErrorOf(failed)}))
	}
	if err != nil {
		return nil, nil, err
	}
	brief := d
	brief.fields = compact(d.fields, false).(object)
	fitted, left := brief.fit()
	s.shelf.keep(left)
	switch {
	case hasOut && to == model:
		// Claude Code and Codex show only this. Copilot CLI shows the text too, unless the two are the same.
		structured = fitted
	case hasOut:
		structured = d.whole()
	}
	shown := fitted
	if failed != nil {
		shown = failureOf(fitted, hasOut)
	}
	text, err := json.Marshal(shown)
	return &mcp.CallToolResult{IsError: failed != nil, Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, structured, err
}

// failureOf gives the result of a failed call the shape of an error's text.
func failureOf(fitted object, hasOut bool) object {
	failure, own := object{}, maps.Clone(fitted)
	for _, note := range []string{"error", "next", "more"} {
		if value, ok := own[note]; ok {
			failure[note] = value
			delete(own, note)
		}
	}
	if hasOut {
		failure["result"] = own
	}
	return failure
}

// codeBadArguments gives the SDK's own refusal of a call's arguments, which may
// quote them at any length, the shape and the size of every other error.
func (s *server) codeBadArguments(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		answer, err := next(ctx, method, req)
		if refusal, ok := answer.(*mcp.CallToolResult); ok && err == nil && refusal.GetError() != nil {
			coded, _, err := s.result(model, struct{}{}, bus.Errorf(bus.CodeBadRequest, "%v", refusal.GetError()))
			if err != nil {
				return nil, err
			}
			refusal.Content = coded.Content
		}
		return answer, err
	}
}
