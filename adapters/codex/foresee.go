package codex

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
)

// systemSettings is the folder of the settings that an administrator makes. They can outrank or stand in for any of the user's.
const systemSettings = "/etc/codex"

// workerSettings are the settings that decide whether a worker can work.
type workerSettings struct {
	Sandbox     sandboxMode `toml:"sandbox_mode"`
	Permissions string      `toml:"default_permissions"`
	Provider    string      `toml:"model_provider"`
	Credentials string      `toml:"cli_auth_credentials_store"`
	Projects    map[string]struct {
		Trust string `toml:"trust_level"`
	} `toml:"projects"`
}

// Foresee implements [adapters.Worker].
func (*Adapter) Foresee(job adapters.Job) (warnings []string) {
	if _, err := job.Program(); err != nil {
		return []string{err.Error()}
	}
	args, err := parseArgs(job)
	if err != nil {
		return []string{err.Error()}
	}
	s, err := settingsFor(job, args)
	if err != nil || tail.StampOf(systemSettings).Exists() {
		return nil // Nothing is sure.
	}
	if cmp.Or(s.Provider, "openai") == "openai" && cmp.Or(s.Credentials, "file") == "file" &&
		job.Env.Get("CODEX_ACCESS_TOKEN") == "" && !tail.StampOf(filepath.Join(job.Account, "auth.json")).Exists() {
		warnings = append(warnings, notSignedIn(job))
	}
	const fix = "add `--sandbox workspace-write` to the profile's args"
	switch {
	case args.thread.Sandbox == readOnly:
		warnings = append(warnings, "the profile's args make Codex's sandbox read-only, so a worker can change no file by itself; give workspace-write there")
	case args.thread.Sandbox != "":
	case s.Sandbox == readOnly && s.Permissions == "", s.Sandbox == "" && s.Permissions == ":read-only":
		warnings = append(warnings, "Codex's settings make its sandbox read-only, so a worker can change no file by itself; "+fix)
	case job.Repo != "" && s.Sandbox == "" && s.Permissions == "" && s.trustIn(job) == "":
		warnings = append(warnings, fmt.Sprintf("Codex does not trust %s, so a worker can change no file by itself; run `codex` there once and trust it, or %s", job.Repo, fix))
	}
	return warnings
}

// Distrust implements [adapters.Worker].
func (*Adapter) Distrust(job adapters.Job) string {
	args, _ := parseArgs(job) // Bad arguments stop the worker later, with their own error.
	if s, _ := settingsFor(job, args); s.trustIn(job) == "trusted" {
		return ""
	}
	return fmt.Sprintf("run `%s` in %s once, and trust it", job.Invocation(Declaration), job.Repo)
}

// settingsFor reads the user's settings, then those of a trusted repository, then those in the arguments.
func settingsFor(job adapters.Job, args workerArgs) (s workerSettings, err error) {
	read := func(dir string) error {
		data, err := os.ReadFile(filepath.Join(dir, settingsFile))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return cmp.Or(err, toml.Unmarshal(data, &s))
	}
	override := func() {
		for _, pair := range args.settings {
			if toml.Unmarshal([]byte(pair), &s) != nil { // Codex takes a value that is not TOML as a text.
				key, value, _ := strings.Cut(pair, "=")
				_ = toml.Unmarshal([]byte(key+"="+asTOML(strings.TrimSpace(value))), &s)
			}
		}
	}
	err = read(job.Account)
	if override(); err == nil && s.trustIn(job) == "trusted" {
		err = read(filepath.Join(job.Repo, ".codex"))
		override()
	}
	return s, err
}

// trustIn returns what the user has told Codex of the job's worktree or repository, or "". A folder above them does not count.
func (s workerSettings) trustIn(job adapters.Job) string {
	for dir, project := range s.Projects {
		if project.Trust != "" && slices.ContainsFunc([]string{job.Dir, job.Repo}, func(own string) bool { return dir == own || tail.SameFile(dir, own) }) {
			return project.Trust
		}
	}
	return ""
}
