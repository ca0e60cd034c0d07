package livetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

const (
	// pastePause separates text from Enter, which a client would otherwise
	// take as part of a paste. Nothing on the screen shows when the client has stopped waiting for more.
	pastePause = 400 * time.Millisecond
	exitGrace  = 10 * time.Second
)

// Terminal is a program running in a tmux server of its own. The program is
// stopped when the test ends, and hung up on if the test binary dies. A failed
// test logs the last screen.
type Terminal struct {
	t       testing.TB
	socket  string
	env     []string
	process *os.Process
}

// StartTerminal runs argv in dir, with env as its whole environment apart
// from TERM and LANG. It does not wait for the program to be ready.
func StartTerminal(t testing.TB, box *sandbox.Sandbox, dir string, env []string, argv ...string) *Terminal {
	t.Helper()
	term := &Terminal{
		t:      t,
		socket: filepath.Join(box.TempDir, "tmux-"+rand.Text()[:8]),
		env:    append(box.Env(), "SHELL=/bin/sh"),
	}
	argv = slices.Concat([]string{"env", "-i", "TERM=xterm-256color", "LANG=C.UTF-8"}, env, argv)
	for i, arg := range argv {
		if rest, ok := strings.CutSuffix(arg, ";"); ok { // tmux would end its command there
			argv[i] = rest + `\;`
		}
	}
	out := term.tmux(slices.Concat(
		[]string{"set", "-g", "remain-on-exit", "on", ";"},
		[]string{"new-session", "-d", "-x", "160", "-y", "50", "-c", dir, "-P", "-F", "#{pane_pid}"}, argv)...)
	pid, err := strconv.Atoi(out)
	Must(t, err)
	term.process, err = os.FindProcess(pid)
	Must(t, err)

	// The tmux server ends when this tmux client does, and the client ends when its stdin closes, as it does if the test binary dies.
	ctx, detach := context.WithCancel(context.Background())
	attached := term.command(ctx, "-C", "attach", ";", "set", "destroy-unattached", "on")
	stdin, err := attached.StdinPipe()
	Must(t, err)
	Must(t, attached.Start())
	t.Cleanup(func() {
		defer func() {
			_, _ = term.run("", "kill-server")
			_ = stdin.Close()
			detach()
			_ = attached.Wait()
		}()
		term.stop()
	})
	return term
}

func (term *Terminal) stop() {
	if term.t.Failed() {
		term.t.Logf("the screen of pid %d:\n%s", term.PID(), term.Screen())
	}
	if term.Alive() {
		_ = term.process.Signal(syscall.SIGTERM) // it may have just exited
	}
	if !eventually(exitGrace, 25*time.Millisecond, func() bool { return !term.Alive() }) {
		term.Kill()
	}
}

// PID returns the program's process id.
func (term *Terminal) PID() int { return term.process.Pid }

// Alive reports whether the program is still running.
func (term *Terminal) Alive() bool {
	term.t.Helper()
	return term.tmux("display", "-p", "#{pane_dead}") == "0"
}

// Screen returns the visible text. It stays readable after the program exits.
func (term *Terminal) Screen() string {
	term.t.Helper()
	return term.tmux("capture-pane", "-p", "-J")
}

// Resize gives the terminal another size.
func (term *Terminal) Resize(width, height int) {
	term.t.Helper()
	term.tmux("resize-window", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height))
}

// Keys presses keys, by their tmux names: "Escape", "Enter", "Up", "C-c".
func (term *Terminal) Keys(keys ...string) {
	term.t.Helper()
	term.tmux(append([]string{"send-keys"}, keys...)...)
}

// Type enters one line and presses Enter. The program must echo it.
func (term *Terminal) Type(line string) {
	term.t.Helper()
	echoes := func() int { return strings.Count(term.Screen(), line[:min(len(line), 20)]) }
	before := echoes()
	_, err := term.run(line, "load-buffer", "-", ";", "paste-buffer", "-d")
	Must(term.t, err)
	// Scrolling can hide the echo, so this only gives a slow program time to read.
	eventually(5*time.Second, 25*time.Millisecond, func() bool { return echoes() != before })
	time.Sleep(pastePause)
	term.Keys("Enter")
}

// WaitScreen waits for text to be visible, and fails at once if the program
// exits without showing it.
func (term *Terminal) WaitScreen(text string) {
	term.t.Helper()
	Poll(term.t, 100*time.Millisecond, strconv.Quote(text)+" on the screen", func() bool {
		alive, shown := term.Alive(), strings.Contains(term.Screen(), text)
		if !alive && !shown {
			term.t.Fatalf("the program exited without showing %q", text)
		}
		return shown
	})
}

// WaitExit waits for the program to end.
func (term *Terminal) WaitExit() {
	term.t.Helper()
	WaitFor(term.t, "the program to exit", func() bool { return !term.Alive() })
}

// Kill sends SIGKILL and waits for the program to end.
func (term *Terminal) Kill() {
	term.t.Helper()
	Must(term.t, term.process.Kill())
	// tmux loses SIGCHLD while it updates utmp for the dead pane. That leaves a zombie,
	// which a client would take for alive, until another child ends. The same loss
	// would block run-shell for ever without -b.
	WaitFor(term.t, "the program to be reaped", func() bool {
		term.tmux("run-shell", "-b", "true")
		return term.process.Signal(syscall.Signal(0)) != nil
	})
	term.WaitExit()
}

func (term *Terminal) tmux(args ...string) string {
	term.t.Helper()
	out, err := term.run("", args...)
	Must(term.t, err)
	return out
}

// run gives one tmux command Timeout to end. Clean-ups call it too, so it does not
// use the test's context.
func (term *Terminal) run(stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	cmd := term.command(ctx, args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return strings.TrimRight(string(out), " \n"), nil
}

func (term *Terminal) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "tmux", append([]string{"-u", "-f", os.DevNull, "-S", term.socket}, args...)...)
	// The server holds a client's pipes too, so they can outlive a killed client.
	cmd.Env, cmd.WaitDelay = term.env, exitGrace
	return cmd
}
