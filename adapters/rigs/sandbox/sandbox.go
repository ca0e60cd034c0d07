// Package sandbox makes a throw-away home, so that tests and the demo can run
// ccbus and its clients without seeing the user's own agents or credentials.
//
// It is not a stable API.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/family"
)

// Sandbox is a set of private directories under one short path.
type Sandbox struct {
	Home       string // HOME; it contains the others
	RuntimeDir string // XDG_RUNTIME_DIR
	BusHome    string // CCBUS_HOME
	TempDir    string // TMPDIR
}

// New creates a sandbox. The caller must Close it.
func New() (*Sandbox, error) {
	home, err := os.MkdirTemp(parent(), "ccbus")
	if err != nil {
		return nil, fmt.Errorf("create sandbox: %w", err)
	}
	s := &Sandbox{
		Home:       home,
		RuntimeDir: filepath.Join(home, "run"),
		BusHome:    filepath.Join(home, "ccbus"),
		TempDir:    filepath.Join(home, "tmp"),
	}
	for _, dir := range []string{s.RuntimeDir, s.BusHome, s.TempDir} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return nil, errors.Join(fmt.Errorf("create sandbox: %w", err), s.Close())
		}
	}
	return s, nil
}

// parent returns the folder that holds the sandboxes: CCBUS_TEST_TMP, if that is set. It ignores
// TMPDIR on Unix, where a socket's path is limited to about 100 bytes. On macOS it avoids the
// /tmp link, since clients record resolved paths.
func parent() string {
	if dir := os.Getenv("CCBUS_TEST_TMP"); dir != "" {
		return dir
	}
	switch runtime.GOOS {
	case "windows":
		return os.TempDir()
	case "darwin":
		return "/private/tmp"
	default:
		return "/tmp"
	}
}

// Path joins elem to the sandbox's home.
func (s *Sandbox) Path(elem ...string) string {
	return filepath.Join(append([]string{s.Home}, elem...)...)
}

// Env returns a whole environment for a process in the sandbox, as KEY=VALUE.
// It inherits only PATH, and on Windows SystemRoot, which sockets need.
func (s *Sandbox) Env() []string {
	env := []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + s.Home,
		"XDG_RUNTIME_DIR=" + s.RuntimeDir,
		"CCBUS_HOME=" + s.BusHome,
		"TMPDIR=" + s.TempDir,
		// A program built with -race reports to a file here and not by its exit code, and does not pause for a second when it exits.
		`GORACE=log_path="` + s.Path(raceLog) + `" exitcode=0 atexit_sleep_ms=0`,
	}
	if runtime.GOOS == "windows" {
		env = append(env,
			"SystemRoot="+os.Getenv("SystemRoot"),
			"USERPROFILE="+s.Home,
			"APPDATA="+s.Path("AppData", "Roaming"),
			"LOCALAPPDATA="+s.Path("AppData", "Local"),
			"TMP="+s.TempDir,
		)
	}
	return env
}

// raceLog names the race detector's reports. The detector adds a dot and the process id.
const raceLog = "data-race"

// optionsSwap matches a race inside nats-server, which reads the pointer to its options without the lock while a hub
// reloads them. It is harmless, since the old and the new options differ only in their users. Version 2.15.4 mends
// that for a new stream, but needs Go 1.27.
var optionsSwap = regexp.MustCompile(`[Ww]rite at .*:\n +github\.com/nats-io/nats-server/v2/server\.\(\*Server\)\.setOpts\(\)\n`)

// Races returns the data races that processes in the sandbox have reported, other than optionsSwap, or nil.
func (s *Sandbox) Races() (races error) {
	reports, _ := filepath.Glob(s.Path(raceLog + ".*")) // The pattern is well formed.
	for _, path := range reports {
		text, err := os.ReadFile(path)
		races = errors.Join(races, err)
		for report := range strings.SplitSeq(string(text), "==================\n") {
			if report != "" && !optionsSwap.MatchString(report) {
				races = errors.Join(races, fmt.Errorf("%s:\n%s", path, report))
			}
		}
	}
	return races
}

// endRuns kills the workers and commands of tasks, which outlive their daemon. Their tmux server then exits.
func (s *Sandbox) endRuns() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, state := range []string{s.Path("*"), s.Path(".local", "state", "ccbus")} {
		claims, _ := filepath.Glob(filepath.Join(state, "runs", "*.claim")) // The pattern is well formed.
		for _, claim := range claims {
			claim, _ = filepath.EvalSymlinks(claim) // One that has gone since has no run.
			run := strings.TrimSuffix(claim, ".claim")
			if _, missing := os.Stat(filepath.Join(run, "verdict")); missing != nil {
				err = errors.Join(err, family.Family(run).End(ctx, 0))
			}
		}
	}
	return err
}

// Close ends the runs of tasks and removes the sandbox, and its error includes Races. Stop the other processes that use the sandbox first.
func (s *Sandbox) Close() error {
	return errors.Join(s.endRuns(), s.Races(), os.RemoveAll(s.Home))
}
