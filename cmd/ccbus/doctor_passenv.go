package main

import (
	"slices"

	"github.com/ccbus/ccbus/bus"
)

const findingPassEnv findingCode = "pass_env"

// passEnvFindings names each variable in the setting passEnv that a woken client would not get.
func passEnvFindings(configured []string, passed []bus.PassedVariable) []finding {
	var findings []finding
	warn := func(name, problem string, fix bus.Text) {
		findings = append(findings, finding{findingPassEnv, severityWarning, "passEnv names " + name + ", " + problem + ", so a woken client does not get it.", fix})
	}
	const restart = "Run `ccbus stop`, and then `ccbus serve --detach` in a shell that has the variable."
	for _, v := range passed {
		if v.IsWithheld {
			warn(v.Name, "which marks a command as part of another session", "Take it out of passEnv.")
		} else if !v.IsSet {
			warn(v.Name, "which is not set in the daemon", restart)
		}
	}
	for _, name := range configured {
		if !slices.ContainsFunc(passed, func(v bus.PassedVariable) bool { return v.Name == name }) {
			warn(name, "but did not when the daemon started", restart)
		}
	}
	return findings
}
