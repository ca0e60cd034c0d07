// Package proc tells whether a process that a client recorded is still the one
// running under its pid. It says that a process has ended only on evidence.
//
// It is not a stable API.
package proc

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// ErrNoProcess means that no process has the pid.
var ErrNoProcess = errors.New("no such process")

// ID names one process, where a pid alone may name several in turn. Start and
// Domain are spelled as in Claude Code's registry.
type ID struct {
	PID int
	// Start is the start time in the platform's own encoding, or empty if it
	// was not recorded.
	Start string
	// Domain says where PID has its meaning: the platform, and as far as it
	// applies the machine and the pid namespace. Empty is taken to mean here.
	Domain string
}

// State is what is known of a process.
type State uint8

const (
	// Unknown means that there is no evidence either way.
	Unknown State = iota
	// Alive means that the pid is in use, by a process with that start time.
	Alive
	// Ended means that the pid is free, a zombie's, or another process's.
	Ended
)

// Verdict is a State with its evidence.
type Verdict struct {
	State State
	// Why is a clause, such as "process 12 is a zombie".
	Why string
	// Err is set if the state is Unknown because the system would not show the process.
	Err error
}

func verdict(state State, format string, args ...any) Verdict {
	return Verdict{State: state, Why: fmt.Sprintf(format, args...)}
}

// process is what the system says about a pid.
type process struct {
	parent int
	start  int64 // in the unit of the platform's clock
	zombie bool
}

// system holds what differs between platforms.
type system struct {
	domain  func() string
	clock   clock
	inspect func(pid int) (process, error)
}

// Check says whether the process is alive now.
func Check(id ID) Verdict { return here.check(id) }

// Identify returns the ID of the process that has pid now.
func Identify(pid int) (ID, error) {
	p, err := here.lookUp(pid)
	if err != nil {
		return ID{}, err
	}
	return ID{PID: pid, Start: here.clock.format(p.start), Domain: here.domain()}, nil
}

// StartTime returns when the process that has pid now was started. On Linux it
// is up to 20 ms early and moves when the clock is set, so use it to order
// events, and an [ID] to tell processes apart.
func StartTime(pid int) (time.Time, error) {
	p, err := here.lookUp(pid)
	if err != nil {
		return time.Time{}, err
	}
	return wallTime(p.start)
}

var firstBootTime = sync.OnceValues(BootTime)

// BootedSince reports whether the machine is known to have booted after t. The boot
// time moves when the clock is set, so both its first and its present reading must be after t.
func BootedSince(t time.Time) bool {
	first, firstErr := firstBootTime()
	boot, err := BootTime()
	return firstErr == nil && err == nil && t.Before(first) && t.Before(boot)
}

// Parent returns the pid of a process's parent.
func Parent(pid int) (int, error) {
	p, err := here.lookUp(pid)
	return p.parent, err
}

// Ancestors returns the parent of pid, its parent and so on, as far as they can
// be read.
func Ancestors(pid int) []int { return here.ancestors(pid) }

func validPID(pid int) bool { return pid > 0 && pid <= math.MaxInt32 }

func (s system) lookUp(pid int) (process, error) {
	p, err := process{}, ErrNoProcess
	if validPID(pid) {
		p, err = s.inspect(pid)
	}
	if err != nil {
		return process{}, fmt.Errorf("process %d: %w", pid, err)
	}
	return p, nil
}

// obstacle says why nothing can ever be learned here about id, or returns "".
func (s system) obstacle(id ID) string {
	switch {
	case !validPID(id.PID):
		return fmt.Sprintf("%d is not a process id", id.PID)
	case id.Domain != "" && id.Domain != s.domain():
		return fmt.Sprintf("process %d is in another pid domain, %q", id.PID, id.Domain)
	case id.Start != "" && s.clock.parse(id.Start) == nil:
		return fmt.Sprintf("the start time of process %d, %q, is in no form that this system uses", id.PID, id.Start)
	}
	return ""
}

func (s system) check(id ID) Verdict {
	if why := s.obstacle(id); why != "" {
		return Verdict{State: Unknown, Why: why}
	}
	p, err := s.inspect(id.PID)
	switch {
	case errors.Is(err, ErrNoProcess):
		return verdict(Ended, "process %d has ended", id.PID)
	case err != nil:
		return Verdict{Why: fmt.Sprintf("the start time of process %d cannot be read (%v)", id.PID, err), Err: err}
	case p.zombie:
		return verdict(Ended, "process %d is a zombie", id.PID)
	case id.Start == "":
		return verdict(Unknown, "pid %d is in use, but no start time was recorded to show by whom", id.PID)
	case !s.clock.parse(id.Start)(p.start):
		return verdict(Ended, "pid %d now belongs to a process with another start time", id.PID)
	}
	return verdict(Alive, "process %d is alive", id.PID)
}

func (s system) ancestors(pid int) []int {
	var line []int
	child, err := s.lookUp(pid)
	for err == nil && child.parent != pid && !slices.Contains(line, child.parent) {
		var parent process
		// Windows keeps a dead parent's pid, which a younger process may have now.
		if parent, err = s.lookUp(child.parent); err != nil || parent.start > child.start {
			break
		}
		line, child = append(line, child.parent), parent
	}
	return line
}
