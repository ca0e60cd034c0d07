package userservice

import (
	"context"
	"fmt"

	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

// State says what the service's process is doing.
type State string

// The states.
const (
	NotInstalled State = "not_installed"
	// Running means that the daemon is the service's.
	Running State = "running"
	// Waiting means that the process runs, and waits for another daemon to end or for its own to be able to start.
	Waiting State = "waiting"
	Stopped State = "stopped"
)

// StartsAt is when a service starts by itself.
type StartsAt string

// The times.
const (
	AtBoot  StartsAt = "boot"
	AtLogin StartsAt = "login"
	Never   StartsAt = "never"
)

// Status describes a state folder's service.
type Status struct {
	State   State    `json:"state"`
	Manager string   `json:"manager"`
	Name    string   `json:"name"`
	File    bus.Text `json:"file"`
	Program bus.Text `json:"program"`
	// StartsAt is [Never] too if the manager cannot be asked, which Problem then says.
	StartsAt StartsAt `json:"startsAt"`
	// Problem says why the service does not keep the daemon running, and Fix what to do.
	Problem bus.Text `json:"problem"`
	Fix     bus.Text `json:"fix"`
}

const installAgain = "Run `ccbus service install` again."

// Find returns the service that was installed, or else the one that would be, with no Program.
// The state folder may have been deleted since, and the manager's file have stayed.
func Find(p paths.Paths) (*Service, error) {
	if s, _ := Installed(p); s != nil {
		return s, nil
	}
	s, err := New(p)
	if err == nil {
		s.Program = ""
	}
	return s, err
}

// Status asks the manager only if the service is installed.
func (s *Service) Status(ctx context.Context) Status {
	status := Status{State: NotInstalled, Manager: s.Manager(), Name: s.Name, StartsAt: Never}
	if s.Program == "" && !s.HasFile() {
		return status
	}
	status.File, status.Program, status.State = bus.Text(s.File), bus.Text(s.Program), Stopped
	if IsServing(s.paths) {
		status.State = Running
	} else if IsActive(s.paths) {
		status.State = Waiting
	}
	unreachable := s.Probe(ctx)
	if unreachable == nil {
		status.StartsAt = s.manager.startsAt(ctx, s)
	}
	problem, fix := s.problem(status, unreachable != nil)
	status.Problem, status.Fix = bus.Text(problem), bus.Text(fix)
	return status
}

func (s *Service) problem(status Status, isUnreachable bool) (problem, fix string) {
	switch gone := setup.CheckProgram(s.Program); {
	case s.Program == "":
		return s.paths.Service() + " is missing or damaged, so commands start a daemon outside the service.", installAgain
	case !s.HasFile():
		return s.File + " is missing, or is no longer the one that ccbus wrote.", installAgain
	case gone != nil:
		return fmt.Sprintf("The service in %s runs %s, which %v.", s.File, s.Program, gone), installAgain
	case isUnreachable:
		return "The service is installed, but " + s.Manager() + " does not answer.", "Log in as usual and look again, or run `ccbus service uninstall`."
	case status.StartsAt == Never:
		return "The service is disabled in " + s.Manager() + ".", installAgain
	case status.State == Running:
		return "", ""
	case status.State == Waiting && paths.Locked(s.paths.Lock()):
		return "The service waits for a daemon that was started outside it.", "The service takes over when that one ends. " + installAgain
	case status.State == Waiting:
		return "The service cannot start the daemon, and keeps trying.", "See " + s.paths.DaemonLog() + "."
	case paths.Locked(s.paths.Lock()):
		return "The daemon runs outside the service, so nothing starts it again after a crash.", installAgain
	}
	return "The service is stopped.", "Run `ccbus serve --detach`, or any command that needs the daemon."
}

// LingerAdvice returns what a user should know if the service ends at a logout, or "".
func (s Status) LingerAdvice() string {
	if s.Manager != (systemd{}).title() || s.StartsAt != AtLogin {
		return ""
	}
	return "The service, and each session that it has woken, ends at your last logout. To keep it running, and to start it at boot, run `sudo loginctl enable-linger $USER`."
}
