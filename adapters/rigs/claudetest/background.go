package claudetest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Supervisor is the process that the client starts to keep a rig's background sessions.
type Supervisor struct {
	rig *Rig
	// sockets is the folder of the supervisor's sockets, which the client puts outside the sandbox.
	sockets string
}

// Supervisor lets a test use background sessions. When the test ends, the supervisor and all that
// it has started are killed. Call it before Start, so that the terminals have ended by then: a running one would start another supervisor.
func (r *Rig) Supervisor() *Supervisor {
	s := &Supervisor{rig: r}
	r.t.Cleanup(s.Kill)
	return s
}

// Start runs `claude --bg` with a prompt, and waits for the session's process.
func (s *Supervisor) Start(opts Options, prompt string) claudesim.Entry {
	s.rig.t.Helper()
	s.run(opts, "--bg", "--permission-mode", "manual", prompt)
	return s.Worker()
}

// Stop runs `claude stop` on a background session.
func (s *Supervisor) Stop(worker claudesim.Entry) {
	s.rig.t.Helper()
	s.run(Options{}, "stop", worker.JobID)
}

func (s *Supervisor) run(opts Options, args ...string) {
	s.rig.t.Helper()
	if out, err := s.rig.Command(opts, args...).CombinedOutput(); err != nil {
		s.rig.t.Fatalf("claude %s: %v\n%s", args[0], err, out)
	}
}

// Worker waits until a background session has a live process that takes messages, and returns its entry.
func (s *Supervisor) Worker() (worker claudesim.Entry) {
	s.rig.t.Helper()
	livetest.WaitFor(s.rig.t, "a background session's process", func() bool {
		var roster struct {
			Workers map[string]struct {
				ReplPID        int
				RendezvousSock string
			}
		}
		s.read(filepath.Join("daemon", "roster.json"), &roster)
		for _, w := range roster.Workers {
			s.sockets = filepath.Dir(filepath.Dir(w.RendezvousSock))
			e, err := claudesim.ReadEntry(claudesim.EntryPath(s.rig.ConfigDir, w.ReplPID))
			if worker = e; err == nil && !e.Spare && e.Status != "" && proc.Check(proc.ID{PID: e.PID, Start: e.ProcStart}).State == proc.Alive {
				return true
			}
		}
		return false
	})
	return worker
}

// read decodes a file of the config folder, if it is there and whole.
func (s *Supervisor) read(name string, into any) {
	data, _ := os.ReadFile(filepath.Join(s.rig.ConfigDir, name))
	_ = json.Unmarshal(data, into)
}

// Kill ends the supervisor and its descendants, if it runs.
func (s *Supervisor) Kill() {
	var lock struct {
		PID       int
		ProcStart string
	}
	s.read("daemon.lock", &lock)
	if proc.Check(proc.ID{PID: lock.PID, Start: lock.ProcStart}).State == proc.Alive {
		for _, id := range killTree(&process.Process{Pid: int32(lock.PID)}) { //nolint:gosec // The pid is a live process's.
			livetest.WaitFor(s.rig.t, "the end of process "+strconv.Itoa(id.PID), func() bool { return proc.Check(id).State == proc.Ended })
		}
	}
	if filepath.Base(filepath.Dir(s.sockets)) == "cc-daemon-"+strconv.Itoa(os.Getuid()) {
		livetest.Must(s.rig.t, os.RemoveAll(s.sockets))
	}
}

// killTree kills a process and its descendants, any of which may have just ended. It suspends each first, so that it starts no more children.
func killTree(p *process.Process) (killed []proc.ID) {
	id, err := proc.Identify(int(p.Pid))
	if err != nil {
		return nil
	}
	_ = p.Suspend()
	children, _ := p.Children()
	for _, child := range children {
		killed = append(killed, killTree(child)...)
	}
	_ = p.Kill()
	return append(killed, id)
}
