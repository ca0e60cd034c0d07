//go:build live && unix

package runs

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/events"
)

func withTmux(t *testing.T) *rig {
	r := headless(t)
	r.install("tmux")
	return r
}

// inPane starts a worker, and returns its terminal.
func (r *rig) inPane(id events.RunID, worker Worker) Terminal {
	r.t.Helper()
	if !r.start(id, worker).InTerminal {
		r.t.Fatal("the worker is headless")
	}
	in, _, err := r.Terminal(id)
	livetest.Must(r.t, err)
	return in
}

func (r *rig) tmux(in Terminal, command ...string) string {
	r.t.Helper()
	said, err := callTmux(r.t.Context(), exec.Command(in.Program, in.line(command)[1:]...))
	livetest.Must(r.t, err)
	return said
}

func TestAPaneHasExactlyTheJobsVariablesAndNoSecretIsKept(t *testing.T) {
	r := withTmux(t)
	r.Env = append(slices.Clone(r.env), "LANG=daemon")
	livetest.Put(t, r.box.Path(".tmux.conf"), "run-shell 'echo > "+r.box.Path("tree", "config")+"'\nset -g remain-on-exit on\n")
	livetest.Put(t, r.box.Path(".profile"), "echo > "+r.box.Path("tree", "config"))
	first := r.worker("sleep 1000")
	first.Job.Env = append(slices.Clone(r.env), "FIRST=s3cret-one")
	in := r.inPane("first", first)

	second := r.worker(`[ -t 0 ] && [ -t 1 ] && env > vars; sleep 1000`)
	second.Job.Env = append(slices.Clone(r.env), "SECOND=s3cret-\xff", "TERM=dumb")
	r.inPane("second", second)
	got := slices.DeleteFunc(strings.Split(r.line("vars"), "\n"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(second.Job.Env.Without("TERM"), pair) || slices.Contains([]string{"PWD", "SHLVL", "_", "CCBUS_FAMILY", "CCBUS_WORKER"}, name)
	})
	slices.Sort(got)
	if len(got) != 3 || got[0] == "TERM=dumb" || !strings.HasPrefix(got[1], "TMUX="+in.Socket) || got[2] != "TMUX_PANE=%1" {
		t.Errorf("beside the job's it has %q", got)
	}
	r.says(r.line("vars"), "SECOND=s3cret-\xff")

	seen := r.tmux(in, "show-environment", "-g")
	if strings.Contains(seen, "XDG_RUNTIME_DIR") {
		t.Error("tmux can find the user's systemd")
	}
	for _, id := range []events.RunID{"first", "second"} {
		members, err := r.folder(id).family().Members()
		seen += fmt.Sprint(members, err)
	}
	livetest.Must(t, filepath.WalkDir(r.box.BusHome, func(path string, _ fs.DirEntry, _ error) error {
		text, _ := os.ReadFile(path)
		seen += string(text)
		return nil
	}))
	if strings.Contains(seen, "s3cret") || r.ran("config") {
		t.Errorf("a secret is kept, or the user's config was read: %.2000q", seen)
	}
	r.ends(events.RunStopped)(r.Stop(t.Context(), "first"))
	r.ends(events.RunStopped)(r.Stop(t.Context(), "second"))
	livetest.WaitFor(t, "the server's exit", func() bool {
		conn, err := socket.Dial(t.Context(), in.Socket)
		return err != nil || conn.Close() != nil
	})
}

func TestNoNameOrPathIsParsedAndALongRuntimeFolderIsPassedOver(t *testing.T) {
	r := withTmux(t)
	awkward := r.box.Path(`a b;#{pid}#(echo)$HOME'"~;`)
	livetest.Must(t, os.Mkdir(awkward, 0o700))
	livetest.Must(t, os.Symlink(r.self, awkward+"/ccbus;"))
	long := r.box.Path(strings.Repeat("x", 90))
	livetest.Must(t, os.Mkdir(long, 0o700))
	r.Dir, r.Helpers.Supervise[0], r.Env = awkward+"/runs", awkward+"/ccbus;", append(slices.Clone(r.env), "XDG_RUNTIME_DIR="+long)
	worker := r.worker("pwd > " + r.box.Path("tree", "dir") + "; sleep 1000")
	worker.Job.Dir, worker.Job.Name = awkward, "-a.b:#(echo);"
	in := r.inPane("a;", worker)
	if r.line("dir") != awkward || !strings.HasPrefix(in.Socket, r.box.TempDir) {
		t.Errorf("it is in %s, with %+v", r.line("dir"), in)
	}
	r.tmux(in, "has-session", "-t", "="+in.Session)
	r.ends(events.RunStopped)(r.Stop(t.Context(), "a;"))
}

func TestAFailedWorkerLeavesThePanesText(t *testing.T) {
	r := withTmux(t)
	worker := r.worker(`printf '%190s\033[31m%s\033[0m\n' 'not signed in: ' "$KEY"; exit 1`)
	worker.Job.Env = append(slices.Clone(r.env), "KEY=a-s3cret-that-is-wrapped")
	for i := range 3 {
		id := events.RunID(fmt.Sprint(i))
		end := r.work(id, worker, events.RunFailed)
		if in, _, _ := r.Terminal(id); end.Output != "not signed in: $KEY" || in == (Terminal{}) {
			t.Fatalf("%+v in %+v", end, in)
		}
	}
}

func TestAKilledServerCutsItsWorkers(t *testing.T) {
	r := withTmux(t)
	in := r.inPane("a", r.worker(`trap '' HUP TERM; echo $$ > pid; exec sleep 1000`))
	child := r.process("pid")
	livetest.Put(t, r.box.Path("tree", "server"), r.tmux(in, "display-message", "-p", "#{pid}"))
	r.kill(r.process("server"))
	r.ends(events.RunCut)(r.Await(t.Context(), "a"))
	r.expect(proc.Ended, child)
	r.inPane("b", r.worker("sleep 1000"))
}

func TestTheKeysOfATerminalReachOnlyTheClient(t *testing.T) {
	r := withTmux(t)
	r.inPane("a", r.worker(`trap 'echo > interrupted' INT; trap '' QUIT; echo > up; `+untilGo+`; exit 0`))
	r.line("up")
	for _, key := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGQUIT, syscall.SIGINT} {
		livetest.Must(t, syscall.Kill(-r.supervisorOf("a").PID, key))
	}
	r.line("interrupted")
	r.letGo()
	r.ends(events.RunSucceeded)(r.Await(t.Context(), "a"))
}

func TestTmuxIsFoundOnEitherPathAndIsNotNeededAfterTheStart(t *testing.T) {
	r := withTmux(t)
	bare := append(slices.Clone(r.env), "PATH=/nowhere")
	worker := r.worker("/bin/sleep 1000")
	worker.Job.Command, worker.Job.Env = "/bin/sh", bare
	r.inPane("the daemon's", worker)
	r.Env = bare
	r.inPane("the task's", r.worker("sleep 1000"))
	livetest.Must(t, os.Remove(r.box.Path("bin", "tmux")))
	r.inPane("the task's", r.worker("sleep 1000"))
}

func TestABrokenTmuxLeavesTheWorkerHeadless(t *testing.T) {
	r := headless(t)
	livetest.Must(t, os.WriteFile(r.box.Path("bin", "tmux"), []byte("#!/bin/sh\necho protocol version mismatch >&2; exit 1"), 0o700))
	if r.start("a", r.worker("sleep 1000")).InTerminal {
		t.Error("it is in a terminal")
	}
}

func TestAServerThatIsJustExitingIsTriedAgain(t *testing.T) {
	r := headless(t)
	tmux, err := exec.LookPath("tmux")
	livetest.Must(t, err)
	script := `#!/bin/sh
[ -e "$HOME/tried" ] && exec "` + tmux + `" "$@"
echo > "$HOME/tried"; echo server exited unexpectedly >&2; exit 1`
	livetest.Must(t, os.WriteFile(r.box.Path("bin", "tmux"), []byte(script), 0o700))
	r.inPane("a", r.worker("sleep 1000"))
}
