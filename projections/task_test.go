package projections_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// profiles configures the agent profiles, each as NAME[:MAX[:CLIENT]] with the account /NAME. From
// then on a scenario shows its tasks' views, and not those of sessions and messages.
func (s *scenario) profiles(w words) {
	settings := s.state.Settings
	settings.Agents, settings.Accounts, s.showsOnlyTasks = nil, nil, true
	for _, each := range w {
		parts := append(strings.Split(each, ":"), "", "")
		limit, _ := strconv.Atoi(cmp.Or(parts[1], "2"))
		account := events.Account{Client: events.Client(cmp.Or(parts[2], "claude")), Dir: "/" + parts[0]}
		settings.Agents = append(settings.Agents, events.Agent{Profile: events.AgentName(parts[0]), Account: account, Max: limit})
		settings.Accounts = append(settings.Accounts, account)
	}
	s.decide(projections.Configure(settings))
}

func (s *scenario) findTask(name string) bus.Task {
	view, err := s.state.FindTask(name, func(string) bool { return true })
	must(s.t, err)
	return view
}

// task makes a request about a task, or has its worker do something.
func (s *scenario) task(verb string, w words) {
	s.calls++
	key, by := events.RequestKey(cmp.Or(w.get("key"), fmt.Sprint(s.calls))), events.Party{Name: "person", Session: events.SessionID(w.get("by"))}
	if from := w.get("from"); from != "" {
		by.Machine, by.Remote = events.Machine(from), true
	}
	if verb == "add" {
		s.addTasks(key, by, w)
		return
	}
	if verb == "arrives" {
		s.taskArrives(w)
		return
	}
	t := s.findTask(w[0])
	switch verb {
	case "log":
		log, _ := s.state.TaskLog(t.TaskID)
		for _, e := range log.Entries {
			s.printf("%s %s: %s%s", since(e.At.Time), e.State, e.Text, word(e.Output != "", "%q", e.Output))
		}
	case "worker":
		worker, err := s.state.WorkerOf(t)
		s.printf("%s", map[bool]any{true: worker.SessionID, false: err}[err == nil])
	case "turn":
		s.turn(t.SessionID, w[1:])
	case "dies":
		i := slices.IndexFunc(s.running, func(e projections.Effect) bool {
			await, ok := e.(projections.AwaitWorker)
			return ok && await.Task == t.TaskID
		})
		run := s.running[i].(projections.AwaitWorker).Run
		s.running = slices.Delete(s.running, i, i+1)
		s.run(words{string(t.SessionID), "ended"})
		s.decide(projections.RunEnded{Run: run, How: events.RunEnd(cmp.Or(w.get("how"), "failed")), Cause: "it was killed"})
	case "lingers":
		run, _ := s.state.WorkerRun(t.TaskID)
		s.running = slices.DeleteFunc(s.running, func(e projections.Effect) bool { _, stops := e.(projections.StopRun); return stops })
		s.decide(projections.RunLingers{Run: run})
	case "goes-on":
		i := slices.IndexFunc(s.running, func(e projections.Effect) bool { return e.Terms().Key == events.EffectKey("task "+t.TaskID) })
		effect := s.running[i]
		s.running = slices.Delete(s.running, i, i+1)
		s.decide(s.resultOf(effect))
	default:
		s.decide(projections.SteerTasks{Key: key, By: by, Action: projections.TaskAction(verb), Tasks: []events.TaskID{t.TaskID}})
	}
}

// addTasks adds a task for each part between ";". A command's text is its key, so that "world check=fails" can name it.
func (s *scenario) addTasks(key events.RequestKey, by events.Party, all words) {
	c := projections.AddTasks{
		Key: key, By: by, Worktrees: "/worktrees/", Disk: s.disk(), Prospects: s.fleet(), Commands: map[string]string{"check": "check"},
		Request: bus.AddTasksRequest{Notify: all.has("notify"), DryRun: all.has("dry-run"), NamedCommands: all.has("named")},
	}
	for part := range strings.SplitSeq(strings.Join(all, " "), ";") {
		w := words(strings.Fields(part))
		list := func(key string) []string {
			return strings.FieldsFunc(w.get(key), func(r rune) bool { return r == ',' })
		}
		spec := bus.TaskSpec{
			Name: w[0], Prompt: cmp.Or(w.get("text"), "Do "+w[0]+"."), After: list("after"), Merge: w.has("merge"), Push: w.get("push"), AllowEmpty: w.has("allow-empty"),
			On: machines(w.get("machines")), MaxTime: s.span(w, "max-time"), Places: map[string]string{"name": w.get("at")},
		}
		for name, command := range map[string]*string{"setup": &spec.Setup, "check": &spec.Check, "then": &spec.Then} {
			if w.has(name) {
				*command = name
			}
		}
		for _, name := range list("agents") {
			spec.Agents = append(spec.Agents, events.AgentName(name))
		}
		if rounds, err := strconv.Atoi(w.get("rounds")); err == nil {
			spec.Rounds = &rounds
		}
		spec.MaxTokens, _ = strconv.ParseInt(w.get("max-tokens"), 10, 64)
		ground := projections.Ground{Repo: "/repo", Base: cmp.Or(w.get("on"), "main"), NoBase: w.get("no-base"), Taken: w.get("taken")}
		if spec.Push != "" {
			ground.URL = "https://example.com/repo"
		}
		c.Request.Tasks, c.Grounds = append(c.Request.Tasks, spec), append(c.Grounds, ground)
	}
	if warnings := s.state.TaskWarnings(c); s.decide(c) {
		for _, warning := range append(warnings, s.state.AddedTasks(c).Warnings...) {
			s.printf("warning: %s", warning)
		}
	}
}

// turn has a worker take the message that was delivered to it, and go on as the words say: by default it completes.
func (s *scenario) turn(id events.SessionID, w words) {
	receipts := s.state.Receipts(id)
	i := slices.IndexFunc(receipts, func(r bus.Receipt) bool { return !r.State.Final() && r.Attempts > 0 })
	if i < 0 {
		s.t.Fatalf("%s\n%s has no message", s.out.String(), id)
	}
	message := s.short(receipts[i].MessageID)
	s.run(words{string(id), "start", ";", "take", message, ";", "busy"})
	switch {
	case w.has("begins"):
		return
	case w.has("asks"), w.has("declines"):
		s.run(words{string(id), "nack", message, map[bool]string{true: "needs_input", false: "declined"}[w.has("asks")], "detail=Which?"})
		w = nil
	}
	if len(w) == 0 {
		w = words{"completed", "reply=done"}
	}
	s.run(slices.Concat(words{string(id), "end"}, w, words{";", "idle"}))
}

// takeForTask prints and carries out an effect of a task, and reports whether it is one. With "world hold=NAME", the
// effect of that name waits for "task goes-on".
func (s *scenario) takeForTask(e projections.Entity, step *projections.Step) bool {
	name, task := s.describe(step.Effect)
	if name == "" {
		return false
	}
	view, _ := s.state.Task(task)
	if name != "await" {
		s.printf("%s %s: %s", since(s.now.Std()), view.Name, name)
	}
	s.decide(projections.TakeStep{Entity: e, Effect: step.EffectID()})
	if kind, _, _ := strings.Cut(name, " "); kind == "await" || s.world["hold"] == kind {
		s.running = append(s.running, step.Effect)
	} else {
		s.decide(s.resultOf(step.Effect))
	}
	return true
}

func (s *scenario) describe(effect projections.Effect) (string, events.TaskID) {
	switch e := effect.(type) {
	case projections.StartWorker:
		return "start " + string(e.Agent) + word(e.Resume, "resuming %s", e.Session), e.Task
	case projections.AwaitWorker:
		return "await", e.Task
	case projections.StopRun:
		return "stop " + cmp.Or(string(e.Session), "its run"), e.Task
	case projections.RunCommand:
		return e.Shell + word(strings.HasSuffix(e.Dir, ".stage"), "on the stage") + word(true, "as run %s", e.ID[len(e.Task)+1:]), e.Task
	case projections.Prepare:
		return "prepare" + word(len(e.Needs) > 0, "with %v", e.Needs) + word(s.world["searches"] != "", "with a search for merges that are not by %q", e.Machine), e.Task
	case projections.Locate:
		return "locate " + string(e.URL), e.Task
	case projections.AwaitTrust:
		return map[bool]string{false: "trust by ", true: "await trust by "}[e.Waits] + string(e.Agent), e.Task
	case projections.Examine:
		return "examine", e.Task
	case projections.Mend:
		return string(e.What), e.Task
	case projections.Stage:
		return "stage " + string(e.Commit) + word(e.Merge, "merged"), e.Task
	case projections.Verify:
		return "verify", e.Task
	case projections.Land:
		return "land " + string(e.Commit) + word(e.OnlyLook, "only looking"), e.Task
	case projections.AwaitWay:
		return "await the checkout", e.Task
	case projections.Follow:
		return map[bool]string{false: "follow", true: "await following"}[e.InTheWay != ""], e.Task
	case projections.Tidy:
		return "tidy" + word(e.Landed != "", "all that %s has", e.Landed) + word(e.AndBranch, "with the branch"), e.Task
	}
	return "", ""
}

// resultOf gives an effect of a task the result that "world NAME=HOW" has chosen for it, or else a good one.
func (s *scenario) resultOf(effect projections.Effect) projections.Command {
	name, _ := s.describe(effect)
	name, _, _ = strings.Cut(name, " ")
	how := s.world[name]
	switch e := effect.(type) {
	case projections.StartWorker:
		return s.startWorker(e, how)
	case projections.StopRun:
		if view, _ := s.state.Session(e.Session); view.ExecutionState.Alive() {
			s.run(words{string(e.Session), "ended"})
		}
		return projections.RunEnded{Run: e.Run, How: events.RunEnd(cmp.Or(how, "stopped"))}
	case projections.RunCommand:
		if view, _ := s.state.Task(e.Task); how == "" || strings.Contains(string(view.Detail), "base alone") && s.world["base"] != "broken" {
			return projections.RunEnded{Run: e.Run, How: events.RunSucceeded}
		}
		return projections.RunEnded{Run: e.Run, How: events.RunEnd(how), Cause: "its end: " + how, Output: "what it printed"}
	}
	return s.gitResult(effect, how)
}

func (s *scenario) startWorker(e projections.StartWorker, how string) projections.Command {
	if how == "missing" || how == "dies" {
		return projections.RunEnded{Run: e.Run, How: map[string]events.RunEnd{"missing": events.RunNotStarted, "dies": events.RunFailed}[how], Cause: "it " + how}
	}
	id := e.Session
	if view, _ := s.state.Task(e.Task); !e.Resume || how == "cleared" {
		id = events.SessionID(fmt.Sprintf("%s%d", e.Name, view.Attempts))
		if _, taken := s.state.Session(id); taken && !e.Resume {
			id += "-again"
		}
	}
	if how != "silent" {
		s.run(words{string(id), "in", "/" + string(e.Agent), ";", "idle", "resumed"})
	}
	return projections.WorkerStarted{Run: e.Run, Session: id, InTerminal: s.world["tmux"] != "no", CannotCommit: s.world["sandbox"] == "yes"}
}

func (s *scenario) gitResult(effect projections.Effect, how string) projections.Command {
	is := func(word string) string { return map[bool]string{true: word}[how == word] }
	tip := events.Commit(cmp.Or(s.world["tip"], "T1"))
	var site projections.Site
	var result projections.Command
	switch e := effect.(type) {
	case projections.Prepare:
		site, result = e.Site, projections.Prepared{Site: e.Site, Tip: tip, Start: tip, Remade: how == "remade"}
	case projections.Locate:
		site, result = e.Site, located(e, how)
	case projections.AwaitTrust:
		site, result = e.Site, projections.TrustSeen{Site: e.Site, Distrust: map[string]string{"no": "run the client in " + e.Repo}[s.world["trust"]]}
	case projections.Examine:
		head := events.Commit(cmp.Or(s.world["head"], strings.ToUpper(e.Name)))
		site, result = e.Site, projections.Examined{Site: e.Site, Head: head, HasWork: how != "empty", Dirty: is("dirty"), Astray: is("astray"), Rewritten: how == "rewritten"}
	case projections.Mend:
		if site, result = e.Site, (projections.Mended{Mend: e, Obstacle: is("obstacle"), NewTip: tip, NewStart: tip}); how == "" {
			delete(s.world, "examine")
		}
	case projections.Stage:
		staged := projections.Staged{Site: e.Site, Commit: e.Commit}
		if e.Merge {
			staged.Onto, staged.Commit, staged.Conflict, staged.LandedAs = tip, tip+"+"+e.Commit, is("conflict"), events.Commit(is("earlier"))
		}
		site, result = e.Site, staged
	case projections.Verify:
		site, result = e.Site, projections.Verified{Site: e.Site, Changed: is("changed")}
	case projections.Land:
		landed := projections.Landed{Site: e.Site, InTheWay: is("in-the-way")}
		if left, err := strconv.Atoi(s.world["rivals"]); err == nil && left > 0 {
			s.world["rivals"], landed.Yielded, how = strconv.Itoa(left-1), true, "moved"
		}
		if how == "" && e.Onto == tip && !e.OnlyLook || how == "happened" {
			landed.As, s.world["tip"] = e.Commit, string(e.Commit)
		}
		site, result = e.Site, landed
	case projections.AwaitWay:
		site, result = e.Site, projections.WayCleared{Site: e.Site}
	case projections.Follow:
		site, result = e.Site, projections.Followed{Site: e.Site, InTheWay: is("in-the-way")}
	case projections.Tidy:
		site, result = e.Site, projections.Tidied{Site: e.Site}
	}
	if how == "elsewhere" {
		return projections.LandedElsewhere{Site: site, As: "THEIRS", By: "desk"}
	}
	if how == "fails" || how == "rejected" || how == "gone" || how == "cut" {
		return projections.GitFailed{Site: site, Cause: errors.New("git says " + how), Rejected: how == "rejected", Lasting: how == "gone", Outage: how == "cut"}
	}
	return result
}

func taskWords(v bus.Task) string {
	detail := string(v.Detail)
	if v.State == bus.TaskWorking && !v.NeedsPerson && !strings.Contains(detail, ";") || detail == "it is ending" || strings.HasSuffix(detail, " runs") {
		detail = ""
	}
	return string(v.State) + word(v.Reason != "", "(%s)", v.Reason) + word(v.IsBlocked, "blocked") + word(v.NeedsPerson, "NEEDS A PERSON") +
		word(v.State.Final() && v.LandedAs != "", "as %s", v.LandedAs) + word(detail != "", "- %s", detail)
}

// showLetter prints a bus message that is stored while a scenario shows only tasks, and gives it a short name.
func (s *scenario) showLetter(frame events.Frame) {
	for _, e := range frame.Events {
		if moved, ok := e.(events.Moved); ok && s.showsOnlyTasks {
			s.names[moved.As] = s.short(moved.ID) + "-moved"
		}
		if stored, ok := e.(events.MessageStored); ok && s.showsOnlyTasks && len(stored.Message.ID) == 36 {
			s.names[stored.Message.ID] = fmt.Sprint("m", len(s.names)+1)
			body := stored.Message.Body
			if s.world["letters"] != "whole" {
				body, _, _ = strings.Cut(body, "\n")
			}
			s.printf("%s to %s: %s", s.names[stored.Message.ID], frame.Session, strings.ReplaceAll(strings.ReplaceAll(body, "\n\n", "\n"), "\n", "\n  | "))
		}
	}
}
