package userservice

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/adapters/setup"
)

// systemd is the user's own instance of systemd.
type systemd struct{}

func (systemd) title() string { return "systemd" }

func (systemd) file(s *Service, home string) string {
	base := os.Getenv(setup.ConfigVariable)
	if !filepath.IsAbs(base) {
		base = filepath.Join(home, ".config")
	}
	return filepath.Join(base, "systemd", "user", s.Name+".service")
}

const unit = `# %s
[Unit]
Description=ccbus, the coordination bus for coding-agent sessions
StartLimitIntervalSec=0

[Service]
ExecStart=%s service run
%s# Exit code 0 follows "ccbus stop", and 130 a signal.
Restart=on-failure
RestartSec=2
SuccessExitStatus=130
RestartForceExitStatus=130
# The sessions that the daemon has woken outlive it, and it outlives them.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`

func (systemd) text(s *Service) (string, error) {
	program := unitWord(s.Program)
	if strings.ContainsAny(s.Program, `"'\$`) { // systemd takes these in an argument, but not in a program's path.
		program = `/bin/sh -c "exec \"$$0\" \"$$@\"" ` + unitWord(strings.ReplaceAll(s.Program, "$", "$$"))
	}
	var env strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		fmt.Fprintf(&env, "Environment=%s\n", unitWord(name+"="+s.Env[name]))
	}
	// With a value of the manager's own, the service would serve another state folder.
	for _, name := range setup.FolderVariables {
		if _, isSet := s.Env[name]; !isSet {
			fmt.Fprintf(&env, "UnsetEnvironment=%s\n", name)
		}
	}
	return fmt.Sprintf(unit, signature, program, &env), nil
}

func unitWord(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}

func systemctl(args ...string) Command {
	return Command{Args: append([]string{"systemctl", "--user"}, args...)}
}

func (systemd) commands(s *Service) commands {
	name := filepath.Base(s.File)
	return commands{
		probe: systemctl("show", "--property=Version"),
		register: []Command{
			// With the full path, systemd finds the unit even if its own XDG_CONFIG_HOME is another.
			systemctl("enable", "--force", s.File), systemctl("daemon-reload"),
			// Without lingering, the user's systemd starts at the first login and ends all of its processes at the last logout.
			{Args: []string{"loginctl", "--no-ask-password", "enable-linger"}, optional: true},
		},
		unregister: []Command{systemctl("stop", name), systemctl("disable", name)},
		forget:     []Command{systemctl("daemon-reload")},
		restart:    []Command{systemctl("restart", name)},
		stop:       []Command{systemctl("stop", name)},
	}
}

func (systemd) startsAt(ctx context.Context, s *Service) StartsAt {
	if said, _ := s.output(ctx, systemctl("is-enabled", filepath.Base(s.File)).Args...); said != "enabled" {
		return Never
	}
	if said, _ := s.output(ctx, "loginctl", "show-user", "--property=Linger", strconv.Itoa(os.Getuid())); said == "Linger=yes" {
		return AtBoot
	}
	return AtLogin
}

func (systemd) passEnvAdvice() string {
	return "Set it in a file of ~/.config/environment.d and run `systemctl --user daemon-reload`"
}
