package launch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/config/paths"
)

// sessionMark is set for a `ccbus serve` whose environment is a session's.
const sessionMark = "CCBUS_STARTED_BY_SESSION"

// FolderVariables returns the variables that have moved ccbus's folders. A client
// may start its servers without them, and those would then find another daemon.
func FolderVariables(p paths.Paths) map[string]string {
	if spellings, _ := paths.Spellings(paths.HomeVariable); len(spellings) > 0 {
		return map[string]string{setup.HomeVariable: p.State}
	}
	env := map[string]string{}
	for _, name := range []string{setup.StateVariable, setup.ConfigVariable} {
		if value := os.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env
}

// FromSession returns this process's environment, marked for [ShedSession].
func FromSession() []string { return append(os.Environ(), sessionMark+"=1") }

// ShedSession drops all variables but those that a woken client may get, those that config.yaml names and one that
// lengthens the retention, if this process's environment is from [FromSession]. The rest are one project's keys and settings.
func ShedSession(p paths.Paths) (err error) {
	if os.Getenv(sessionMark) == "" {
		return nil
	}
	names := daemon.Schema().VariablesOfFile(p)
	env := kept(p, slices.Concat(names.Passed, names.InValues, strings.Fields(daemon.Schema().LongerRetention(p))))
	os.Clearenv()
	delete(env, sessionMark)
	for name, value := range env {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// ForService returns the variables that a service keeps of this shell's. It leaves out those that
// hold for one login only, and those of passEnv, whose values are written to no file.
func ForService(p paths.Paths) map[string]string {
	env := kept(p, daemon.Schema().VariablesOfFile(p).InValues)
	maps.DeleteFunc(env, func(name, _ string) bool {
		if strings.HasPrefix(name, "XDG_") {
			return !strings.HasSuffix(name, "_HOME") && !strings.HasSuffix(name, "_DIRS")
		}
		return slices.Contains([]string{"TERM", "COLORTERM", "TMPDIR", "SSH_AUTH_SOCK", "SSH_AGENT_PID"}, name)
	})
	return env
}

// Needs names the variables that a session's daemon would keep of this shell's, and those of passEnv.
// It leaves out those that every client gives an MCP server, or that setup writes with their values.
func Needs(p paths.Paths) []string {
	given := append(strings.Fields("PATH HOME USER LOGNAME SHELL TERM COLORTERM TMPDIR LANG"), setup.FolderVariables...)
	inFile := daemon.Schema().VariablesOfFile(p)
	names := slices.DeleteFunc(slices.AppendSeq(inFile.Passed, maps.Keys(kept(p, inFile.InValues))), func(name string) bool {
		return slices.Contains(given, name) || adapters.MarksSession(name, catalog.SessionVariables())
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// kept returns the variables that every client gets, those that name a client's folder, and more by name.
func kept(p paths.Paths, more []string) map[string]string {
	env := map[string]string{}
	for _, pair := range adapters.Environment(nil).ForClient(append(catalog.Variables(), more...), catalog.SessionVariables()) {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	maps.Copy(env, FolderVariables(p))
	return env
}

// UnkeptSettings returns a note for each setting that this shell gives by a variable,
// and that a daemon, the subject of the note, would not get.
func UnkeptSettings(subject string) (notes []string) {
	for _, name := range daemon.Schema().VariablesSet() {
		if isRecorded := strings.HasSuffix(name, "_DIRS") && !strings.HasSuffix(name, "_DESKTOP_DIRS"); !isRecorded {
			notes = append(notes, fmt.Sprintf("%s does not get %s. To keep that setting, save it with `ccbus config set`.", subject, name))
		}
	}
	return notes
}
