package setup

import (
	"errors"
	"maps"
	"slices"
	"strings"
)

// WhyServer is the Why of an edit that calls EditServer.
func (r Request) WhyServer() string {
	return r.Either("Register the MCP server, which gives agents the bus's tools.", "Remove the MCP server.")
}

// Server is how one client's settings hold ccbus's MCP server.
type Server struct {
	// Table is the key under which the client lists its servers.
	Table string
	// Defaults are further keys of the entry. Each is set unless the user has given it a value.
	Defaults map[string]any
	// Passes is the entry's list of the variables to pass on, for a client that gives a server few unless they are named.
	Passes string
}

// EditServer puts ccbus's MCP server in a file, or takes it out. It sets key by key, so that the
// user's additions to the entry stay. An entry that reaches ccbus in a way of the user's own is left alone.
func (r Request) EditServer(d *Document, s Server) error {
	at := func(keys ...string) []string { return append([]string{s.Table, "ccbus"}, keys...) }
	var command string
	var args []string
	d.Get(&command, at("command")...)
	d.Get(&args, at("args")...)
	if d.has(at("url")) || !r.mayHaveWritten(command, args) {
		d.notes = append(d.notes, "The MCP server ccbus in "+d.path+" is not one that setup writes, and is left as it is.")
		return nil
	}
	if command != "" {
		d.Runs("MCP server", command)
	}
	if r.Remove {
		return d.Delete(at()...)
	}
	if err := d.Set(r.Program, at("command")...); err != nil {
		return err
	}
	var err error
	if len(args) == 0 {
		err = d.Set([]string{"mcp"}, at("args")...)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Defaults)) {
		if !d.has(at(key)) {
			err = errors.Join(err, d.Set(s.Defaults[key], at(key)...))
		}
	}
	if s.Passes != "" {
		err = errors.Join(err, addNames(d, r.Needs, at(s.Passes)))
	}
	for _, name := range FolderVariables {
		if value, isSet := r.Env[name]; isSet {
			err = errors.Join(err, d.Set(value, at("env", name)...))
		} else {
			err = errors.Join(err, d.Delete(at("env", name)...))
		}
	}
	return err
}

// addNames adds to a list the names that it lacks. A list that has anything but names is left alone.
func addNames(d *Document, names, path []string) error {
	var had []string
	if d.has(path) && !d.Get(&had, path...) {
		return nil
	}
	lacking := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(had, name) })
	if len(lacking) == 0 {
		return nil
	}
	return d.Set(append(had, lacking...), path...)
}

// mayHaveWritten reports whether a server's command is missing or only runs `ccbus mcp`, from wherever ccbus was then.
func (r Request) mayHaveWritten(command string, args []string) bool {
	if len(args) > 0 && args[0] != "mcp" || strings.Contains(command, "${") { // The client would put in a variable's value.
		return false
	}
	return command == "" || r.Owns(command) || len(args) > 0 && hasGone(command)
}
