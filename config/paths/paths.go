// Package paths says where ccbus keeps its files. It is apart from package
// config so that a client can find the daemon without linking viper.
//
// It is not a stable API.
package paths

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

const folderName = "ccbus"

// Paths holds ccbus's two folders, which may be the same one.
type Paths struct {
	// State holds the store and the running daemon's files.
	State string
	// Config holds config.yaml.
	Config string
}

// Default returns the folders that the environment names: CCBUS_HOME when
// it is set, else the platform's usual ones. It creates nothing.
func Default() (Paths, error) {
	spellings, err := Spellings(HomeVariable)
	if err != nil {
		return Paths{}, err
	}
	if name := spellings[HomeVariable]; name != "" {
		return named(name)
	}
	p, err := usual(runtime.GOOS, os.Getenv)
	if err != nil {
		return Paths{}, fmt.Errorf("cannot tell where ccbus keeps its files: %w; set CCBUS_HOME to a folder's full path", err)
	}
	return p, nil
}

// named returns the Paths under the folder in a variable.
func named(variable string) (Paths, error) {
	home, err := Expand(os.Getenv(variable))
	if err != nil {
		return Paths{}, badVariable{variable, err.Error()}
	}
	if !filepath.IsAbs(home) {
		full, _ := filepath.Abs(home)
		return Paths{}, badVariable{variable, fmt.Sprintf("%q is relative, so each working folder would get a daemon of its own; give the full path, such as %s", home, full)}
	}
	return Under(filepath.Clean(home)), nil
}

// At returns the Paths under a folder that a program has named, or the default ones if home is empty.
func At(home string) (Paths, error) {
	if home == "" {
		return Default()
	}
	home, err := Abs(home)
	return Under(home), err
}

// Under returns the Paths that keep everything in home itself.
func Under(home string) Paths { return Paths{State: home, Config: home} }

func usual(goos string, getenv func(string) string) (Paths, error) {
	// folder follows the XDG rule that a relative path counts as none.
	folder := func(variable string, below ...string) string {
		base := getenv(variable)
		if !filepath.IsAbs(base) {
			return ""
		}
		return filepath.Join(base, filepath.Join(below...), folderName)
	}
	needs := "HOME"
	var p Paths
	switch goos {
	case "windows":
		// Not the roaming folder: a store and a key belong to one machine.
		needs = "LOCALAPPDATA"
		p = Under(folder(needs))
	case "darwin":
		p = Under(folder(needs, "Library", "Application Support"))
	default:
		p.State = cmp.Or(folder("XDG_STATE_HOME"), folder(needs, ".local", "state"))
		p.Config = cmp.Or(folder("XDG_CONFIG_HOME"), folder(needs, ".config"))
	}
	if p.State == "" || p.Config == "" {
		return Paths{}, fmt.Errorf("%s is not set to a full path", needs)
	}
	return p, nil
}

// Home is the value of CCBUS_HOME that gives these Paths, or "" if they are two folders.
func (p Paths) Home() string {
	if p.State != p.Config {
		return ""
	}
	return p.State
}

// ConfigFile is the user's settings. It need not exist.
func (p Paths) ConfigFile() string { return filepath.Join(p.Config, "config.yaml") }

// Recorded is the file with the clients' folders that setup and the service's installation have seen.
func (p Paths) Recorded() string { return filepath.Join(p.Config, "folders.json") }

// Service is the file that describes the installed service.
func (p Paths) Service() string { return filepath.Join(p.State, "service.json") }

// ServiceLock is the file that the service's process holds locked for as long as it runs.
func (p Paths) ServiceLock() string { return filepath.Join(p.State, "service.lock") }

// ServingLock is the file that the service's process holds locked while the daemon is its own.
func (p Paths) ServingLock() string { return filepath.Join(p.State, "serving.lock") }

// Store is the folder of the JetStream store.
func (p Paths) Store() string { return filepath.Join(p.State, "store") }

// Worktrees is the folder in which tasks' worktrees are made. The state folder's links are resolved, as git and the clients resolve them.
func (p Paths) Worktrees() string { return p.resolved("worktrees") }

// Clones is the folder in which repositories are cloned for tasks from other machines. Links are resolved as for [Paths.Worktrees].
func (p Paths) Clones() string { return p.resolved("clones") }

func (p Paths) resolved(name string) string {
	state, _ := filepath.EvalSymlinks(p.State) // It fails only while the folder is missing.
	return filepath.Join(cmp.Or(state, p.State), name)
}

// Lock is the file that the daemon holds locked for as long as it runs.
func (p Paths) Lock() string { return filepath.Join(p.State, "daemon.lock") }

// StartLock is the file that a command holds locked while it starts the daemon.
func (p Paths) StartLock() string { return filepath.Join(p.State, "start.lock") }

// Endpoint is the file in which the daemon says how to reach it.
func (p Paths) Endpoint() string { return filepath.Join(p.State, "daemon.json") }

// DetachedPID is the file with the pid of the last daemon that a command started.
func (p Paths) DetachedPID() string { return filepath.Join(p.State, "detached.pid") }

// Runs is the folder with a folder for each start of a task's worker or command.
func (p Paths) Runs() string { return filepath.Join(p.State, "runs") }

// UserKey is the file with the nkey seed that clients connect with.
func (p Paths) UserKey() string { return filepath.Join(p.State, "user.nk") }

// DaemonLog is the file that a detached daemon logs to.
func (p Paths) DaemonLog() string { return filepath.Join(p.State, "daemon.log") }

// Locked reports whether some process holds the lock on a file.
func Locked(path string) bool {
	lock := flock.New(path)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Ensure creates the folders that are missing, for the user alone. A folder that
// exists keeps its mode, since CCBUS_HOME may name a folder with other uses.
func (p Paths) Ensure() error {
	for _, dir := range []string{p.State, p.Config} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return fmt.Errorf("create ccbus's folder: %w", err)
		}
	}
	return nil
}

// WritePrivate replaces the file at path with one that holds data and that only
// the user can read. A reader, or the next start after a crash, finds the old
// content or the new, whole. The new content is on disk when it returns nil.
func WritePrivate(path string, data []byte) error {
	return StreamPrivate(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// StreamPrivate is WritePrivate for the content that write gives. If write fails, the file stays as it was.
func StreamPrivate(path string, write func(io.Writer) error) error {
	temp := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+"."+rand.Text())
	f, err := createPrivate(temp)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err = errors.Join(write(f), f.Sync(), f.Close()); err == nil {
		err = replace(temp, path)
	}
	if err != nil {
		_ = os.Remove(temp)
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
