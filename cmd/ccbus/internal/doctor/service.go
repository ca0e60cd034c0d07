package doctor

import (
	"context"
	"fmt"

	"github.com/ccbus/ccbus/cmd/ccbus/internal/userservice"
	"github.com/ccbus/ccbus/config/paths"
)

// checkService says whether the service keeps the daemon running. It needs no daemon.
func (r *report) checkService(ctx context.Context, p paths.Paths) {
	s, err := userservice.Find(p)
	if err != nil {
		return // Without a home folder there is no service.
	}
	switch status := s.Status(ctx); {
	case status.State == userservice.NotInstalled:
		r.add(severityOK, "service_absent", "No service is installed, so after a reboot or a crash the next command or session starts the daemon.", "")
	case status.Problem != "":
		r.add(severityWarning, "service_problem", string(status.Problem), string(status.Fix))
	default:
		r.add(severityOK, "service_running", fmt.Sprintf("The service %s runs the daemon, and %s starts it at %s.", status.Name, status.Manager, status.StartsAt), status.LingerAdvice())
	}
}

// passEnvAdvice says how the daemon gets a variable that it lacks.
func passEnvAdvice() string {
	if p, err := paths.Default(); err == nil {
		if s, _ := userservice.Installed(p); s != nil {
			return s.PassEnvAdvice()
		}
	}
	return "Run `ccbus stop`, and then `ccbus serve --detach` in a shell that has the variable."
}
