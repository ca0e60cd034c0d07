package runs

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// Terminal is a session of ccbus's own tmux server.
type Terminal struct {
	Program string `json:"program,omitempty"`
	Socket  string `json:"socket,omitempty"`
	Session string `json:"session,omitempty"`
}

const (
	// tmuxPatience bounds a call of tmux, and the start of a supervisor in it. Its server may be stopped.
	tmuxPatience = 20 * time.Second
	// tmuxTries allows for a server that is just exiting, as it does when its last session ends.
	tmuxTries = 5
	// maxSocket is the longest path that a socket can have on every Unix, and socketName the longest name that is used here.
	maxSocket, socketName = 103, 16
)

// Tmux finds the tmux that would give a job's worker its terminal.
func (h *Host) Tmux(job adapters.Job) (program string, found bool) {
	program, err := job.Env.LookPath("tmux")
	if err != nil {
		program, err = h.Env.LookPath("tmux")
	}
	return program, err == nil && runtime.GOOS != "windows"
}

// launchInTerminal gives exec.ErrNotFound if there is no tmux. After any failure, the pane that it may have made gets no plan, and ends.
func (r *run) launchInTerminal(ctx context.Context, p plan) error {
	tmux, found := r.Tmux(p.Worker.Job)
	if !found {
		return exec.ErrNotFound
	}
	dir, err := r.socketFolder()
	if err != nil {
		return err
	}
	// A name in tmux may not have all the characters that a task's may.
	name := regexp.MustCompile(`[^\w-]`).ReplaceAllString(p.Worker.Job.Name, "_")
	p.Terminal = Terminal{
		Program: tmux, Socket: filepath.Join(dir, fmt.Sprintf("tmux-%.5x", sha256.Sum256([]byte(r.Dir)))),
		Session: fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(r.folder))),
	}
	ctx, cancel := context.WithTimeout(ctx, tmuxPatience)
	defer cancel()
	for try := range tmuxTries {
		if err = r.launchInPane(ctx, p, name); err == nil || !r.lacks(claimFile) {
			break
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond << try):
		}
	}
	return err
}

func (r *run) launchInPane(ctx context.Context, p plan, name string) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	address := filepath.Join(filepath.Dir(p.Terminal.Socket), rand.Text()[:socketName])
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	// tmux runs a command of several words without a shell.
	cmd := r.detached(p.Terminal.line(
		slices.Concat([]string{"new-session", "-d", "-P", "-F", "#{pane_pid}", "-x", "200", "-y", "50", "-s", p.Terminal.Session, "-n", "task:" + name, "--"},
			r.Helpers.Supervise, []string{address, string(r.folder)}),
		// No shell is there to resume a client that has suspended itself.
		[]string{"bind-key", "-n", "C-z", "detach-client"},
		[]string{"set-option", "-g", "status-left", ""},
		[]string{"set-option", "-g", "status-right", "Ctrl-Z leaves, and the worker goes on"},
		[]string{"set-option", "-s", "escape-time", "10"},
	))
	// A tmux that finds the user's systemd makes each pane a part of the daemon's unit, with which it would be stopped.
	cmd.Env = adapters.Environment(cmd.Env).Without("XDG_RUNTIME_DIR")
	said, err := callTmux(ctx, cmd)
	if err != nil {
		return err
	}
	pid, _ := strconv.Atoi(strings.TrimSpace(said)) // Zero is no process.
	supervisor, err := proc.Identify(pid)
	if err != nil {
		return err
	}
	pane := proc.NewWatcher(func(proc.ID) { abort(errors.New("its pane ended at once")) })
	defer pane.Close()
	pane.Add(supervisor)
	conn, err := listener.Accept()
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = brief(conn, conn, p); err == nil {
		r.follow(supervisor)
	}
	return err
}

// line returns the command line that gives tmux some commands. A server that it starts reads no config file.
func (t Terminal) line(commands ...[]string) []string {
	args := []string{t.Program, "-u", "-f", os.DevNull, "-S", t.Socket}
	for _, command := range commands {
		for _, word := range command {
			// A final semicolon would end the command.
			if start, ends := strings.CutSuffix(word, ";"); ends {
				word = start + `\;`
			}
			args = append(args, word)
		}
		args = append(args, ";")
	}
	return args[:len(args)-1]
}

// callTmux returns what cmd prints.
func callTmux(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var out, complaint bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &complaint, time.Second
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("%s: %w: %s", cmd.Path, err, events.Preview(complaint.String()))
	}
	return out.String(), nil
}

// text returns the end of what the terminal has shown, with wrapped lines joined.
func (t Terminal) text(pane string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	line := t.line([]string{"capture-pane", "-p", "-J", "-S", "-", "-t", pane})
	text, _ := callTmux(ctx, exec.CommandContext(ctx, line[0], line[1:]...)) // The server may have been killed.
	return regexp.MustCompile(`( *\n)( *\n)+`).ReplaceAllString(strings.TrimSpace(text), "\n\n")
}

// socketFolder returns the first of the usual places that is the user's alone, and short enough for a socket.
func (h *Host) socketFolder() (_ string, failures error) {
	for _, parent := range []string{h.Env.Get("XDG_RUNTIME_DIR"), h.Env.Get("TMPDIR"), "/tmp"} {
		dir := filepath.Join(parent, fmt.Sprint("ccbus-", os.Getuid()))
		if !filepath.IsAbs(dir) || len(dir)+len("/")+socketName > maxSocket {
			continue
		}
		_ = os.Mkdir(dir, 0o700) // It may be there already.
		info, err := os.Lstat(dir)
		if err == nil && info.IsDir() && isPrivate(info) {
			return dir, nil
		} else if err == nil {
			err = fmt.Errorf("%s is not a folder of this user's alone", dir)
		}
		failures = errors.Join(failures, err)
	}
	return "", failures
}
