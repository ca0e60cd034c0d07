//go:build unix

package taskgit_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	"github.com/ccbus/ccbus/events"
	p "github.com/ccbus/ccbus/projections"
)

func TestTheGroundOfATask(t *testing.T) {
	r := newRig(t).withRemote()
	r.user(`mkdir sub; ln -s "$PWD/sub" ../link; git worktree add -q ../linked; git worktree add -q --detach ../detached; git tag v1
		git branch ccbus/one; git branch ccbus/two/more; git -C ../other branch ccbus; git update-ref refs/remotes/origin/far HEAD
		git symbolic-ref refs/heads/master refs/heads/main; git init -q -b main ../unborn; git clone -q --separate-git-dir ../apart.git . ../apart`)
	survey := taskgit.NewSurvey(t.Context(), r.env.With("GIT_CEILING_DIRECTORIES="+filepath.Dir(r.home)))
	for _, c := range []struct {
		dir  string
		task bus.TaskSpec
		want p.Ground
	}{
		{"my repo/sub", bus.TaskSpec{}, p.Ground{Repo: "my repo", Base: "main"}},
		{"link", bus.TaskSpec{Base: "master"}, p.Ground{Repo: "my repo", Base: "master", NoBase: "another name for the branch main"}},
		{"linked", bus.TaskSpec{}, p.Ground{Repo: "my repo", Base: "linked"}},
		{"origin.git", bus.TaskSpec{}, p.Ground{Repo: "origin.git", Base: "main"}},
		{"apart", bus.TaskSpec{}, p.Ground{Repo: "apart", Base: "main"}},
		{"link", bus.TaskSpec{Base: "far", Push: "origin"}, p.Ground{Repo: "my repo", Base: "far", URL: events.RemoteURL(r.home + "/origin.git")}},
		{"link", bus.TaskSpec{Name: "one"}, p.Ground{Repo: "my repo", Base: "main", Taken: "ccbus/one"}},
		{"link", bus.TaskSpec{Name: "two"}, p.Ground{Repo: "my repo", Base: "main", Taken: "ccbus/two/more"}},
		{"other", bus.TaskSpec{Name: "one"}, p.Ground{Repo: "other", Base: "main", Taken: "ccbus"}},
		{"link", bus.TaskSpec{Base: "v1"}, p.Ground{Repo: "my repo", Base: "v1", NoBase: `no branch "v1"`}},
		{"link", bus.TaskSpec{Push: "https://me:pw@host"}, p.Ground{Repo: "my repo", Base: "main", NoRemote: `no remote "https://host"`}},
		{"detached", bus.TaskSpec{}, p.Ground{Repo: "my repo", NoBase: "detached"}},
		{"unborn", bus.TaskSpec{}, p.Ground{Repo: "unborn", Base: "main", NoBase: "no commit yet"}},
		{"", bus.TaskSpec{}, p.Ground{NoRepo: "not in a git repository"}},
		{"nowhere", bus.TaskSpec{}, p.Ground{NoRepo: "does not exist"}},
		{".gitconfig", bus.TaskSpec{}, p.Ground{NoRepo: "not a folder"}},
	} {
		got := survey.Ground(filepath.Join(r.home, c.dir), c.task)
		got.Repo = strings.TrimPrefix(got.Repo, r.home+"/")
		for text, part := range map[*string]string{&got.NoRepo: c.want.NoRepo, &got.NoBase: c.want.NoBase, &got.NoRemote: c.want.NoRemote} {
			if part != "" && strings.Contains(*text, part) {
				*text = part
			}
		}
		same(r, got, c.want)
	}
	same(r, len(survey.Foresee(r.Repo)), 0)
	r.user("git config --global --unset user.email")
	r.says(strings.Join(survey.Foresee(r.Repo), ""), "user.email")
	r.says(taskgit.NewSurvey(t.Context(), r.env.With("PATH=/nowhere")).Ground(r.Repo, bus.TaskSpec{}).NoRepo, "git is not in the PATH")
}

func TestAPlanOfAThousandAsksGitAsOftenAsOneTask(t *testing.T) {
	r := newRig(t)
	r.wrapGit(`printf . >> "$HOME/calls"`)
	survey := taskgit.NewSurvey(t.Context(), r.env)
	for i := range 1000 {
		same(r, survey.Ground(r.Repo, bus.TaskSpec{Name: fmt.Sprint(i)}), p.Ground{Repo: r.Repo, Base: "main"})
	}
	same(r, r.user("cat ../calls"), "....")
}
