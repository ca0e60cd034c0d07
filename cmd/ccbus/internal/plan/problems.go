package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// problem is a mistake in a plan.
type problem struct {
	at   *yaml.Node
	text string
}

// wrong notes a mistake, unless its node has one already, as a default has that several tasks use.
func (r *reader) wrong(at *yaml.Node, format string, args ...any) {
	if len(r.problems) <= maxProblems && !r.hasWrong(at) {
		r.problems = append(r.problems, problem{at, fmt.Sprintf(format, args...)})
	}
}

func (r *reader) hasWrong(node *yaml.Node) bool {
	return slices.ContainsFunc(r.problems, func(p problem) bool { return p.at == node })
}

// refusal has a line for each mistake, in the order of the file.
func (r *reader) refusal() error {
	slices.SortStableFunc(r.problems, func(x, y problem) int { return cmp.Compare(x.at.Line, y.at.Line) })
	var lines []string
	for _, p := range r.problems {
		lines = append(lines, fmt.Sprintf("%s:%d: %s", r.name, p.at.Line, p.text))
	}
	if len(lines) > maxProblems {
		lines[maxProblems] = "and more"
	}
	return refusal("%s", strings.Join(lines, "\n"))
}
