package projections

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// This file checks the definition of each task that is to be added, and fills in its terms.

const (
	// maxPrompt leaves room in a message for what ccbus adds.
	maxPrompt  = 128 << 10
	maxCommand = 64 << 10
)

var taskName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

func (n *newTask) checkTexts() error {
	s := n.spec
	switch {
	case !taskName.MatchString(s.Name) || strings.Contains(s.Name, "..") || strings.HasSuffix(s.Name, ".") || strings.HasSuffix(s.Name, ".lock"):
		return n.refuse("name", `that is no task name: use 1 to 64 of A-Z, a-z, 0-9, ".", "_" and "-", begin with a letter or a digit, and keep to what git allows in a branch's name`)
	case strings.TrimSpace(s.Prompt) == "":
		return n.refuse("prompt", "it has no text")
	case len(s.Prompt) > maxPrompt:
		return n.refuse("prompt", "its text has %d bytes, and the limit is 128 KiB", len(s.Prompt))
	case bus.CheckBody(s.Prompt) != nil:
		return n.refuse("prompt", "%v", bus.CheckBody(s.Prompt))
	case s.Rounds != nil && *s.Rounds < 0:
		return n.refuse("rounds", "rounds cannot be negative")
	case s.MaxTokens < 0:
		return n.refuse("maxTokens", "maxTokens cannot be negative")
	case n.ground.Repo == "":
		return n.refuse("repo", "%s", n.ground.NoRepo)
	}
	return nil
}

// define fills in a task's terms, but for what it comes after. What git and the config say counts only for a task that is new.
func (c AddTasks) define(st *State, n *newTask, index int) error {
	s, g := n.spec, n.ground
	span := func(d, fallback bus.Duration) events.Millis {
		return events.MillisOf(time.Duration(cmp.Or(d, fallback)))
	}
	terms := events.TaskTerms{
		Repo: g.Repo, URL: g.URL, Base: cmp.Or(s.Base, g.Base), Agents: unique(s.Agents), Merge: s.Merge, Push: s.Push,
		Rounds: *cmp.Or(s.Rounds, new(bus.DefaultRounds)), Patience: span(*cmp.Or(s.Patience, new(bus.DefaultPatience)), 0),
		CheckTimeout: span(s.CheckTimeout, bus.DefaultCheckTimeout), MaxTime: span(s.MaxTime, bus.DefaultMaxTime), MaxTokens: s.MaxTokens, AllowEmpty: s.AllowEmpty,
	}
	if err := cmp.Or(c.command(n, "setup", s.Setup, &terms.Setup), c.command(n, "check", s.Check, &terms.Check), c.command(n, "then", s.Then, &terms.Then)); err != nil {
		return err
	}
	id := events.TaskID(events.DeriveID("task", string(c.Key), fmt.Sprint(index)))
	n.added = events.TaskAdded{
		OfTask: events.OfTask{Task: id}, TaskName: s.Name, Body: s.Prompt, Digest: events.DigestOf(s.Prompt), Terms: terms, By: c.By, Notify: c.Request.Notify, Path: c.Path,
		Worktree: fmt.Sprintf("%s%s-%.8s", c.Worktrees, s.Name, id),
	}
	switch unknown := st.unknownProfile(s.Agents); {
	case n.known != nil:
		// The user may have checked out another branch since, or have changed the remote's URL.
		n.added.Task, n.added.Terms.Base, n.added.Terms.URL = n.known.ID, cmp.Or(s.Base, n.known.Terms.Base), n.known.Terms.URL
	case g.NoRemote != "":
		return n.refuse("push", "%s", g.NoRemote)
	case g.NoBase != "":
		return n.refuse("base", "%s", g.NoBase)
	case g.Taken != "":
		return n.refuse("name", "its branch %s is taken by the branch %s; choose another name, or delete or rename that branch", TaskBranch(s.Name), g.Taken)
	case unknown != "":
		return n.refuse("agents", "%s", unknown)
	}
	return nil
}

// unknownProfile says which of some profiles does not exist, or returns "".
func (st *State) unknownProfile(wanted []events.AgentName) string {
	var names []events.AgentName
	for _, agent := range st.Settings.Agents {
		names = append(names, agent.Profile)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Sprintf("there is no agent profile %.80q; %s", name, offered("`agents`", names))
		}
	}
	return ""
}

// command sets shell to the command that a key gives or names.
func (c AddTasks) command(n *newTask, key, given string, shell *string) error {
	var named bool
	switch *shell, named = c.Commands[given]; {
	case strings.TrimSpace(given) == "":
		*shell = ""
	case c.Request.NamedCommands && !named:
		return n.refuse(key, "%s must be the name of a command, and %.80q is none; %s", key, given, offered("`commands`", slices.Sorted(maps.Keys(c.Commands))))
	case c.Request.NamedCommands:
	case len(given) > maxCommand || strings.ContainsRune(given, 0):
		return n.refuse(key, "%s has a NUL byte, or is over 64 KiB", key)
	default:
		*shell = given
	}
	return nil
}

func offered[Name ~string](key string, names []Name) string {
	if len(names) == 0 {
		return key + " in config.yaml has none"
	}
	return "there are " + strings.ReplaceAll(strings.Trim(fmt.Sprint(names), "[]"), " ", ", ")
}

func unique[T comparable](list []T) (once []T) {
	for _, each := range list {
		if !slices.Contains(once, each) {
			once = append(once, each)
		}
	}
	return once
}

// place finds the tasks that n comes after, and adds n to ordered behind them. path names the tasks that have led to n.
func (n *newTask) place(st *State, known map[nameInRepo]*task, given map[nameInRepo]*newTask, ordered *[]*newTask, path []string) error {
	if path = append(path, n.spec.Name); n.placed {
		return nil
	} else if n.visiting {
		return n.refuse("after", "the tasks form a cycle: %s", strings.Join(path[slices.Index(path, n.spec.Name):], " after "))
	} else if len(n.spec.After) > bus.MaxUnfinishedTasks {
		return n.refuse("after", "it may come after at most %d tasks", bus.MaxUnfinishedTasks)
	}
	n.visiting = true
	terms := &n.added.Terms
	for _, name := range unique(n.spec.After) {
		var before events.TaskAdded
		key := nameInRepo{terms.Repo, name}
		switch stored := cmp.Or(known[key], st.tasksByID[events.TaskID(name)]); {
		case n.known != nil && slices.Contains(n.known.After, name):
			// That task may have been removed since, and its name given to a new one.
			terms.After = append(terms.After, n.known.Terms.After[slices.Index(n.known.After, name)])
			continue
		case given[key] != nil:
			if err := given[key].place(st, known, given, ordered, path); err != nil {
				return err
			}
			before = given[key].added
		case stored != nil && stored.Terms.Repo == terms.Repo && stored.Phase != removing:
			before = events.TaskAdded{OfTask: stored.of(), Terms: stored.Terms}
		default:
			return n.refuse("after", "it comes after %.80q, and its repository has no such task", name)
		}
		if meantToLand(*terms) && !meantToLand(before.Terms) {
			return n.refuse("after", "it lands, and would bring in the work of %s, which does not; give both --merge or --push, or neither", name)
		}
		if terms.Push != "" && terms.Push != before.Terms.Push {
			return n.refuse("after", "it is pushed to %.80q, and would publish there the work of %s with all commits below that; give both the same --push", terms.Push, name)
		}
		terms.After = append(terms.After, before.Task)
	}
	n.placed, *ordered = true, append(*ordered, n)
	return n.checkRepeat()
}

// checkRepeat refuses a task that has the name of a stored one, and another definition.
func (n *newTask) checkRepeat() error {
	if n.known == nil {
		return nil
	}
	was, is := n.known.Terms, n.added.Terms
	was.After, is.After = slices.Sorted(slices.Values(was.After)), slices.Sorted(slices.Values(is.After))
	key := "prompt"
	if n.known.PromptDigest == events.DigestOf(n.spec.Prompt) {
		key = ""
		for field, value := range reflect.ValueOf(was).Fields() {
			if !reflect.DeepEqual(value.Interface(), reflect.ValueOf(is).FieldByIndex(field.Index).Interface()) {
				key = strings.ToLower(field.Name[:1]) + field.Name[1:]
			}
		}
	}
	switch {
	case n.known.Phase == removing:
		return n.refuse("name", "a task of that name is being removed; try again")
	case key != "":
		return n.refuse(key, "a task of that name exists, and its %s differs; choose another name, or remove it with `ccbus task rm %s`", key, n.spec.Name)
	}
	return nil
}

// checkCase refuses names that differ only in letter case, which would share a branch on some disks.
func checkCase(known map[nameInRepo]*task, all []*newTask) error {
	names := map[nameInRepo]string{}
	for key := range known {
		names[nameInRepo{key.repo, strings.ToLower(key.name)}] = key.name
	}
	for _, n := range all {
		key := nameInRepo{n.ground.Repo, strings.ToLower(n.spec.Name)}
		if other := cmp.Or(names[key], n.spec.Name); other != n.spec.Name {
			return n.refuse("name", "it differs from the task %s only in letter case", other)
		}
		names[key] = n.spec.Name
	}
	return nil
}
