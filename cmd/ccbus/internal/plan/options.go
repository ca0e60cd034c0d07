// Package plan reads the definition of tasks as people write it: in a plan's YAML, and in the flags of one task.
package plan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/duration"
	"github.com/ccbus/ccbus/config/paths"
)

// Kind is the sort of value that an option takes, by its name in the help.
type Kind string

// The kinds of option.
const (
	Folder   Kind = "dir"
	Tasks    Kind = "tasks"
	Profiles Kind = "profiles"
	Machines Kind = "machines"
	Switch   Kind = "bool"
	required Kind = "text"
	command  Kind = "command"
	number   Kind = "n"
	period   Kind = "duration"
)

// Option is both a flag of `task add` and a key of a plan.
type Option struct {
	// Key is the name in a plan, and in the JSON of a bus.TaskSpec.
	Key   string
	Kind  Kind
	Usage string
	// Set checks a text and gives it to a task. A list's words are added to those that it has.
	Set func(spec *bus.TaskSpec, text string) error
}

// Flag is the key in kebab case.
func (o Option) Flag() string {
	var name strings.Builder
	for _, r := range o.Key {
		if unicode.IsUpper(r) {
			name.WriteByte('-')
		}
		name.WriteRune(unicode.ToLower(r))
	}
	return name.String()
}

// Options returns all that a task takes beside its name and its prompt.
func Options() []Option {
	type spec = *bus.TaskSpec
	return []Option{
		{"repo", Folder, "a folder of the repository (default: this folder)", field(paths.Abs, func(s spec, v string) { s.Repo = v })},
		{"base", "branch", "the branch that it starts from, and lands on (default: the one that is checked out)", field(asTyped, func(s spec, v string) { s.Base = v })},
		{"after", Tasks, "start when these tasks are done, from a commit that has their work", field(names[string], func(s spec, v []string) { s.After = append(s.After, v...) })},
		{"agents", Profiles, "the profiles to use, first choice first (default: those of the first profile's client)", field(names[bus.AgentName], func(s spec, v []bus.AgentName) { s.Agents = append(s.Agents, v...) })},
		{"on", Machines, "run it on one of these machines, or on any that takes your tasks; it needs --push (default: this machine)", field(MachinesIn, func(s spec, v []bus.Machine) { s.On = append(s.On, v...) })},
		{"setup", command, "a shell command that makes a new worktree ready", field(asTyped, func(s spec, v string) { s.Setup = v })},
		{"check", command, "a shell command that must exit 0 on the tree that is delivered", field(asTyped, func(s spec, v string) { s.Check = v })},
		{"merge", Switch, "land the work on the base", field(boolean, func(s spec, v bool) { s.Merge = v })},
		{"push", "remote", "land the work on this remote's base", field(asTyped, func(s spec, v string) { s.Push = v })},
		{"then", command, "a shell command that runs last, at most once, with CCBUS_TASK, CCBUS_BRANCH and CCBUS_HEAD", field(asTyped, func(s spec, v string) { s.Then = v })},
		{"rounds", number, "how often a fault goes back to the worker; 0 for never (default 3)", field(count[int](0), func(s spec, v int) { s.Rounds = &v })},
		{"patience", period, "how long a limit's reset is waited for before another profile takes over; 0 for not at all (default 10m)", field(wait, func(s spec, v bus.Duration) { s.Patience = &v })},
		{"checkTimeout", period, "the limit of each shell command (default 30m)", field(limit, func(s spec, v bus.Duration) { s.CheckTimeout = v })},
		{"maxTime", period, "stop the worker after this much time in open turns (default 4h)", field(limit, func(s spec, v bus.Duration) { s.MaxTime = v })},
		{"maxTokens", number, "stop the worker after this many input plus output tokens (default: no limit)", field(count[int64](1), func(s spec, v int64) { s.MaxTokens = v })},
		{"allowEmpty", Switch, "need no commit: the reply is the result", field(boolean, func(s spec, v bool) { s.AllowEmpty = v })},
	}
}

func field[T any](parse func(string) (T, error), set func(*bus.TaskSpec, T)) func(*bus.TaskSpec, string) error {
	return func(spec *bus.TaskSpec, text string) error {
		value, err := parse(text)
		if err == nil {
			set(spec, value)
		}
		return err
	}
}

func asTyped(text string) (string, error) { return text, nil }

// names reads a list such as "a,b". No name has a comma or a space.
func names[S ~string](text string) (list []S, err error) {
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		list = append(list, S(name))
	}
	if len(list) == 0 {
		return nil, fmt.Errorf("%.40q has no name in it", text)
	}
	return list, nil
}

// MachinesIn reads the value of the option "on".
func MachinesIn(text string) ([]bus.Machine, error) { return names[bus.Machine](text) }

func boolean(text string) (bool, error) {
	i := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "0", "1"}, strings.ToLower(text))
	if i < 0 {
		return false, fmt.Errorf("%.40q is neither true nor false", text)
	}
	return i%2 == 1, nil
}

func count[N int | int64](least N) func(string) (N, error) {
	return func(text string) (N, error) {
		n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		switch {
		case err != nil:
			return 0, fmt.Errorf("%.40q is not a whole number", text)
		case N(n) < least:
			return 0, fmt.Errorf("it must be %d or more", least)
		}
		return N(n), nil
	}
}

// wait reads a duration that may be zero.
func wait(text string) (bus.Duration, error) {
	d, err := duration.Parse(text)
	if err == nil && d < 0 {
		err = errors.New("it must not be below zero")
	}
	return bus.Duration(d), err
}

// limit reads a duration. It refuses zero, which to the bus means the default. The bus counts whole milliseconds.
func limit(text string) (bus.Duration, error) {
	d, err := duration.Parse(text)
	if err == nil && d <= 0 {
		err = errors.New("it must be above zero")
	}
	return bus.Duration(max(d, time.Millisecond)), err
}
