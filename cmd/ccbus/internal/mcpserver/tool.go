package mcpserver

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/ccbus/ccbus/bus"
)

// A tool's impact is one of these annotations, from which a client learns what the tool changes.
var (
	// reads changes nothing.
	reads = mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}
	// records changes the bus's own state. Repeating the call changes nothing more.
	records = mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}
	// withdraws is like records, but gives something up for good.
	withdraws = mcp.ToolAnnotations{IdempotentHint: true, DestructiveHint: new(true), OpenWorldHint: new(false)}
	// prompts makes another agent act, with that agent's own tools.
	prompts = mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(true)}
)

type tool struct {
	name, title string
	impact      mcp.ToolAnnotations
	description string
}

// failure is the text of a call that failed. Result is the outcome if one is
// known, such as the receipt of a message that was nacked.
type failure[Out any] struct {
	Error  *bus.Error `json:"error"`
	Result *Out       `json:"result,omitempty"`
}

type handler[In, Out any] = func(context.Context, *bus.Client, In) (Out, error)

// add offers run as a tool. If run returns both an error and a non-zero result, the client gets both.
func add[In, Out any](s *server, t tool, run handler[In, Out]) {
	t.impact.Title = t.title
	described := &mcp.Tool{
		Name: t.name, Title: t.title, Description: t.description, Annotations: &t.impact,
		InputSchema: schemaOf[In](argumentTypes), OutputSchema: schemaOf[Out](viewTypes(reflect.TypeFor[Out]())),
	}
	mcp.AddTool(s.mcp, described, func(ctx context.Context, req *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		ctx, stop := withProgress(bus.WithCaller(ctx, s.caller(req.Params.Meta)), req)
		defer stop()
		var out Out
		client, err := s.connect(ctx)
		if err == nil {
			out, err = run(ctx, client, in)
		}
		if err == nil {
			return nil, out, nil
		}
		failed := failure[Out]{Error: bus.ErrorOf(err)}
		var structured any
		if !reflect.ValueOf(out).IsZero() {
			failed.Result, structured = &out, out
		}
		text, err := json.Marshal(failed)
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, structured, err
	})
}

// ofSession makes a tool of a method of the client that takes only a session.
func ofSession[Out any](method func(*bus.Client, context.Context, string) (Out, error)) handler[sessionArgs, Out] {
	return func(ctx context.Context, c *bus.Client, in sessionArgs) (Out, error) {
		return method(c, ctx, in.SessionID)
	}
}

// ofMessage makes a tool of a method of the client that takes only a message id.
func ofMessage[Out any](method func(*bus.Client, context.Context, bus.MessageID) (Out, error)) handler[messageArgs, Out] {
	return func(ctx context.Context, c *bus.Client, in messageArgs) (Out, error) {
		return method(c, ctx, in.MessageID)
	}
}

type typeSchemas = map[reflect.Type]*jsonschema.Schema

func schemaOf[T any](types typeSchemas) *jsonschema.Schema {
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: types})
	if err != nil {
		panic(err) // T is fixed at compile time, so any test that starts the server finds this.
	}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{} // Some models' APIs need "properties" even when it is empty.
	}
	return schema
}

// argumentTypes use one plain type each, since some models' APIs take no other schema.
var argumentTypes = typeSchemas{
	reflect.TypeFor[bus.Duration]():    {Type: "string"},
	reflect.TypeFor[[]bus.MessageID](): {Type: "array", Items: &jsonschema.Schema{Type: "string"}, MinItems: new(1)},
	reflect.TypeFor[count]():           {Type: "integer", Minimum: new(1.0), Maximum: new(1000.0)},
	reflect.TypeFor[bus.Condition]():   oneOf(bus.UntilAlive, bus.UntilIdle, bus.UntilDrained, bus.UntilGone),
	reflect.TypeFor[bus.ExecutionState](): oneOf(
		bus.Running, bus.Waiting, bus.Idle, bus.Dormant, bus.Gone, bus.Unknown),
}

func oneOf[S ~string](values ...S) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// count is a limit on the length of a list. Zero stands for the default.
type count int

const defaultCount count = 20

// viewTypes describes the types within t that write their own JSON. In a view,
// each is a text or a time that is null when it is not known.
func viewTypes(t reflect.Type) typeSchemas {
	types := typeSchemas{}
	var visit func(reflect.Type)
	visit = func(t reflect.Type) {
		switch {
		case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
			visit(t.Elem())
		case t.Implements(reflect.TypeFor[json.Marshaler]()):
			types[t] = &jsonschema.Schema{Types: []string{"string", "null"}}
		case t.Kind() == reflect.Struct:
			for field := range t.Fields() {
				visit(field.Type)
			}
		}
	}
	visit(t)
	return types
}
