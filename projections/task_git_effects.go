package projections

import (
	"time"

	"github.com/ccbus/ccbus/events"
)

// The effects of this file ask git to do something for a task. Each can be repeated, from wherever a crash has cut it.
// Each has the result that its comment names, [GitFailed] or [LandedElsewhere]. One whose context is cancelled has none.

// Site is where a task's work lives.
type Site struct {
	Task events.TaskID
	Name string
	// Repo is the repository's main folder. Base is a branch of Remote if that is set, and else of Repo.
	Repo, Base, Remote string
	// Worktree has Branch checked out for the workers. Stage is a second worktree, which only ccbus uses.
	Branch, Worktree, Stage string
	// Path is the PATH for git and its hooks.
	Path string
	// Machine is this one, if another may work on the same task. The base is then searched for that one's merge, back to the commit Searched.
	Machine  events.Machine
	Searched events.Commit
	// Silence is how long git may say nothing while it talks to the remote. Zero is no limit.
	Silence time.Duration
	// step tells one effect of a task from an earlier one of the same kind.
	step uint64
}

// gitLimit allows for a large checkout, a slow remote and the user's hooks.
const gitLimit = 30 * time.Minute

func (s Site) terms(what string) events.EffectStarted {
	return terms(taskKey(s.Task), events.Repeat, gitLimit, "%s for %s, step %d", what, s.Task, s.step)
}

// GitFailed is the result of an effect that git could not carry out.
type GitFailed struct {
	Site
	// Cause has git's own words, and the fix if one is known.
	Cause error
	// Rejected means that a hook, the signing program or the remote has turned the work down.
	Rejected bool
	// Lasting means that trying again cannot help, as when the repository is gone.
	Lasting bool
	// Outage means that the remote is out of reach, or that another's push has its base locked.
	Outage bool
}

// Prepare sees to it that the branch and the worktree exist. It is run only while no worker is. A new branch starts from the base's tip,
// with the work of Needs. A branch that exists is left as it is, and a worktree that has gone is made again. Its result is [Prepared].
type Prepare struct {
	Site
	Needs []Need
	// Head is the branch's last known commit, from which it is made again if it has gone. It is empty until the first [Prepared].
	Head events.Commit
}

// Need is the work of a task that another comes after.
type Need struct {
	Name   string
	Commit events.Commit
	// Landed means that the base should have the commit. If it does not, it has been rewritten, and Prepare fails. Other commits are merged in.
	Landed bool
}

// Terms implements [Effect].
func (e Prepare) Terms() events.EffectStarted { return e.terms("prepare the worktree") }

// Prepared is the result of a [Prepare].
type Prepared struct {
	Site
	// Tip is the base's commit that the branch started from, and Start the branch's first. They count only the first time.
	Tip, Start events.Commit
	// Remade means that the worktree had gone, and is new.
	Remade bool
}

// Examine looks at the worktree and the branch, and changes nothing. Its result is [Examined].
type Examine struct {
	Site
	// Tip and Start are as [Prepared] gave them, or as [Mended] has changed them.
	Tip, Start events.Commit
}

// Terms implements [Effect].
func (e Examine) Terms() events.EffectStarted { return e.terms("examine the work") }

// Examined is the result of an [Examine].
type Examined struct {
	Site
	// Head is the branch's last commit.
	Head events.Commit
	// Astray says in a clause that the worktree is not on the branch, or is in the middle of a rebase or the like. A merge in progress counts as Dirty.
	Astray string
	// Dirty lists the files that are changed or untracked, as `git status --short` does, cut to a few KiB.
	Dirty string
	// HasWork means that the branch has a commit, other than a merge, that neither Start nor the base has.
	HasWork bool
	// Rewritten means that the base has lost Tip and the branch still has it, so a merge would bring back what was taken out.
	Rewritten bool
}

// Mend does in the worktree of a sealed worker what that worker cannot. Its result is [Mended].
type Mend struct {
	Site
	What Mending
	// Tip and Start are as for [Examine].
	Tip, Start events.Commit
}

// Mending is a job of [Mend].
type Mending string

// The jobs of [Mend].
const (
	// CommitAll commits all that is changed or untracked, and concludes a merge. It refuses files that still have conflict markers.
	CommitAll Mending = "commit"
	// BeginMerge merges the base's tip into the branch, and leaves any conflict in the files.
	BeginMerge Mending = "merge"
	// Transplant rebases the task's own commits onto a base that was rewritten. At a conflict it puts all back as it was.
	Transplant Mending = "rebase"
)

// Terms implements [Effect].
func (e Mend) Terms() events.EffectStarted { return e.terms(string(e.What)) }

// Mended is the result of a [Mend].
type Mended struct {
	Mend
	// Obstacle says what the worker must deal with: a hook's words, or the files in conflict. After a Transplant it names the command to run.
	Obstacle string
	// NewTip and NewStart replace Tip and Start after a Transplant that has succeeded.
	NewTip, NewStart events.Commit
}

// Stage makes the second worktree anew, with nothing in it but one commit. Its result is [Staged].
type Stage struct {
	Site
	// Commit is checked out as it is, unless Merge is set. It is then merged onto the base's present tip, always
	// by a merge commit, which has the trailer Ccbus-Task.
	Commit events.Commit
	Merge  bool
	// Tip is as for [Examine].
	Tip events.Commit
}

// Terms implements [Effect].
func (e Stage) Terms() events.EffectStarted { return e.terms("stage") }

// Staged is the result of a [Stage]. It has one of Commit, Conflict, Rewritten and LandedAs.
type Staged struct {
	Site
	// Onto is the base's tip, after a merge or a conflict. Commit is what the second worktree now has.
	Onto, Commit events.Commit
	// Conflict lists the files that cannot be merged.
	Conflict string
	// Rewritten is as in [Examined].
	Rewritten bool
	// LandedAs is set if the base has a commit with the task's trailer already. Nothing is then merged.
	LandedAs events.Commit
}

// Verify looks whether the second worktree still has Commit, with no tracked file changed. Its result is [Verified].
type Verify struct {
	Site
	Commit events.Commit
}

// Terms implements [Effect].
func (e Verify) Terms() events.EffectStarted { return e.terms("verify") }

// Verified is the result of a [Verify].
type Verified struct {
	Site
	// Changed says what differs, and is empty if nothing does.
	Changed string
}

// Land moves the base from Onto to Commit, if it is still at Onto, and never by force. Where the base is
// checked out, that is a fast-forward there. Its result is [Landed].
type Land struct {
	Site
	Onto, Commit events.Commit
	// OnlyLook begins no move, and finds out whether an earlier Land has made one. It finishes one that was cut halfway.
	OnlyLook bool
}

// Terms implements [Effect].
func (e Land) Terms() events.EffectStarted { return e.terms("land") }

// Landed is the result of a [Land]. Without As or InTheWay, the base has moved on, or OnlyLook has found nothing.
type Landed struct {
	Site
	// As is the commit with the task's trailer that git now shows the base to contain.
	As events.Commit
	// InTheWay says what in the user's checkout keeps the base from moving, and how to clear it.
	InTheWay string
	// Yielded means that the remote's base has moved on by the landing of another task.
	Yielded bool
}

// AwaitWay waits, changing nothing, until the user's checkout would let the files that differ between Onto and Commit be updated. Its result is [WayCleared].
type AwaitWay struct {
	Site
	Onto, Commit events.Commit
}

// Terms implements [Effect].
func (e AwaitWay) Terms() events.EffectStarted {
	return terms(taskKey(e.Task), events.Repeat, forLong, "await the checkout for %s, step %d", e.Task, e.step)
}

// WayCleared is the result of an [AwaitWay].
type WayCleared struct{ Site }

// Follow fast-forwards the local base to Commit, which has been pushed. Its Site has no Remote. It keeps
// trying for as long as the obstacle is InTheWay. Its result is [Followed].
type Follow struct {
	Site
	Commit   events.Commit
	InTheWay string
}

// Terms implements [Effect].
func (e Follow) Terms() events.EffectStarted {
	return terms(taskKey(e.Task), events.Repeat, forLong, "follow the remote for %s, step %d", e.Task, e.step)
}

// Followed is the result of a [Follow]. Unless something is InTheWay, the local base has the commit.
type Followed struct {
	Site
	InTheWay string
}

// Tidy removes the second worktree. It is run only while no worker or command is. Its result is [Tidied], even if git fails.
type Tidy struct {
	Site
	// Landed, if set, is a commit that the base has. The worktree is then removed too, if it has nothing that the commit lacks.
	Landed events.Commit
	// AndBranch deletes the branch too, on the same condition.
	AndBranch bool
}

// Terms implements [Effect].
func (e Tidy) Terms() events.EffectStarted { return e.terms("tidy up") }

// Tidied is the result of a [Tidy].
type Tidied struct {
	Site
	// Removed means that the worktree is gone. Kept says why it is not, if that was asked for.
	Removed bool
	Kept    string
}
