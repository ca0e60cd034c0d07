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
		Repo: g.Repo, URL: g.URL, Base: cmp.Or(s.Base, g.Base), Agents: unique(s.Agents), On: unique(slices.Sorted(slices.Values(s.On))), Merge: s.Merge, Push: s.Push,
		Rounds: *cmp.Or(s.Rounds, new(bus.DefaultRounds)), Patience: span(*cmp.Or(s.Patience, new(bus.DefaultPatience)), 0),
		CheckTimeout: span(s.CheckTimeout, bus.DefaultCheckTimeout), MaxTime: span(s.MaxTime, bus.DefaultMaxTime), MaxTokens: s.MaxTokens, AllowEmpty: s.AllowEmpty,
	}
	if err := cmp.Or(c.command(n, "setup", s.Setup, &terms.Setup), c.command(n, "check", s.Check, &terms.Check), c.command(n, "then", s.Then, &terms.Then)); err != nil {
		return err
	}
	id := events.TaskID(events.DeriveID("task", string(c.Key), fmt.Sprint(index)))
	n.added = events.TaskAdded{
		OfTask: events.OfTask{Task: id}, TaskName: s.Name, Body: s.Prompt, Digest: events.DigestOf(s.Prompt), Terms: terms, By: c.By, Notify: c.Request.Notify, Path: c.Path,
		Worktree: worktreeFor(c.Worktrees, s.Name, id),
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
	case unknown != "" && len(s.On) == 0:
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

// neighbours are the tasks that a new one may come after: those of the log, of its request and of other machines.
type neighbours struct {
	*State
	known map[nameInRepo]*task
	given map[nameInRepo]*newTask
	fleet []bus.Task
}

// outsider returns the task of another machine that a name or an id means.
func (n *newTask) outsider(fleet []bus.Task, name string) (p events.Prerequisite, _ error) {
	terms := n.added.Terms
	found := slices.DeleteFunc(slices.Clone(fleet), func(v bus.Task) bool {
		return v.Name != name && string(v.TaskID) != name || v.MovedTo != "" || terms.URL == "" || RepositoryKey(events.RemoteURL(v.RemoteURL)) != RepositoryKey(terms.URL)
	})
	switch {
	case len(found) == 0:
		return p, n.refuse("after", "it comes after %.80q, and its repository has no such task", name)
	case slices.ContainsFunc(found, func(v bus.Task) bool { return v.TaskID != found[0].TaskID }):
		return p, n.refuse("after", "several machines have a task %.80q; give its id, which `ccbus task ls --all --json` shows", name)
	}
	v := slices.MaxFunc(found, func(a, b bus.Task) int { return cmp.Compare(a.Revision, b.Revision) })
	if v.Base != terms.Base || !taskID.MatchString(string(v.TaskID)) || !taskName.MatchString(v.Name) {
		return p, n.refuse("after", "it comes after %.80q of machine %s, which lands on another base, %.80q", name, v.Machine, v.Base)
	}
	return events.Prerequisite{Task: v.TaskID, TaskName: v.Name, Owner: v.Machine, State: bus.TaskPending}, nil
}

// place finds the tasks that n comes after, and adds n to ordered behind them. path names the tasks that have led to n.
func (n *newTask) place(st neighbours, ordered *[]*newTask, path []string) error {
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
		var travels bool
		key := nameInRepo{terms.Repo, name}
		switch stored := cmp.Or(st.known[key], st.tasksByID[events.TaskID(name)]); {
		case n.known != nil && slices.Contains(n.known.After, name):
			// That task may have been removed since, and its name given to a new one.
			terms.After = append(terms.After, n.known.Terms.After[slices.Index(n.known.After, name)])
			continue
		case st.given[key] != nil:
			if err := st.given[key].place(st, ordered, path); err != nil {
				return err
			}
			before = st.given[key].added
		case stored != nil && stored.Terms.Repo == terms.Repo && stored.Phase != removing:
			before, travels = events.TaskAdded{OfTask: stored.of(), Terms: stored.Terms}, stored.Away != nil || stored.By.Remote
			if stored.MovedTo != "" {
				n.added.Outside = append(n.added.Outside, stored.moved())
			}
		default:
			p, err := n.outsider(st.fleet, name)
			if err != nil {
				return err
			}
			terms.After, n.added.Outside = append(terms.After, p.Task), append(n.added.Outside, p)
			continue
		}
		if (travels || len(terms.On)+len(before.Terms.On) > 0) && terms.Push != "" && !sharesBase(*terms, before.Terms) || terms.Push == "" && (travels || len(before.Terms.On) > 0) {
			return n.refuse("after", "it and %s may be on different machines, so their work must meet on the remote; give both the same --push and base", name)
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
