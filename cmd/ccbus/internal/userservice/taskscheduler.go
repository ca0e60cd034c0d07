package userservice

import (
	"context"
	"fmt"
	"os/user"
	"path/filepath"
	"strings"
)

// taskScheduler is Windows's. A service proper would need an administrator, and the user's password.
type taskScheduler struct{}

func (taskScheduler) title() string { return "Task Scheduler" }

func (taskScheduler) file(s *Service, _ string) string {
	return filepath.Join(s.paths.State, "service.xml")
}

// task runs ccbus in a console with no window. A task has no variables of its own and is not started
// again after a crash, so --supervise sees to both.
const task = `<!-- %s -->
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>%[2]s</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Author"><UserId>%[2]s</UserId><LogonType>InteractiveToken</LogonType><RunLevel>LeastPrivilege</RunLevel></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec>
      <Command>%%SystemRoot%%\System32\conhost.exe</Command>
      <Arguments>--headless "%s" service run --supervise "%s"</Arguments>
    </Exec>
  </Actions>
</Task>
`

func (taskScheduler) text(s *Service) (string, error) {
	u, err := user.Current()
	if err != nil {
		return "", err
	}
	if strings.Count(s.Program+s.paths.State, "%") > 1 {
		return "", fmt.Errorf("a task would take the text between two %% signs in %s and %s for a variable", s.Program, s.paths.State)
	}
	return fmt.Sprintf(task, signature, xmlText(u.Username), xmlText(s.Program), xmlText(s.paths.Service())), nil
}

func schtasks(verb string, s *Service, more ...string) Command {
	return Command{Args: append([]string{"schtasks", verb, "/TN", s.Name}, more...)}
}

func (taskScheduler) commands(s *Service) commands {
	end := schtasks("/End", s)
	return commands{
		probe:      Command{Args: []string{"schtasks", "/Query"}},
		register:   []Command{schtasks("/Create", s, "/XML", s.File, "/F")},
		unregister: []Command{schtasks("/Delete", s, "/F")},
		restart:    []Command{{Args: end.Args, optional: true}, schtasks("/Run", s)},
		stop:       []Command{end},
	}
}

func (taskScheduler) startsAt(ctx context.Context, s *Service) StartsAt {
	if _, err := s.output(ctx, schtasks("/Query", s).Args...); err != nil {
		return Never
	}
	return AtLogin
}

func (taskScheduler) passEnvAdvice() string { return "Run `setx NAME VALUE`" }
