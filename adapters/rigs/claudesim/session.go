package claudesim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// ClientFlushLag is about how long the real client keeps records in memory.
const ClientFlushLag = 100 * time.Millisecond

// Options configure a Session. The zero value answers "ok" to everything at once.
type Options struct {
	Name      string // default: derived from Cwd
	Cwd       string // default: proj in the sandbox; created if missing
	Branch    string // default: HEAD, as outside a repository
	ConfigDir string // default: .claude in the sandbox
	Model     Model  // decides each turn that Script has not set
	// PermissionMode defaults to Prompting. A Bypassing session holds peer
	// messages for AnswerHold, unless its settings accept them.
	PermissionMode PermissionMode
	// PromptHook plays a UserPromptSubmit hook: an error refuses the message.
	PromptHook func(Message) error
	// FlushLag is how long records stay in memory, where Kill loses them. Even
	// at zero, a change of status reaches the disk before the records behind it.
	FlushLag time.Duration
	// Entrypoint defaults to Terminal.
	Entrypoint Entrypoint
	// SessionID defaults to a new one. With Resume, the session takes up the transcript that another process has left.
	SessionID string
	Resume    bool
	// OwnProcess registers the session under the calling process, and starts no stand-in. Exit and Kill then end no process.
	OwnProcess bool
}

// Session is a running simulated client. Its methods are safe for concurrent
// use. A message for a session with no process is ignored, and a failure to write
// its files is returned by the Wait methods and by Close.
type Session struct {
	box  *sandbox.Sandbox
	opts Options
	work sync.WaitGroup

	mu         sync.Mutex    // release it with unlock
	changed    chan struct{} // closed and replaced by unlock
	proc       *process      // the latest, which may have ended
	transcript *Transcript
	flushed    Transcript // as of the last write, for Kill to fall back to
	flushing   bool       // a write is scheduled
	script     []Turn
	prompts    []Prompt
	err        error
}

// Start runs a new session in the sandbox. The caller must Close it.
func Start(box *sandbox.Sandbox, opts Options) (*Session, error) {
	opts.Cwd = cmp.Or(opts.Cwd, box.Path("proj"))
	opts.ConfigDir = cmp.Or(opts.ConfigDir, box.Path(".claude"))
	opts.PermissionMode = cmp.Or(opts.PermissionMode, Prompting)
	opts.Entrypoint = cmp.Or(opts.Entrypoint, Terminal)
	s := &Session{box: box, opts: opts, changed: make(chan struct{})}
	s.newTranscript(cmp.Or(opts.SessionID, uuid.NewString()))
	if opts.Resume {
		written, err := os.ReadFile(TranscriptPath(opts.ConfigDir, opts.Cwd, opts.SessionID))
		if err != nil {
			return nil, fmt.Errorf("resume: %w", err)
		}
		s.transcript.takeUp(written)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.spawn(); err != nil {
		return nil, err
	}
	return s, nil
}

// Entry returns the latest process's registry entry.
func (s *Session) Entry() Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proc.entry
}

// ID returns the session id, which Clear changes.
func (s *Session) ID() string { return s.Entry().SessionID }

// Address returns the inbox's address, which Resume changes.
func (s *Session) Address() string { return addressScheme + s.Entry().Socket }

// EntryPath returns the path of the registry file.
func (s *Session) EntryPath() string { return EntryPath(s.opts.ConfigDir, s.Entry().PID) }

// TranscriptPath returns the path of the transcript, which the first message creates.
func (s *Session) TranscriptPath() string {
	return TranscriptPath(s.opts.ConfigDir, s.opts.Cwd, s.ID())
}

// Script sets what the next turns do, one Turn each, ahead of the Model.
func (s *Session) Script(turns ...Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, turns...)
}

// Prompts returns every message that has reached the model, in order.
func (s *Session) Prompts() []Prompt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts)
}

// Type enters a prompt, which waits in the queue if the session is occupied.
func (s *Session) Type(text string) {
	s.mu.Lock()
	defer s.unlock()
	switch p := s.proc; {
	case !p.alive():
	case p.occupied():
		s.enqueue(Typed(text))
	default:
		s.begin([]Message{Typed(text)})
	}
}

// Clear types /clear: the process goes on under a new session id, at once or
// when the queue reaches the command.
func (s *Session) Clear() { s.Type(clearCommand) }

// Interrupt presses Esc. It stops the turn; with none running it closes the
// limit menu, or cancels an automatic continue.
func (s *Session) Interrupt() {
	s.mu.Lock()
	defer s.unlock()
	switch p := s.proc; {
	case !p.alive():
	case p.turn != nil:
		p.turn.cancel(errInterrupted)
	case p.limitMenu:
		p.limitMenu = false
		s.startNext()
	case p.disarm != nil:
		p.disarm()
		p.disarm = nil
		s.transcript.ContinueCancelled(time.Now())
	}
}

// WaitPrompts waits until n messages have reached the model.
func (s *Session) WaitPrompts(ctx context.Context, n int) error {
	return s.await(ctx, fmt.Sprintf("%d prompts", n), func() bool { return len(s.prompts) >= n })
}

// WaitStatus waits until the registry has the status and the transcript is on
// disk. It never sees the flicker of Idle between two turns.
func (s *Session) WaitStatus(ctx context.Context, status Status) error {
	return s.await(ctx, "status "+string(status), func() bool {
		return s.proc.entry.Status == status && len(s.transcript.lines) == 0
	})
}

func (s *Session) await(ctx context.Context, what string, holds func() bool) error {
	for {
		s.mu.Lock()
		done, changed, err := holds(), s.changed, s.err
		s.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, ctx.Err())
		}
	}
}

// unlock puts what has changed on disk, status first, and releases the lock.
func (s *Session) unlock() {
	defer s.mu.Unlock()
	close(s.changed)
	s.changed = make(chan struct{})
	if !s.proc.alive() {
		return
	}
	s.publish()
	switch {
	case s.opts.FlushLag == 0:
		s.flush()
	case !s.flushing && len(s.transcript.lines) > 0:
		s.flushing = true
		s.after(s.proc.ctx, For(s.opts.FlushLag), func() {
			s.flushing = false
			s.flush()
		})
	}
}

// after calls f with the lock held once the wait is over, unless ctx ends first.
func (s *Session) after(ctx context.Context, wait Wait, f func()) {
	s.work.Go(func() {
		wait.run(ctx)
		s.mu.Lock()
		defer s.unlock()
		if ctx.Err() == nil {
			f()
		}
	})
}

// publish rewrites the registry file, in place, if it is out of date.
func (s *Session) publish() {
	p := s.proc
	entry, now := p.entry, time.Now()
	if status, dialog := p.status(); status != entry.Status || dialog != entry.WaitingFor {
		entry.SetStatus(now, status, dialog)
	}
	if entry.SessionID != s.transcript.sessionID {
		entry.SessionID, entry.UpdatedAt = s.transcript.sessionID, now.UnixMilli()
	}
	if entry != p.entry {
		p.entry = entry
		s.fail(os.WriteFile(EntryPath(s.opts.ConfigDir, entry.PID), entry.JSON(), 0o600))
	}
}

func (s *Session) flush() {
	if lines := s.transcript.Take(); len(lines) > 0 {
		s.fail(appendFile(TranscriptPath(s.opts.ConfigDir, s.opts.Cwd, s.transcript.sessionID), lines))
	}
	s.flushed = *s.transcript
}

func (s *Session) newTranscript(id string) {
	s.transcript = NewTranscript(id, s.opts.Cwd)
	s.transcript.Entrypoint = s.opts.Entrypoint
	s.transcript.PermissionMode, s.transcript.GitBranch = s.opts.PermissionMode, cmp.Or(s.opts.Branch, s.transcript.GitBranch)
	s.flushed = *s.transcript
}

func (s *Session) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func appendFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
