package adapters

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/events"
)

// Headless is one run of a client without a terminal, for [Adapter.Wake].
type Headless struct {
	Command string
	Args    []string
	Dir     string
	// Env is the daemon's environment, or nil for this process's.
	Env []string
	// Set holds KEY=VALUE pairs that are added to it.
	Set   []string
	Stdin string
}

// sessionVariables begin the names of what a client sets for its own commands.
// The daemon has them if an agent started it, and they must not reach another session.
var sessionVariables = []string{
	"CLAUDECODE=", "CLAUDE_PID=", "CLAUDE_PROJECT_DIR=", "CLAUDE_CODE_CHILD_SESSION=", "CLAUDE_CODE_SESSION_ID=",
	"CLAUDE_CODE_ENTRYPOINT=", "CLAUDE_CODE_MESSAGING_", "COPILOT_AGENT_SESSION_ID=", "CODEX_THREAD_ID=", "CODEX_SANDBOX",
}

// Cmd prepares the run, without its standard streams.
func (h Headless) Cmd() *exec.Cmd {
	cmd := exec.Command(h.Command, h.Args...)
	cmd.Env = h.Env
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(pair string) bool {
		return slices.ContainsFunc(sessionVariables, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
	cmd.Env, cmd.Dir = append(cmd.Env, h.Set...), h.Dir
	return cmd
}

// Run returns when the run has ended, or ctx has. The run outlives ctx and the
// daemon, so it reads and writes files rather than pipes.
func (h Headless) Run(ctx context.Context) error {
	if _, err := os.Stat(h.Dir); h.Dir != "" && err != nil {
		return fmt.Errorf("%w: the session's folder cannot be entered: %w", ErrNotDelivered, err)
	}
	stdin, err := scratchFile(h.Stdin)
	if err != nil {
		return NotDelivered(err)
	}
	defer discard(stdin)
	stderr, err := scratchFile("")
	if err != nil {
		return NotDelivered(err)
	}
	defer discard(stderr)

	cmd := h.Cmd()
	cmd.Stdin, cmd.Stderr = stdin, stderr
	proc.Detach(cmd)
	if err := cmd.Start(); err != nil {
		return NotDelivered(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-ended:
	}
	if err != nil {
		said, _ := io.ReadAll(io.NewSectionReader(stderr, 0, 4<<10))
		return fmt.Errorf("%s: %w: %s", h.Command, err, events.Preview(string(said)))
	}
	return nil
}

func scratchFile(content string) (*os.File, error) {
	f, err := os.CreateTemp("", "ccbus-wake")
	if err != nil {
		return nil, err
	}
	_, writeErr := f.WriteString(content)
	_, seekErr := f.Seek(0, io.SeekStart)
	if err := errors.Join(writeErr, seekErr); err != nil {
		discard(f)
		return nil, err
	}
	return f, nil
}

func discard(f *os.File) {
	_ = f.Close()
	_ = os.Remove(f.Name())
}
