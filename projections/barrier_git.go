package projections

import (
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// judgeGit fails a barrier by git's answer, or for the lack of one. A barrier with no command, and no
// demand on the folder, needs no answer.
func (b *barrier) judgeGit(dir string) judgement {
	switch git := b.Inspected; {
	case git.Failure != "" && (b.Terms.Hold || b.Terms.RequirePushed || b.Terms.RequireClean):
		return fails(bus.BarrierGitFailed, "git cannot say what is checked out in %q: %s", dir, git.Failure)
	case b.Terms.RequireClean && !git.DirtyCounted:
		return fails(bus.BarrierDirty, "%q is in no repository, so nothing shows that its work is committed", dir)
	case b.Terms.RequireClean && git.Dirty > 0:
		return fails(bus.BarrierDirty, "%s has files with changes that are not committed: %d", dir, git.Dirty)
	case b.Terms.RequirePushed && !git.Counted:
		return fails(bus.BarrierUnpushed, "%q is in no repository, so nothing shows that its work is pushed", dir)
	case b.Terms.RequirePushed && git.Unpushed > 0:
		return fails(bus.BarrierUnpushed, "%s has commits that are on no remote: %d", dir, git.Unpushed)
	}
	return judgement{}
}

func (b *barrier) dirtyFiles() *int {
	if !b.Inspected.DirtyCounted {
		return nil
	}
	return new(b.Inspected.Dirty)
}

// Inspect is the effect that asks git about a drained session's folder. Its result is [Inspected].
type Inspect struct {
	Session       events.SessionID
	Dir           string
	CountUnpushed bool
	CountDirty    bool
	// Path is the PATH of the session's task, if it has one. The daemon's own may have no git.
	Path string
	// These are part of the effect's id, so git's answer no longer counts once the session has done anything more.
	generation uint64
	changedAt  events.Time
}

func (s *session) taskPath() string {
	if s.task == nil {
		return ""
	}
	return s.task.Path
}

// Terms implements [Effect].
func (e Inspect) Terms() events.EffectStarted {
	return terms(barrierEntity(e.Session).Key(), events.Repeat, 30*time.Second, "inspect %s at generation %d, %d", e.Session, e.generation, e.changedAt)
}

// Inspected is the result of an [Inspect].
type Inspected struct {
	Inspect
	// Head is empty before the first commit. Outside a repository, the counts are nil too.
	Head            string
	Unpushed, Dirty *int
	// Failure means that git gave no answer, or that the folder has gone.
	Failure error
}

func (c Inspected) decide(d *decision) error {
	e := events.BarrierInspected{Effect: c.Terms().ID, Head: c.Head, Counted: c.Unpushed != nil}
	if e.Counted {
		e.Unpushed = *c.Unpushed
	}
	if e.DirtyCounted = c.Dirty != nil; e.DirtyCounted {
		e.Dirty = *c.Dirty
	}
	if c.Failure != nil {
		e.Failure = events.Preview(c.Failure.Error())
	}
	if b := d.Sessions[c.Session].Seal.Barrier; b != nil && b.Phase == draining && b.Terms.RequirePushed == c.CountUnpushed && b.Terms.RequireClean == c.CountDirty {
		d.log(c.Session, e)
	}
	return nil
}
