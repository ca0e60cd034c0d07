// Package setup changes a client's settings files: it works out a plan that can
// be shown before it is applied. Each client's package says what to change.
//
// It is not a stable API.
package setup

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// Client is what `ccbus setup NAME` does for one client.
type Client struct {
	// Summary and Help are the command's short and long help. Help may be empty.
	Summary, Help string
	Edits         func(Request) []Edit
	// Notes tell the user what is left to do, such as restarting open sessions.
	Notes, RemovalNotes []string
	// Choice may be nil.
	Choice *Choice
}

// Choice is a part of a setup that is made, or removed, only if the user asks for it:
// by a flag, or by answering a question. --yes alone does not choose it.
type Choice struct {
	Flag, Usage string
	// Explanation says what the choice gives and costs. Question follows it on a terminal.
	Explanation, Question string
	// Remains says what still holds after a removal without the flag.
	Remains string
	Edits   func(Request) []Edit
}

// Request is what the user asked of one client.
type Request struct {
	// Dir is the config folder of one account.
	Dir string
	// Program is the full path of ccbus.
	Program string
	// Env holds the variables that Program needs to find the user's daemon. It is
	// empty unless the user has moved ccbus's folders.
	Env map[string]string
	// Remove takes out what setup put in.
	Remove bool
}

// Either returns the text for an installation or the text for a removal, as r asks.
func (r Request) Either(installing, removing string) string {
	if r.Remove {
		return removing
	}
	return installing
}

// WhyServer is the Why of an edit that calls EditServer.
func (r Request) WhyServer() string {
	return r.Either("Register the MCP server, which gives agents the bus's tools.", "Remove the MCP server.")
}

// EditServer puts ccbus's MCP server in a file's mcpServers, or takes it out. transport is
// the client's word for stdio. It sets key by key, so that the user's additions to the entry stay.
func (r Request) EditServer(d *JSON, transport string) error {
	at := func(keys ...string) []string { return append([]string{"mcpServers", "ccbus"}, keys...) }
	if r.Remove {
		return d.Delete(at()...)
	}
	if err := d.Set(transport, at("type")...); err != nil {
		return err
	}
	err := errors.Join(d.Set(r.Program, at("command")...), d.Set([]string{"mcp"}, at("args")...))
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		err = errors.Join(err, d.Set(r.Env[name], at("env", name)...))
	}
	return err
}

// Edit brings one file to a wanted state. Several edits may have the same Path.
type Edit struct {
	Path string
	// Why says what the edit is for, in a sentence.
	Why string
	// Rewrite returns the wanted text, given the present one with LF line ends and no
	// byte-order mark. The empty text stands for no file. Rewrite is called more than once,
	// so it must change nothing in a text that is already as wanted.
	Rewrite func(text string) (string, error)
	// OwnDir says that the file's folder is ccbus's own, and is removed with the file.
	OwnDir bool
}

// Action is what happens to a file.
type Action string

// The actions.
const (
	Create Action = "create"
	Modify Action = "modify"
	Delete Action = "delete"
)

// Change is what a plan does to one file.
type Change struct {
	Path   string   `json:"path"`
	Action Action   `json:"action"`
	Why    []string `json:"why"`
	// Diff has the removed and added lines, marked - and +. It has no context lines, since
	// a client's settings can hold tokens.
	Diff []string `json:"diff"`

	edits []Edit
}

// Plan is the changes that some edits call for. It is empty when all is as wanted.
type Plan []Change

// NewPlan reads the files and changes none. Its error names each file that
// cannot be read or parsed.
func NewPlan(edits []Edit) (Plan, error) {
	var files Plan
	for _, e := range edits {
		if i := slices.IndexFunc(files, func(c Change) bool { return c.Path == e.Path }); i >= 0 {
			files[i].edits = append(files[i].edits, e)
		} else {
			files = append(files, Change{Path: e.Path, edits: []Edit{e}})
		}
	}
	plan := Plan{}
	var problems []error
	for _, c := range files {
		f, text, err := c.rewrite()
		if err != nil {
			problems = append(problems, fmt.Errorf("%s is left untouched: %w", c.Path, err))
		} else if text != f.text {
			c.Action, c.Diff = f.action(text), changedLines(f.text, text)
			plan = append(plan, c)
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return plan, nil
}

// Apply makes the changes, replacing each file atomically. It edits the files as they
// are now, since a running client may have saved one while the plan was shown.
func (p Plan) Apply() error {
	for _, c := range p {
		f, text, err := c.rewrite()
		if err == nil && text != f.text {
			err = f.save(text, c.edits[0].OwnDir)
		}
		if err != nil {
			return fmt.Errorf("%s is left untouched: %w", c.Path, err)
		}
	}
	return nil
}

// rewrite returns the file and its wanted text, and notes in c why they differ.
func (c *Change) rewrite() (file, string, error) {
	f, err := readFile(c.Path)
	if err != nil {
		return f, "", err
	}
	text := f.text
	c.Why = nil
	for _, e := range c.edits {
		next, err := e.Rewrite(text)
		if err != nil {
			return f, "", err
		}
		if next != text {
			c.Why = append(c.Why, e.Why)
		}
		text = next
	}
	return f, text, nil
}

func changedLines(before, after string) []string {
	var lines []string
	unified := strings.Split(string(diff.Diff("a", []byte(before), "b", []byte(after))), "\n")
	const header = 3
	for _, line := range unified[header:] {
		if strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-") {
			lines = append(lines, line)
		}
	}
	return lines
}
