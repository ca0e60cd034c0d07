//go:build unix

package e2e

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// foreground is a command in a process group of its own, as a shell runs it.
type foreground struct {
	t      testing.TB
	cmd    *exec.Cmd
	stdout io.Closer
	lines  *bufio.Scanner
}

func (c *cli) foreground(args ...string) foreground {
	c.t.Helper()
	cmd := c.command(c.path, args...)
	cmd.SysProcAttr, cmd.Stderr = &syscall.SysProcAttr{Setpgid: true}, c.t.Output()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stdout, err := cmd.StdoutPipe()
	livetest.Must(c.t, err)
	livetest.Must(c.t, cmd.Start())
	c.t.Cleanup(func() { _ = cmd.Wait() })
	return foreground{c.t, cmd, stdout, bufio.NewScanner(stdout)}
}

// next reads up to a line that matches, and returns the match.
func (f foreground) next(pattern string) string {
	f.t.Helper()
	for f.lines.Scan() {
		f.t.Log(f.lines.Text())
		if match := regexp.MustCompile(pattern).FindString(f.lines.Text()); match != "" {
			return match
		}
	}
	f.t.Fatalf("the output ended without %q", pattern)
	return ""
}

func (f foreground) pressCtrlC() {
	livetest.Must(f.t, syscall.Kill(-f.cmd.Process.Pid, syscall.SIGINT))
}

// leavesNothing requires an exit code, no process left, and the folder gone.
func (f foreground) leavesNothing(code int, folder string) {
	f.t.Helper()
	for f.lines.Scan() {
		f.t.Log(f.lines.Text())
	}
	if _ = f.cmd.Wait(); f.cmd.ProcessState.ExitCode() != code {
		f.t.Errorf("%v, want exit %d", f.cmd.ProcessState, code)
	}
	livetest.WaitFor(f.t, "its processes to end", func() bool { return syscall.Kill(-f.cmd.Process.Pid, 0) != nil })
	livetest.WaitFor(f.t, "its workers and their supervisors to end", func() bool {
		all, err := process.Processes()
		return err == nil && !slices.ContainsFunc(all, func(p *process.Process) bool {
			env, _ := p.Environ() // It may be another user's.
			return slices.Contains(env, "HOME="+folder)
		})
	})
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		f.t.Errorf("%s is still there: %v", folder, err)
	}
}

const demoHome = `/\S*ccbus\d+`

// firstViews returns the events that a dashboard sends its page, up to the one that says the page is current.
func firstViews(t testing.TB, link string) string {
	t.Helper()
	response, err := http.Get(strings.Replace(link, "/?", "/api/events?", 1))
	livetest.Must(t, err)
	defer response.Body.Close()
	var views strings.Builder
	for lines := bufio.NewScanner(response.Body); lines.Scan() && lines.Text() != "event: current"; {
		views.Write(lines.Bytes())
	}
	return views.String()
}

func TestDemoTellsItsStory(t *testing.T) {
	t.Parallel()
	// The user's git settings would refuse every commit, and their tmux and their agent leave a trace.
	box := livetest.Sandbox(t)
	livetest.Put(t, box.Path(".gitconfig"), "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
	for _, name := range []string{"tmux", "claude"} {
		livetest.Put(t, box.Path("bin", name), "#!/bin/sh\n: > "+box.Path("trace")+"\n")
		livetest.Must(t, os.Chmod(box.Path("bin", name), 0o700))
	}
	// The demo's home lies below a broken repository.
	livetest.Must(t, os.Mkdir(box.Path(".git"), 0o700))
	demo := newCLI(t, box, "CCBUS_TEST_TMP="+box.Home, "PATH="+box.Path("bin")+":"+os.Getenv("PATH"), "GIT_CONFIG_SYSTEM="+box.Path(".gitconfig")).foreground("demo")
	home := strings.TrimPrefix(demo.next(`simulated.* `+demoHome), "simulated. They write real session files in ")
	for _, line := range []string{
		`first is at a usage limit`, `spare takes over`, `coupons.go:4: .*TODO`, `goes back to the worker`, `the check has passed`,
		`done .*No price goes below zero`, `Merge branch 'ccbus/coupons'`,
		`retrying +usage_limited`, `processing .*attempt 2`, `acked .*The migration is in`,
		`sealed`, `acked .*The tests are in`, `merged +refunds.go and refunds_test.go`,
	} {
		demo.next(line)
	}
	if demo.leavesNothing(0, home); livetest.Exists(box.Path("trace")) {
		t.Error("it ran the user's tmux or agent")
	}
}

func TestDemoSaysThatGitIsMissingAndGoesOn(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	cat, err := exec.LookPath("cat")
	livetest.Must(t, errors.Join(err, os.Symlink(cat, box.Path("cat"))))
	demo := newCLI(t, box, "PATH="+box.Home).foreground("demo")
	home := demo.next(demoHome)
	demo.next(`tasks need git .*not found.* Install git`)
	demo.next(`processing`)
	demo.pressCtrlC()
	demo.leavesNothing(130, home)
}

func TestDemoTidiesUpWhenItIsCutShort(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]func(foreground){
		"Ctrl-C":            foreground.pressCtrlC,
		"a closed terminal": func(f foreground) { livetest.Must(f.t, f.cmd.Process.Signal(syscall.SIGHUP)) },
		"a closed pipe":     func(f foreground) { livetest.Must(f.t, f.stdout.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			demo := newCLI(t, livetest.Sandbox(t)).foreground("demo", "--json")
			home := demo.next(demoHome)
			demo.next(`starting a worker of the profile spare`)
			cut(demo)
			demo.leavesNothing(130, home)
		})
	}
}

func TestOnlyUISeesTheUsersOwnSessions(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	own, err := claudesim.Start(box, claudesim.Options{Name: "my-own"})
	livetest.Must(t, err)
	defer own.Close()
	c := newCLI(t, box, "CLAUDE_CONFIG_DIR="+box.Path(".claude"), "CCBUS_CLAUDE_DIRS="+box.Path(".claude"))
	type link struct{ URL string }

	demo := c.foreground("demo", "--ui", "--no-open", "--json")
	views := firstViews(t, decode[link](t, demo.next(".+")).URL)
	if !strings.Contains(views, `"name":"checkout"`) || strings.Contains(views, own.ID()) {
		t.Errorf("the demo shows %s", views)
	}
	home := demo.next(demoHome)
	demo.pressCtrlC()
	demo.leavesNothing(0, home)
	if entries, _ := os.ReadDir(box.BusHome); len(entries) > 0 {
		t.Errorf("the demo wrote to the user's own folder: %v", entries)
	}

	ui := c.foreground("ui", "--no-open", "--json")
	if views := firstViews(t, decode[link](t, ui.next(".+")).URL); !strings.Contains(views, own.ID()) {
		t.Errorf("the dashboard shows %s", views)
	}
	ui.pressCtrlC()
	if ui.lines.Scan() || ui.cmd.Wait() != nil {
		t.Errorf("after its link it printed %q, and ended with %v", ui.lines.Text(), ui.cmd.ProcessState)
	}
}
