package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// entry is a key with its value, which is no alias.
type entry struct{ key, value *yaml.Node }

type entries map[string]entry

const mergeKey = "<<"

// taskEntries returns the keys of a task or of the defaults, with those that it merges in. Each mapping is
// read once, however many aliases name it. notMapping is the mistake if the node is something else.
func (r *reader) taskEntries(node *yaml.Node, notMapping string) entries {
	mapping := resolved(node)
	known, seen := r.merged[mapping]
	switch {
	case mapping.Kind != yaml.MappingNode:
		r.wrong(node, "%s", notMapping)
		return nil
	case seen && known == nil:
		r.wrong(node, "the anchor %s is merged into itself", mapping.Anchor)
		return nil
	case seen:
		return known
	}
	r.merged[mapping] = nil
	keys := []string{mergeKey}
	for _, option := range r.options {
		keys = append(keys, option.Key)
	}
	own, all := r.ownEntries(mapping, keys), entries{}
	if merge, given := own[mergeKey]; given {
		sources := []*yaml.Node{merge.value}
		if merge.value.Kind == yaml.SequenceNode {
			sources = merge.value.Content
		}
		for _, source := range slices.Backward(sources) {
			if r.expanded++; r.expanded > maxExpanded {
				break
			}
			maps.Copy(all, r.taskEntries(source, "<< takes the alias of a task or of the defaults, or a list of those"))
		}
	}
	maps.Copy(all, own)
	r.merged[mapping] = all
	return all
}

// ownEntries returns the keys that are written in a mapping. Any but the given ones is a mistake, and so is a repeated one.
func (r *reader) ownEntries(mapping *yaml.Node, keys []string) entries {
	own := entries{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		e := entry{pair[0], resolved(pair[1])}
		switch first, twice := own[e.key.Value]; {
		case len(r.problems) > maxProblems:
		case e.key.Kind != yaml.ScalarNode || !slices.Contains(keys, e.key.Value):
			r.wrong(e.key, "unknown key %.40q; %s", e.key.Value, r.suggestion(e, mapping, keys))
		case twice:
			r.wrong(e.key, "%s is set on line %d too; keep one%s", e.key.Value, first.key.Line, map[string]string{"name": `, or begin the next task with "- "`}[e.key.Value])
		default:
			own[e.key.Value] = e
		}
	}
	return own
}

// otherWords are what other tools call the keys, as [fold] gives them.
var otherWords = map[string]string{
	"needs": "after", "dependson": "after", "depends": "after", "dependencies": "after", "deps": "after", "requires": "after",
	"text": "prompt", "instruction": "prompt", "instructions": "prompt", "description": "prompt", "id": "name",
	"runson": "on", "runon": "on", "machine": "on", "machines": "on", "host": "on", "hosts": "on",
	"repository": "repo", "dir": "repo", "cwd": "repo", "branch": "base", "test": "check", "retries": "rounds", "jobs": "tasks", "steps": "tasks",
}

func fold(key string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(key))
}

// suggestion says what may have been meant by an unknown key.
func (r *reader) suggestion(e entry, mapping *yaml.Node, keys []string) string {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == mergeKey })
	typed := fold(fmt.Sprintf("%.40s", e.key.Value))
	nearest := slices.MinFunc(keys, func(x, y string) int { return distance(typed, fold(x)) - distance(typed, fold(y)) })
	switch {
	case mapping.Style&yaml.FlowStyle != 0 && isNull(e.value) && e.value.Value == "":
		return "between braces, put a text that has a comma between quotes, and a list between brackets"
	case typed == "true" && slices.Contains(keys, "on"):
		return `did you mean on? A program that reads YAML 1.1 writes that key back as true, unless it is between quotes`
	case slices.Contains(keys, otherWords[typed]):
		return "did you mean " + otherWords[typed] + "?"
	case slices.ContainsFunc(r.options, func(o Option) bool { return o.Key == e.key.Value }):
		return `it belongs below "defaults:", or in a task below "tasks:"`
	case distance(typed, fold(nearest)) <= min(2, len(typed)/2):
		return "did you mean " + nearest + "?"
	}
	return "the keys are " + strings.Join(keys, ", ")
}

// distance counts the letters that must be added, dropped or replaced to make one word of another.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
