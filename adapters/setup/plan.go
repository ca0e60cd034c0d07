package setup

import (
	"errors"
	"fmt"
	"slices"
)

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
	// Diff has a line for each setting of ccbus's that is removed or added, marked - or +. It has nothing else of the file.
	Diff []string `json:"diff"`

	edits []Edit
	file  file
	draft Draft
}

// Plan is what some edits call for.
type Plan struct {
	// Changes is empty when all is as wanted.
	Changes []Change
	// Notes tell the user what was left alone.
	Notes []string

	// read has every file that the plan depends on, changed or not.
	read []Change
}

// NewPlan reads the files and changes none. Its error names each file that cannot
// be read or parsed, or that needs a change and cannot be written.
func NewPlan(edits []Edit) (Plan, error) {
	read, err := drafted(edits)
	plan := Plan{Changes: []Change{}, read: read}
	for _, c := range read {
		plan.Notes = append(plan.Notes, c.draft.notes...)
		if c.Action != "" {
			plan.Changes = append(plan.Changes, c)
			err = errors.Join(err, named(c.Path, checkWritable(c.file)))
		}
	}
	if err != nil {
		return Plan{}, fmt.Errorf("nothing was changed: %w", err)
	}
	return plan, nil
}

// drafted returns a Change for each file that can be edited. It has no Action if the file is as wanted.
func drafted(edits []Edit) (changes []Change, problems error) {
	var files []Change
	for _, e := range edits {
		if i := slices.IndexFunc(files, func(c Change) bool { return c.Path == e.Path }); i >= 0 {
			files[i].edits = append(files[i].edits, e)
		} else {
			files = append(files, Change{Path: e.Path, Diff: []string{}, edits: []Edit{e}})
		}
	}
	for _, c := range files {
		if err := c.rewrite(); err != nil {
			problems = errors.Join(problems, named(c.Path, err))
		} else {
			changes = append(changes, c)
		}
	}
	return changes, problems
}

// rewrite reads the file, and works out the rest of c.
func (c *Change) rewrite() (err error) {
	if c.file, err = readFile(c.Path); err != nil {
		return err
	}
	present, err := c.file.text(c.edits[0].UTF16)
	if err != nil {
		return err
	}
	c.draft.Text = present
	for _, e := range c.edits {
		before := c.draft.Text
		if err := e.Rewrite(&c.draft); err != nil {
			return err
		}
		if c.draft.Text != before {
			c.Why = append(c.Why, e.Why)
		}
	}
	switch c.Diff = append(c.Diff, c.draft.diff...); {
	case c.draft.Text == present:
	case c.file.info == nil:
		c.Action = Create
	case c.draft.Text == "" && c.edits[0].Own && !c.file.isLinked:
		c.Action = Delete
	default:
		c.Action = Modify
	}
	return nil
}

// named puts a file's name before an error, which may be nil.
func named(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}
