package claudesetup

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// hookRequest is the JSON that the client writes to the hook's stdin.
type hookRequest struct {
	Session    events.SessionID `json:"session_id"`
	Prompt     string           `json:"prompt"`
	Event      layers.HookEvent `json:"hook_event_name"`
	Transcript string           `json:"transcript_path"`
}

// Hook answers the client, and stops the prompt if admit refuses it. To admit a
// prompt it writes nothing, since any other output reaches the model.
func Hook(stdin io.Reader, stdout io.Writer, stateDir string, admit adapters.Admit) error {
	var request hookRequest
	if json.NewDecoder(stdin).Decode(&request) != nil || request.Session == "" {
		return nil
	}
	// Without the proof a barrier says that its seal is not enforced. That is no reason to stop a prompt.
	_ = request.leaveProof(stateDir)
	if request.Event == layers.OnStart {
		return nil
	}
	refusal, refused := admit(request.Session, request.Prompt)
	if !refused {
		return nil
	}
	return json.NewEncoder(stdout).Encode(struct {
		Decision string `json:"decision"`
		Reason   string `json:"reason"`
	}{"block", refusal})
}

// leaveProof records in ccbus's state folder that the client's process runs the hook.
// The hook's environment names that process.
func (r hookRequest) leaveProof(stateDir string) error {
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
		ConfigDir: filepath.Dir(filepath.Dir(filepath.Dir(r.Transcript))), ManagedDir: layers.ManagedDir(), Cwd: os.Getenv("CLAUDE_PROJECT_DIR"),
	}
	look := new(tail.Look)
	client.Launch, _ = layers.ReadLaunch(look, pid, client.ConfigDir, client.Cwd)
	settings := layers.Read(look, client)
	if err := look.Err(); err != nil {
		return err
	}
	return settings.Prove(stateDir, pid, r.Event, program)
}
