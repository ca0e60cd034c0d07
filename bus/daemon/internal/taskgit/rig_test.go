//go:build unix

package taskgit_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	"github.com/ccbus/ccbus/events"
	p "github.com/ccbus/ccbus/projections"
)

// rig is a repository whose branch main has the files a and b, and one task in it. Its home is its own.
type rig struct {
	*testing.T
	p.Site
	home     string
	env      adapters.Environment
	effects  *taskgit.Effects
	prepared p.Prepared
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	home, err := filepath.EvalSymlinks(t.TempDir())
	livetest.Must(t, err)
	r := &rig{T: t, home: home, effects: &taskgit.Effects{}, env: adapters.Environment{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}}
	r.Repo, r.Base = filepath.Join(home, "my repo"), "main"
	r.Site = r.named("api").Site
	r.sh(home, `printf '[user]\nname = U\nemail = u@example.com\nuseConfigOnly\n[core]\nfsync = none\n[maintenance]\nauto = false\n' > .gitconfig
		git init -q --template= -b main 'my repo'; cd 'my repo'; mkdir .git/hooks; echo 1 > a; echo 1 > b; echo '*.log' > .gitignore; git add .; git commit -qm first`)
	return r
}

// named returns a rig for another task in the same repository.
func (r *rig) named(name string) *rig {
	other := *r
	other.Task, other.Name, other.Branch = events.TaskID("id-"+name), name, p.TaskBranch(name)
	other.Worktree, other.Stage = filepath.Join(r.home, "worktrees", name), filepath.Join(r.home, "worktrees", name+"-stage")
	return &other
}

// sh runs a script, in which `put FILE TEXT` commits a file and `hook NAME SCRIPT` installs a hook.
func (r *rig) sh(dir, script string) string {
	r.Helper()
	cmd := exec.Command("sh", "-ec", `put() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; git add -f "$1"; git commit -qm "${3:-put $1}"; }
		hook() { printf '#!/bin/sh\n%s\n' "$2" > "$HOME/my repo/.git/hooks/$1"; chmod +x "$HOME/my repo/.git/hooks/$1"; }
		`+script)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = dir, r.env.Without("GIT_DIR"), &stderr
	out, err := cmd.Output()
	if err != nil {
		r.Fatalf("%s: %v: %s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (r *rig) user(script string) string   { r.Helper(); return r.sh(r.Repo, script) }
func (r *rig) worker(script string) string { r.Helper(); return r.sh(r.Worktree, script) }

func (r *rig) commit(ref string) events.Commit {
	r.Helper()
	return events.Commit(r.user("git rev-parse " + ref))
}

func (r *rig) do(ctx context.Context, effect p.Effect) p.Command {
	return r.effects.Do(ctx, effect, func(string) adapters.Environment { return r.env })
}

func result[R p.Command](r *rig, effect p.Effect) R {
	r.Helper()
	got := r.do(r.Context(), effect)
	typed, is := got.(R)
	if !is {
		r.Fatalf("%T gave the %T %+v", effect, got, got)
	}
	return typed
}

// fails returns the failure of an effect, whose cause must have some words.
func (r *rig) fails(effect p.Effect, words ...string) p.GitFailed {
	r.Helper()
	failed := result[p.GitFailed](r, effect)
	r.says(failed.Cause.Error(), words...)
	return failed
}

func (r *rig) says(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.Fatalf("%q lacks %q", text, word)
		}
	}
}

func same[T comparable](r *rig, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("got %+v, want %+v", got, want)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (r *rig) await(file string) {
	r.Helper()
	livetest.WaitFor(r.T, file, func() bool { return exists(filepath.Join(r.home, file)) })
}

// work prepares the task, and has its worker run a script.
func (r *rig) work(script string, needs ...p.Need) *rig {
	r.Helper()
	r.prepared = result[p.Prepared](r, p.Prepare{Site: r.Site, Needs: needs})
	r.worker(script)
	return r
}

func (r *rig) head() events.Commit { r.Helper(); return r.commit("refs/heads/" + r.Branch) }

func (r *rig) examine() p.Examined {
	r.Helper()
	return result[p.Examined](r, p.Examine{Site: r.Site, Tip: r.prepared.Tip, Start: r.prepared.Start})
}

func (r *rig) mending(what p.Mending) p.Mend {
	return p.Mend{Site: r.Site, What: what, Tip: r.prepared.Tip, Start: r.prepared.Start}
}

func (r *rig) mend(what p.Mending) p.Mended { r.Helper(); return result[p.Mended](r, r.mending(what)) }

func (r *rig) staging() p.Stage {
	r.Helper()
	return p.Stage{Site: r.Site, Commit: r.head(), Merge: true, Tip: r.prepared.Tip}
}

func (r *rig) stage() p.Staged { r.Helper(); return result[p.Staged](r, r.staging()) }

// landing stages the merge, and returns the effect that lands it.
func (r *rig) landing() p.Land {
	r.Helper()
	staged := r.stage()
	if staged.Commit == "" {
		r.Fatalf("nothing is staged: %+v", staged)
	}
	return p.Land{Site: r.Site, Onto: staged.Onto, Commit: staged.Commit}
}

func (r *rig) lands(land p.Land) {
	r.Helper()
	same(r, result[p.Landed](r, land), p.Landed{Site: r.Site, As: land.Commit})
}

// withRemote gives the task a remote, and the home a second clone of it named other.
func (r *rig) withRemote() *rig {
	r.Remote = "origin"
	r.user(`git clone -q --template= --bare . ../origin.git; mkdir ../origin.git/hooks; git remote add origin "$HOME/origin.git"; git clone -q --template= ../origin.git ../other`)
	return r
}

// wrapGit puts a script ahead of git, in which $real is git itself.
func (r *rig) wrapGit(script string) {
	program, err := exec.LookPath("git")
	livetest.Must(r.T, err)
	// A shell writes it, since a file that this process has open may be busy in a child that another test is starting.
	r.sh(r.home, "mkdir bin; cat > bin/git <<'END'\n#!/bin/sh\nreal='"+program+"'\n"+script+"\nexec \"$real\" \"$@\"\nEND\nchmod +x bin/git")
	r.env = r.env.With("PATH=" + filepath.Join(r.home, "bin") + ":" + os.Getenv("PATH"))
}
