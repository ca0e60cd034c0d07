package layers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// proof is the file that ccbus's hook leaves in the state folder to show that a process of the client runs the hook.
// The file is named after the process, so it needs no daemon and outlasts /clear.
type proof struct {
	Process proc.ID `json:"process"`
	// Program is the ccbus binary that ran, and Settings is the guardDigest at the time.
	Program  string        `json:"program"`
	Settings events.Digest `json:"settings"`
}

func proofPath(stateDir string, pid int) string {
	return filepath.Join(stateDir, "hooks", fmt.Sprintf("claude-%d.json", pid))
}

func readProof(look *tail.Look, path string) (p proof, ok bool) {
	data, err := tail.ReadSmall(path)
	look.NoteShortage(err)
	return p, err == nil && json.Unmarshal(data, &p) == nil
}

// Prove records that the process with these settings has run program as its hook on an event.
func (s *Stack) Prove(stateDir string, pid int, event HookEvent, program string) error {
	if !s.provesGuard(event) {
		return nil
	}
	process, err := proc.Identify(pid)
	if err != nil {
		return err
	}
	path := proofPath(stateDir, pid)
	data, err := json.Marshal(proof{process, program, s.guardDigest()})
	if before, _ := tail.ReadSmall(path); err != nil || bytes.Equal(before, data) {
		return err
	}
	pruneProofs(filepath.Dir(path))
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600))
}

// pruneProofs removes the proofs of processes that have ended. A failure is left for the next call.
func pruneProofs(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if p, ok := readProof(new(tail.Look), path); ok && proc.Check(p.Process).State == proc.Ended {
			_ = os.Remove(path)
		}
	}
}

// Guarded reports whether a live process with these settings asks ccbus before it runs a prompt: the process has run
// the hook, the settings have not changed since, and the program can still be run. From then on, [Stack.Stale] also
// checks the proof and the program.
func (s *Stack) Guarded(look *tail.Look, stateDir string, pid int) bool {
	digest, path := s.guardDigest(), proofPath(stateDir, pid)
	if digest == 0 {
		return false
	}
	s.note(s.proofs, path)
	p, ok := readProof(look, path)
	if !ok || p.Settings != digest || p.Process.PID != pid {
		return false
	}
	process := proc.Check(p.Process)
	if look.NoteShortage(process.Err); process.State != proc.Alive {
		return false
	}
	// The proof may be from another copy of ccbus, which a hook of the user's own has run.
	return slices.ContainsFunc(s.hookPrograms(p.Program), func(program string) bool {
		s.programs[program] = canRun(program)
		return s.programs[program]
	})
}

func canRun(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
