package claudesim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"
)

// process is the part of a session that does not survive an exit.
type process struct {
	standIn  *standIn
	ctx      context.Context
	cancel   context.CancelFunc
	entry    Entry
	listener *net.UnixListener
	stopped  context.Context // if set, the inbox is not read until it ends

	queue     []Message // by priority, then arrival
	turn      *turn
	shells    int
	limitMenu bool
	disarm    context.CancelFunc // set while an automatic continue is armed

	guard     Guard
	drops     map[dropSeries][]string // ids not yet reported, by open series
	held      []Message
	holdCause HoldCause
}

func (p *process) alive() bool { return p.ctx.Err() == nil }

func (p *process) holdDialog() bool { return len(p.held) > 0 && p.holdCause == HeldByMode }

// occupied reports whether a message has to wait in the queue.
func (p *process) occupied() bool { return p.turn != nil || p.limitMenu || p.holdDialog() }

func (p *process) status() (Status, Dialog) {
	switch {
	case p.holdDialog(), p.turn != nil && p.turn.asking:
		return Waiting, PermissionPrompt
	case p.limitMenu:
		return Waiting, DialogOpen
	case p.turn != nil:
		return Busy, ""
	case p.shells > 0:
		return Shell, ""
	default:
		return Idle, ""
	}
}

func (s *Session) spawn() error {
	sockets := filepath.Join(s.box.RuntimeDir, "cc-socks")
	for _, dir := range []string{sockets, s.opts.Cwd, filepath.Join(s.opts.ConfigDir, "sessions")} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	start := func() (*standIn, error) { return startStandIn(s.box.Env()) }
	if s.opts.OwnProcess {
		start = ownProcess
	}
	child, err := start()
	if err != nil {
		return err
	}
	// Records are dated to the millisecond, and this process's must be later than the previous process's.
	time.Sleep(time.Millisecond)
	p := &process{standIn: child, drops: map[dropSeries][]string{}}
	p.entry = NewEntry(time.Now(), child.Identity, s.transcript.sessionID, s.opts.Cwd)
	p.entry.Socket, p.entry.Entrypoint = filepath.Join(sockets, fmt.Sprintf("%d.sock", child.PID)), s.opts.Entrypoint
	if s.opts.Name != "" {
		p.entry.Name, p.entry.NameSource = s.opts.Name, "user"
	}
	if err := p.register(s.opts.ConfigDir); err != nil {
		err = errors.Join(err, child.kill())
		child.reap()
		return err
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	s.proc = p
	s.work.Go(func() { s.serve(p) })
	return nil
}

func (p *process) register(configDir string) (err error) {
	if err := remove(p.entry.Socket); err != nil { // left by a killed process with this pid
		return err
	}
	if p.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: p.entry.Socket}); err != nil {
		return err
	}
	if err := os.WriteFile(EntryPath(configDir, p.entry.PID), p.entry.JSON(), 0o600); err != nil {
		return errors.Join(err, p.listener.Close())
	}
	return nil
}

// Exit is /exit: the registry file and the socket go, the queue is lost
// without a record, and a running turn gets no ending.
func (s *Session) Exit() {
	s.mu.Lock()
	defer s.unlock()
	p := s.proc
	if p.alive() {
		s.flush()
		s.endHolds("expired")
		s.fail(remove(EntryPath(s.opts.ConfigDir, p.entry.PID)))
		s.stop()
	}
	p.standIn.reap()
}

// Kill is SIGKILL: the registry file and the socket stay behind, and records
// that were not flushed are lost.
func (s *Session) Kill() {
	s.Zombie()
	s.mu.Lock()
	defer s.unlock()
	s.proc.standIn.reap()
}

// Zombie is Kill, but the process stays unreaped until Kill, Resume or Close.
func (s *Session) Zombie() {
	s.mu.Lock()
	defer s.unlock()
	if s.proc.alive() {
		s.proc.listener.SetUnlinkOnClose(false)
		*s.transcript = s.flushed
		s.stop()
	}
}

func (s *Session) stop() {
	s.proc.cancel()
	s.flushing = false
	s.fail(errors.Join(s.proc.listener.Close(), s.proc.standIn.kill()))
}

// Resume is --resume: a new process and socket take up the same id and file.
func (s *Session) Resume() error {
	s.mu.Lock()
	defer s.unlock()
	if s.proc.alive() {
		return errors.New("resume: the session is still running")
	}
	s.proc.standIn.reap()
	s.transcript.Resume()
	return s.spawn()
}

// Close exits the session and waits for its goroutines, so also for a Model
// or PromptHook that is being called. It is safe to call twice.
func (s *Session) Close() error {
	s.Exit()
	s.work.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
