package projections

import (
	"fmt"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// A task from another machine names its repository by a URL. This file finds the folder, and has a person trust one that ccbus has cloned.

// Locate finds the checkout among the config's repos that has a remote, or else clones that. It then sees that the remote has
// the base, and that the branch is free. Only the Site's Task, Name, Base, Branch and Path count. Its result is [Located] or [GitFailed].
type Locate struct {
	Site
	URL events.RemoteURL
}

// Terms implements [Effect].
func (e Locate) Terms() events.EffectStarted { return e.terms("find the repository") }

// Located is the result of a [Locate]. Its Site has the Repo and the Remote that were found.
type Located struct {
	Site
	// IsClone means that no person has named the folder.
	IsClone bool
}

// AwaitTrust looks whether a person has told a profile's client to trust the repository, and changes nothing. Its result is [TrustSeen].
type AwaitTrust struct {
	Site
	Agent events.AgentName
	// Waits puts the result off until the answer is yes.
	Waits bool
}

// Terms implements [Effect].
func (e AwaitTrust) Terms() events.EffectStarted {
	return terms(taskKey(e.Task), events.Repeat, forLong, "await trust for %s, step %d", e.Task, e.step)
}

// TrustSeen is the result of an [AwaitTrust]. Distrust has the fix, and is empty if the client trusts the repository.
type TrustSeen struct {
	Site
	Distrust string
}

// firstPhase is where a task begins, and where a retry begins that needs a worker. Until a task from another machine has a branch,
// nothing ties it to a folder, and a person may have named a better one.
func (t *task) firstPhase() events.TaskPhase {
	if t.Terms.Repo == "" || t.LocatedOn != "" && t.Work.Start == "" {
		return locating
	}
	return queued
}

// placedPhase is where a task goes when it has got a place for a worker.
func (t *task) placedPhase() events.TaskPhase {
	if t.InClone {
		return trusting
	}
	return preparing
}

func (a *agenda) planLocating(t *task) {
	switch err := CheckRemote(t.Terms.URL, t.Terms.Base); {
	case t.Paused:
	case err == nil:
		a.run(Locate{t.site(), t.Terms.URL})
	case a.takeIfDue(a.now):
		a.failTask(t, bus.TaskSetupFailed, err.Error())
	}
}

func (c Located) decide(d *decision) error {
	t := d.at(c.Site)
	if t == nil {
		return nil
	}
	namesake := firstOf(d.Tasks, func(other *task) bool {
		return other != t && other.Terms.Repo == c.Repo && strings.EqualFold(other.Name, t.Name)
	})
	entry := t.note("its repository is %s, whose remote is %s", c.Repo, c.Remote)
	if c.IsClone {
		entry = t.note("no folder in `repos` has its remote, so its repository is the clone %s", c.Repo)
	}
	switch unknown := d.unknownProfile(t.Terms.Agents); {
	case namesake != nil:
		d.failTask(t, bus.TaskSetupFailed, fmt.Sprintf("%s has another task %s; choose another name, or run `ccbus task rm %s` on %s and retry", c.Repo, namesake.Name, namesake.ID, d.machine))
	case unknown != "":
		d.failTask(t, bus.TaskSetupFailed, fmt.Sprintf("on %s, %s", d.machine, unknown))
	default:
		d.tell(events.TaskLocated{OfTask: t.of(), Repo: c.Repo, Remote: c.Remote, Machine: d.machine, IsClone: c.IsClone}, entry, t.move(queued))
	}
	return nil
}

func (f *fold) taskLocated(t *task, e events.TaskLocated) {
	t.Terms.Repo, t.Terms.Push, t.LocatedOn, t.InClone, t.Client = e.Repo, e.Remote, e.Machine, e.IsClone, f.firstClient()
	f.queueChanged = true // It may be blocked, and with it those that come after it.
}

// A task that waits for trust gives up its place, and gets another afterwards.
func (c TrustSeen) decide(d *decision) error {
	switch t := d.at(c.Site); {
	case t == nil:
	case c.Distrust != "":
		detail := fmt.Sprintf("a person on %s must trust the clone: %s", d.machine, c.Distrust)
		if t.firstPhase() == locating {
			detail += "; or name a checkout in `repos` there, and retry"
		}
		d.tell(events.TaskMoved{OfTask: t.of(), Phase: untrusted, Detail: detail}, t.note("%s", detail))
	case t.Phase == trusting:
		d.tell(t.move(preparing))
	default:
		d.tell(t.move(queued), t.note("the clone is trusted"))
	}
	return nil
}
