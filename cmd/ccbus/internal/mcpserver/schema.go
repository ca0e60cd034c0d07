package mcpserver

import (
	"encoding/json"
	"maps"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/ccbus/ccbus/bus"
)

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

// argumentSchema gives each argument one plain type, at any depth, since some models' APIs take no other schema.
func argumentSchema[In any]() *jsonschema.Schema {
	schema := schemaOf[In](argumentTypes)
	eachSchema(schema, func(s *jsonschema.Schema) {
		if len(s.Types) == 2 && s.Types[0] == "null" {
			s.Type, s.Types = s.Types[1], nil
		}
	})
	return schema
}

// resultSchema describes a tool's own fields, and the notes.
func resultSchema[Out any]() *jsonschema.Schema {
	schema := schemaOf[Out](viewTypes(reflect.TypeFor[Out]()))
	maps.Copy(schema.Properties, schemaOf[notes](viewTypes(reflect.TypeFor[notes]())).Properties)
	eachSchema(schema, func(s *jsonschema.Schema) { s.Required = nil }) // A model's result is [compact].
	return schema
}

// eachSchema visits a schema and those within it.
func eachSchema(schema *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	if schema == nil {
		return
	}
	visit(schema)
	eachSchema(schema.Items, visit)
	eachSchema(schema.AdditionalProperties, visit)
	for _, field := range schema.Properties {
		eachSchema(field, visit)
	}
}

var argumentTypes = typeSchemas{
	reflect.TypeFor[bus.Duration]():    {Type: "string"},
	reflect.TypeFor[[]bus.MessageID](): {Type: "array", Items: &jsonschema.Schema{Type: "string"}, MinItems: new(1)},
	reflect.TypeFor[count]():           {Type: "integer", Minimum: new(1.0), Maximum: new(1e6)},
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
	types := typeSchemas{reflect.TypeFor[json.RawMessage](): {Type: "array"}}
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
