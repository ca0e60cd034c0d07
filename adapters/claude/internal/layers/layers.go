// Package layers reads the layers of Claude Code's settings as one of its processes does, and says what they do to
// messages from outside and to the prompt hook.
//
// The client also takes policy from its server, from a macOS profile and from the Windows registry, and skips a file
// that fails its schema. This package sees none of that, so its answers may explain a receipt but must never settle
// one.
package layers

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/tail"
)

// The names of the client's files.
const (
	FileName  = "settings.json"
	localName = "settings.local.json"
)

// Process says where one process of the client finds its settings.
type Process struct {
	// ConfigDir is its account's folder, and ManagedDir the machine's policy folder.
	ConfigDir, ManagedDir string
	// Cwd is the session's folder.
	Cwd    string
	Launch Launch
}

// ManagedDir returns this system's policy folder.
func ManagedDir() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/ClaudeCode"
	case "windows":
		return `C:\Program Files\ClaudeCode`
	}
	return "/etc/claude-code"
}

// Stack is the settings of a process at one moment.
type Stack struct {
	Process
	managed, flag, local, project, user source

	// stamps holds each settings file and folder, present or not. proofs holds the files that [Stack.Guarded] has read.
	stamps, proofs stamps
	// programs says of each program that Guarded has tried whether it could be run. A stamp does not show a change of mode.
	programs map[string]bool
	// unsettled: one of those files was so new that it may change again without changing its stamp.
	unsettled bool
}

type stamps map[string]tail.Stamp

// Read reads the files of the sources that the process has switched on.
func Read(look *tail.Look, p Process) *Stack {
	s := &Stack{Process: p, flag: p.Launch.settings, stamps: stamps{}, proofs: stamps{}, programs: map[string]bool{}}
	s.managed = s.read(look, s.managedFiles(look)...)
	if p.Launch.loads("user") {
		s.user = s.read(look, s.UserFile())
	}
	if p.Cwd != "" && p.Launch.loads("project") {
		s.project = s.read(look, filepath.Join(p.Cwd, ".claude", FileName))
	}
	if p.Cwd != "" && p.Launch.loads("local") {
		s.local = s.read(look, slices.Compact([]string{filepath.Join(p.Cwd, ".claude", localName), filepath.Join(localRoot(look, p.Cwd), ".claude", localName)})...)
	}
	return s
}

// UserFile is where a setting for all of the account's sessions goes.
func (p Process) UserFile() string { return filepath.Join(p.ConfigDir, FileName) }

// managedFiles lists the policy file, and then the drop-ins that override it in the order of their names.
func (s *Stack) managedFiles(look *tail.Look) []string {
	paths := []string{filepath.Join(s.ManagedDir, "managed-settings.json")}
	dropIns := filepath.Join(s.ManagedDir, "managed-settings.d")
	s.note(s.stamps, dropIns)
	entries, err := os.ReadDir(dropIns) // Most machines have none.
	look.NoteShortage(err)
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".json" && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(dropIns, name))
		}
	}
	return paths
}

func (s *Stack) read(look *tail.Look, paths ...string) (files source) {
	for _, path := range paths {
		if s.note(s.stamps, path).Exists() {
			files = append(files, readFile(look, path))
		}
	}
	return files
}

func (s *Stack) note(in stamps, path string) tail.Stamp {
	stamp := tail.StampOf(path)
	in[path] = stamp
	s.unsettled = s.unsettled || !stamp.Settled()
	return stamp
}

// Stale reports whether reading again may give another answer. stampOf is [tail.StampOf], or a cache of it.
func (s *Stack) Stale(stampOf func(path string) tail.Stamp) bool {
	for _, each := range []stamps{s.stamps, s.proofs} {
		for path, was := range each {
			if stampOf(path) != was {
				return true
			}
		}
	}
	for program, could := range s.programs {
		if canRun(program) != could {
			return true
		}
	}
	return s.unsettled
}

// SameFiles reports whether two stacks were read from the same files in the same state.
func (s *Stack) SameFiles(other *Stack) bool { return maps.Equal(s.stamps, other.stamps) }

// ChangedAt returns when the files last changed. earlier is the stack that was read before, or nil. A file that has
// been deleted since then counts as changed just now.
func (s *Stack) ChangedAt(earlier *Stack) time.Time {
	var latest int64
	for path, stamp := range s.stamps {
		if earlier != nil && earlier.stamps[path].Exists() && !stamp.Exists() {
			return time.Now()
		}
		latest = max(latest, stamp.Modified)
	}
	return time.Unix(0, latest)
}

// StartMode returns the permission mode that the process began in, or "" for the client's
// default. A repository's settings cannot choose to bypass permissions.
func (s *Stack) StartMode() string {
	var permissions struct {
		DefaultMode string `json:"defaultMode"`
	}
	for _, f := range slices.Concat(s.user, s.flag, s.managed) {
		f.get("permissions", &permissions)
	}
	return cmp.Or(s.Launch.mode, permissions.DefaultMode)
}

// SkipsBypassWarning reports whether the user has accepted the warning that comes with bypassing permissions.
func (s *Stack) SkipsBypassWarning() bool {
	return slices.ContainsFunc([]source{s.user, s.local, s.flag, s.managed}, func(files source) bool {
		return files.isTrue("skipDangerousModePermissionPrompt")
	})
}
