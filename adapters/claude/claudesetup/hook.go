package claudesetup

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/events"
)

// Prompt is what the client asks the hook about.
type Prompt struct {
	Session events.SessionID `json:"session_id"`
	Text    string           `json:"prompt"`

	Event      layers.HookEvent `json:"hook_event_name"`
	Transcript string           `json:"transcript_path"`
}

// Refusable is false when the hook runs at a session's start, only to show that it does.
func (p Prompt) Refusable() bool { return p.Event != layers.OnStart }

// LeaveProof records in ccbus's state folder that the client's process runs the
// hook. Call it in the hook's own process, whose environment names the client's.
func (p Prompt) LeaveProof(stateDir string) error {
	pid, err := strconv.Atoi(os.Getenv("CLAUDE_PID"))
	if err != nil {
		return fmt.Errorf("CLAUDE_PID does not name the client's process: %w", err)
	}
	program, err := exec.LookPath(os.Args[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return fmt.Errorf("find the hook's own program: %w", err)
	}
	// The transcript is in projects/<folder>/ below the account's folder.
	client := layers.Process{
		ConfigDir: filepath.Dir(filepath.Dir(filepath.Dir(p.Transcript))), ManagedDir: layers.ManagedDir(), Cwd: os.Getenv("CLAUDE_PROJECT_DIR"),
	}
	client.Launch, _ = layers.ReadLaunch(pid, client.ConfigDir, client.Cwd)
	return layers.Read(client).Prove(stateDir, pid, p.Event, program)
}

// ReadPrompt reads the hook's standard input.
func ReadPrompt(r io.Reader) (Prompt, error) {
	var p Prompt
	if err := json.NewDecoder(r).Decode(&p); err != nil {
		return p, err
	}
	if p.Session == "" {
		return p, errors.New("the hook's input names no session")
	}
	return p, nil
}

// Refuse writes the answer that stops the prompt, and shows reason to the user.
// To admit a prompt the hook writes nothing: any other output reaches the model.
func Refuse(w io.Writer, reason string) error {
	return json.NewEncoder(w).Encode(struct {
		Decision string `json:"decision"`
		Reason   string `json:"reason"`
	}{"block", reason})
}
