package userservice

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// manager is what differs between the platforms' service managers.
type manager interface {
	title() string
	// file is the path of the service's file, and text its content.
	file(s *Service, home string) string
	text(s *Service) (string, error)
	commands(s *Service) commands
	// startsAt asks when an installed service starts.
	startsAt(ctx context.Context, s *Service) StartsAt
	// passEnvAdvice says how to give the service a variable whose value is written to no file of ccbus's.
	passEnvAdvice() string
}

func managerOf(goos string) manager {
	switch goos {
	case "darwin":
		return launchd{}
	case "windows":
		return taskScheduler{}
	}
	return systemd{}
}

// Command is one run of a manager's own program.
type Command struct {
	Args []string
	// optional says that a failure is no error.
	optional bool
	// orElse is run if Args fails.
	orElse []string
}

func (c Command) String() string { return strings.Join(c.Args, " ") }

// commands are what a manager is told, for each purpose.
type commands struct {
	// probe fails if the user has no such manager.
	probe Command
	// register follows the writing of the file. unregister comes before its removal, and forget after.
	register, unregister, forget []Command
	// restart also starts a service that is stopped, and cuts short one's wait to try again.
	restart, stop []Command
}

// commandLimit is how long a manager may take to answer.
const commandLimit = 20 * time.Second

const runtimeVariable = "XDG_RUNTIME_DIR"

func (s *Service) output(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	if dir := cmp.Or(os.Getenv(runtimeVariable), s.RuntimeDir); dir != "" {
		cmd.Env = append(os.Environ(), runtimeVariable+"="+dir)
	}
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	said := strings.TrimSpace(string(output))
	if err != nil {
		return said, fmt.Errorf("`%s` failed: %s", strings.Join(args, " "), cmp.Or(said, err.Error()))
	}
	return said, nil
}

// Run runs commands in turn, up to the first that fails.
func (s *Service) Run(ctx context.Context, commands []Command) error {
	for _, c := range commands {
		_, err := s.output(ctx, c.Args...)
		if err != nil && c.orElse != nil {
			_, err = s.output(ctx, c.orElse...)
		}
		if err != nil && !c.optional {
			return err
		}
	}
	return nil
}

// Probe fails, and says what to run instead, if the user has no service manager that answers.
func (s *Service) Probe(ctx context.Context) error {
	if _, err := s.output(ctx, s.manager.commands(s).probe.Args...); err != nil {
		return fmt.Errorf("no service manager was found for this user: %w. Run `ccbus serve` under a supervisor of your own, such as a container's, "+
			"or `ccbus serve --detach` from an @reboot line of your crontab. After `ccbus setup`, a client's first session starts the daemon too", err)
	}
	return nil
}

// Manager is the manager's name.
func (s *Service) Manager() string { return s.manager.title() }

// Registration is the commands that have the manager take up the service's file.
func (s *Service) Registration() []Command { return s.manager.commands(s).register }

// Removal is the commands that come before the file is removed, and those that come after.
func (s *Service) Removal() (before, after []Command) {
	c := s.manager.commands(s)
	return c.unregister, c.forget
}

// Restart is the commands that start the service's process anew.
func (s *Service) Restart() []Command { return s.manager.commands(s).restart }

// PassEnvAdvice says how to give the service the variables of the setting passEnv.
func (s *Service) PassEnvAdvice() string {
	return s.manager.passEnvAdvice() + ", and then run `ccbus stop` and `ccbus serve --detach`."
}
