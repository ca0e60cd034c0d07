package doctor

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

// checkConfig names what of the settings is not in effect in the daemon.
func (r *report) checkConfig(c bus.ConfigStatus) {
	if c.Problem != "" {
		*r = slices.DeleteFunc(*r, func(f finding) bool { return f.Code == "config_invalid" && f.Message == string(c.Problem) })
		r.add(severityError, "config_invalid", string(c.Problem), "Correct or remove what the message names. Until then the daemon keeps its last good settings.")
	}
	for _, key := range c.NeedsRestart {
		r.add(severityWarning, "restart_needed", "The new value of "+key+" takes effect only at the daemon's next start.", render.RestartAdvice)
	}
}

// checkPassEnv names each variable in the setting passEnv that a woken client would not get.
func (r *report) checkPassEnv(passed []bus.PassedVariable) {
	warn := func(name, problem, fix string) {
		r.add(severityWarning, "pass_env", "passEnv names "+name+", "+problem+", so no worker or woken client gets it.", fix)
	}
	for _, v := range passed {
		if v.IsWithheld {
			warn(v.Name, "which marks a command as part of another session", "Take it out of passEnv.")
		} else if !v.IsSet {
			warn(v.Name, "which is not set in the daemon", passEnvAdvice())
		}
	}
}

// checkValues names each setting that the user has given, and of which the daemon has another value.
func (r *report) checkValues(p paths.Paths, inDaemon map[string]string) {
	settings, _ := daemon.Schema().Settings(p, nil) // A mistake in them is a finding of its own.
	for _, s := range settings {
		switch value, known := inDaemon[s.Key]; {
		case !known || value == s.Value:
		case s.Origin == config.FromEnv:
			r.add(severityWarning, "setting_differs", fmt.Sprintf("The daemon has another value of %s than %s gives in this shell.", s.Key, s.Source),
				"A daemon that a session or the service starts does not get that variable. Save the value with `ccbus config set "+s.Key+" VALUE`.")
		case s.Origin == config.FromFile:
			r.add(severityWarning, "setting_differs", fmt.Sprintf("The daemon has another value of %s than config.yaml gives, because of a flag or variable that it was started with.", s.Key),
				"Take that out of whatever starts the daemon, and run `ccbus stop`.")
		}
	}
}

func (r *report) checkMetrics(metrics *bus.MetricsStatus) {
	switch {
	case metrics == nil:
	case metrics.Problem != "":
		r.add(severityError, "metrics_failing", "The metrics are not served: "+string(metrics.Problem)+".",
			"Free the port, or run `ccbus config set metrics PORT` with another one, or with off. All else works meanwhile.")
	default:
		r.add(severityOK, "metrics_served", "The metrics are at "+string(metrics.URL)+".", "")
	}
}
