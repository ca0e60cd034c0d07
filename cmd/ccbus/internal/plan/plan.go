package plan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

const (
	// maxSize is the most that a plan may have, as UTF-8 with LF. The same text as UTF-16 with CRLF has up to four times that.
	maxSize = 1 << 20
	// maxExpanded is the most that all values may have, once each task has its defaults and its aliases.
	maxExpanded = 4 * maxSize
	// maxProblems is how many mistakes are told of at once.
	maxProblems = 10
)

// ReadFile returns the tasks of the plan in a file. Every error exits 2.
func ReadFile(typed string) ([]bus.TaskSpec, error) {
	path, err := paths.Abs(typed)
	if err != nil {
		return nil, refusal("%v", err)
	}
	// To open a FIFO would wait for its writer.
	switch info, err := os.Stat(path); {
	case err != nil:
	case info.IsDir():
		return nil, refusal("%s is a folder; name the plan's file", typed)
	case !info.Mode().IsRegular():
		return nil, refusal("%s is not a plain file; to pipe a plan in, use `ccbus run -`", typed)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, refusal("read the plan: %v", err)
	}
	defer file.Close()
	return Read(file, typed, filepath.Dir(path))
}

// Read returns the tasks of a plan. Errors and the tasks' places begin with name, and a relative repo is taken from folder.
func Read(from io.Reader, name, folder string) ([]bus.TaskSpec, error) {
	data, readErr := io.ReadAll(io.LimitReader(from, 4*maxSize+4))
	text, _, textErr := config.PlainText(data)
	folder, folderErr := filepath.Abs(folder)
	if err := errors.Join(readErr, textErr, folderErr); err != nil {
		return nil, refusal("read the plan: %v", err)
	}
	if len(text) > maxSize {
		return nil, refusal("%s: a plan may have at most 1 MiB; split it, or put long texts in files of the repository", name)
	}
	// A text at the end of the file stays the same when an editor ends its line, or a task is added below it.
	text = append(bytes.TrimSuffix(text, []byte("\n")), '\n')
	document, err := config.ParseYAML(name, text, "tasks:")
	if err != nil {
		return nil, refusal("%v", err)
	}
	root := &yaml.Node{Kind: yaml.MappingNode, Line: 1}
	if document != nil {
		root = document.Content[0]
	}
	r := &reader{name: name, folder: folder, marks: config.MarksIn(text), options: taskKeys(), merged: map[*yaml.Node]entries{}}
	tasks := r.tasks(root)
	if len(r.problems) > 0 {
		return nil, r.refusal()
	}
	return tasks, nil
}

func refusal(format string, args ...any) error {
	return bus.Errorf(bus.CodeBadRequest, format, args...)
}

// reader turns a plan's tree into tasks, and collects its mistakes.
type reader struct {
	name, folder string
	marks        config.Marks
	options      []Option
	// merged has the entries of each mapping that has been read. They are nil while it is being read.
	merged   map[*yaml.Node]entries
	expanded int
	problems []problem
}

// taskKeys returns the options, with a task's name and prompt in front.
func taskKeys() []Option {
	return append([]Option{
		{Key: "name", Kind: required, Set: field(asTyped, func(s *bus.TaskSpec, v string) { s.Name = v })},
		{Key: "prompt", Kind: required, Set: field(asTyped, func(s *bus.TaskSpec, v string) { s.Prompt = v })},
	}, Options()...)
}

func (r *reader) tasks(root *yaml.Node) (tasks []bus.TaskSpec) {
	top := r.ownEntries(root, []string{"defaults", "tasks"})
	defaults := entries{}
	if e, given := top["defaults"]; given && !isNull(e.value) {
		defaults = r.taskEntries(e.value, `defaults takes lines of "key: value", such as "merge: true"`)
		if name, given := defaults["name"]; given {
			r.wrong(name.key, "name cannot have a default: each task needs its own")
		}
		r.spec(defaults) // A mistake counts even if every task overrides it.
	}
	list, given := top["tasks"]
	switch {
	case !given && len(r.problems) > 0:
		return nil
	case !given:
		r.wrong(root, `the plan has no tasks; list them below "tasks:", each with a name and a prompt`)
		return nil
	case !isNull(list.value) && list.value.Kind != yaml.SequenceNode:
		r.wrong(list.key, `tasks takes a list; begin each task with "- name: "`)
		return nil
	case len(list.value.Content) == 0:
		r.wrong(list.key, "the plan has no tasks; list them here, each with a name and a prompt")
	}
	for i, item := range list.value.Content {
		if i == bus.MaxUnfinishedTasks {
			r.wrong(item, "a plan may have at most %d tasks", bus.MaxUnfinishedTasks)
			break
		}
		tasks = append(tasks, r.task(item, defaults))
		if r.expanded > maxExpanded {
			r.wrong(item, "with its defaults and aliases written out, the plan has more than 4 MiB by this task; put long texts in files of the repository")
			break
		}
	}
	return tasks
}

func (r *reader) task(item *yaml.Node, defaults entries) bus.TaskSpec {
	before := len(r.problems)
	all := entries{}
	maps.Copy(all, defaults)
	maps.Copy(all, r.taskEntries(item, `a task takes lines of "key: value", the first such as "- name: api"`))
	spec := r.spec(all)
	// After another mistake, a missing key is most likely that one again.
	if i := slices.Index([]string{spec.Name, spec.Prompt}, ""); i >= 0 && len(r.problems) == before && !r.hasWrong(all[r.options[i].Key].key) {
		r.wrong(item, "the task has no %s", r.options[i].Key)
	}
	return spec
}

func (r *reader) spec(given entries) bus.TaskSpec {
	spec := bus.TaskSpec{Repo: r.folder, Places: map[string]string{}}
	for _, option := range r.options {
		e, found := given[option.Key]
		if !found {
			continue
		}
		spec.Places[option.Key] = fmt.Sprintf("%s:%d", r.name, e.key.Line)
		if err := r.set(&spec, option, e.value); err != nil {
			r.wrong(e.key, "%s: %v", option.Key, err)
		}
	}
	return spec
}
