//go:build unix

package taskgit_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/taskgit"
	"github.com/ccbus/ccbus/events"
	p "github.com/ccbus/ccbus/projections"
)

// locate looks for a URL among some folders of the home.
func (r *rig) locate(ctx context.Context, url string, repos ...string) p.Command {
	places := taskgit.Places{Clones: filepath.Join(r.home, "clones")}
	for _, dir := range repos {
		places.Repos = append(places.Repos, filepath.Join(r.home, dir))
	}
	site := r.Site
	site.Repo, site.Remote = "", ""
	return r.effects.Locate(ctx, p.Locate{Site: site, URL: events.RemoteURL(url)}, r.env.With("GIT_CEILING_DIRECTORIES="+filepath.Dir(r.home)), places)
}

func (r *rig) locates(url string, repos ...string) p.Located {
	r.Helper()
	got := r.locate(r.Context(), url, repos...)
	located, is := got.(p.Located)
	if !is {
		r.Fatalf("%s gave %+v", url, got)
	}
	return located
}

func (r *rig) cannotLocate(words, url string, repos ...string) p.GitFailed {
	r.Helper()
	failed, is := r.locate(r.Context(), url, repos...).(p.GitFailed)
	same(r, is, true)
	r.says(failed.Cause.Error(), words)
	return failed
}

// withSSH has git run its far end in the home, whatever the host.
func (r *rig) withSSH() *rig {
	r.user(`git config --global ssh.variant simple; git config --global core.sshCommand 'f() { cd; sh -c "$2"; }; f'`)
	return r
}

func TestTheURLOfATasksRemote(t *testing.T) {
	r := newRig(t)
	r.user(`git remote add token https://SECRET@host/app.git; git remote add short gh:app; git config url.https://me:SECRET@host/.insteadOf gh:
		git remote add both https://host/app; git remote set-url --push both git@host:app.git
		git remote add fork https://host/app; git remote set-url --push fork https://SECRET@host/mine
		git remote add mirrored https://host/app; git config --add remote.mirrored.url https://other/app
		git remote add near ../app.git; git remote add helper 'ext::fetch SECRET'; git branch ccbus/api`)
	survey := taskgit.NewSurvey(t.Context(), r.env)
	for remote, want := range map[string]string{
		"token": "https://host/app.git", "short": "https://host/app", "both": "git@host:app.git",
		"fork": "both https://host/mine and https://host/app", "mirrored": "and https://other/app", "near": "relative path", "helper": "remote helper",
	} {
		got := survey.Ground(r.Repo, bus.TaskSpec{Push: remote})
		if string(got.URL) != want && (got.URL != "" || !strings.Contains(got.NoURL, want)) || strings.Contains(fmt.Sprint(got), "SECRET") {
			t.Errorf("%s: %+v", remote, got)
		}
	}
	sent := bus.TaskSpec{Name: "web", Push: "both", Base: "only-there", On: []bus.Machine{"desk"}}
	same(r, survey.Ground(r.Repo, sent), p.Ground{Repo: r.Repo, Base: "only-there", URL: "git@host:app.git"})
	sent.Base = "--x"
	r.says(survey.Ground(r.Repo, sent).NoBase, "does not begin with -")
}

func TestTheOwnerUsesTheCheckoutThatHasTheRemote(t *testing.T) {
	r := newRig(t).withRemote().withSSH()
	r.user(`mkdir sub ../plain; git remote rename origin far; git remote set-url far git@host:origin.git; git remote add a-fork git@host:fork.git
		git -C ../other remote set-url origin git@host:origin.git; git -C ../other remote set-url --push origin git@host:fork.git
		git remote add aliased https://alias/origin; git config url.ann@elsewhere:.insteadOf https://alias/`)
	for url, remote := range map[string]string{"https://host/origin": "far", "ssh://git@host/origin.git": "far", "git@alias:origin": "aliased", "ann@elsewhere:origin.git": "aliased"} {
		got := r.locates(url, "nowhere", "plain", "other", "my repo/sub")
		same(r, fmt.Sprint(got.Repo, got.Remote, got.IsClone), fmt.Sprint(r.Repo, remote, false))
	}
	same(r, r.locates("git@another:origin.git", "my repo").IsClone, true)

	const url = "git@host:origin"
	r.Remote = "far"
	r.work("put c 1")
	r.locates(url, "my repo")
	r.Task = "another"
	same(r, r.cannotLocate("taken by the branch ccbus/api", url, "my repo").Lasting, true)
	r = r.named("web")
	r.user("git branch only-here")
	r.Base = "only-here"
	same(r, r.cannotLocate("only-here of far does not exist", url, "my repo").Lasting, true)
	r.user("mv ../origin.git ../gone")
	r.cannotLocate("does not appear to be a git repository", url, "my repo")
}

func TestARemoteIsClonedOnceAndWhole(t *testing.T) {
	r := newRig(t).withRemote()
	url := r.home + "/origin.git"
	r.user("git config --global clone.defaultRemoteName mine; touch ../hang")
	r.wrapGit(`case "$*" in *" clone "*) printf . >> "$HOME/cloned"; test -e "$HOME/hang" && "$real" "$@" && touch "$HOME/hung" && exec sleep 60;; esac`)
	ctx, cancel := context.WithCancel(t.Context())
	cut := make(chan p.Command)
	go func() { cut <- r.locate(ctx, url) }()
	r.await("hung")
	partial := r.user("rm ../hang ../cloned; cp -R ../clones/*~partial ../left; echo ../clones/*~partial")
	cancel()
	same(r, <-cut, nil)
	same(r, r.user("ls ../clones"), "")
	r.user("rm -r ../left/.git/objects; mv ../left " + partial) // A crash leaves it.

	got := make([]p.Command, 3)
	var all sync.WaitGroup
	for i := range got {
		task := r.named(fmt.Sprint("t", i))
		if i == 0 {
			task.effects = &taskgit.Effects{} // It is another daemon's.
		}
		all.Go(func() { got[i] = task.locate(t.Context(), url) })
	}
	all.Wait()
	clone := r.user(`echo "$HOME"/clones/*`)
	for _, each := range got {
		located, _ := each.(p.Located)
		same(r, fmt.Sprint(located.Repo, located.Remote, located.IsClone), fmt.Sprint(clone, "origin", true))
	}
	same(r, r.user("cat ../cloned"), ".")
	r.Repo = clone
	r.lands(r.work("put c 1").landing())
	r.sh(clone, "rm -r .git")
	r.cannotLocate("move that folder away", url)
	same(r, r.sh(clone, "echo *"), "a b")
}

func TestACloneRunsNoHelperAndAsksNobody(t *testing.T) {
	r := newRig(t)
	r.user(`git config --global protocol.ext.allow always; git config --global "url.ext::touch $HOME/ran .insteadOf" https://host/`)
	r.cannotLocate("not allowed", "https://host/app")
	same(r, r.cannotLocate("remote helper", "ext::touch "+r.home+"/ran").Lasting, true)
	same(r, exists(r.home+"/ran"), false)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	r.user("git config --global url." + strings.Replace(server.URL, "://", "://SECRET@", 1) + "/.insteadOf " + server.URL + "/")
	same(r, strings.Contains(r.cannotLocate("terminal prompts disabled", server.URL+"/app").Cause.Error(), "SECRET"), false)
	r.user(`git config --global core.sshCommand 'echo "me:SECRET@host: Permission denied at https://me:SE/CRET@host/app" >&2; false'`)
	same(r, strings.Contains(r.cannotLocate("host: Permission denied", "host:app").Cause.Error(), "SE"), false)
	same(r, r.user("ls ../clones"), "")
}
