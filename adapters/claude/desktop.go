package claude

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// desktopEntry is the desktop app's file about one of its sessions. The file also holds queued text, addresses and MCP
// settings, which ccbus must not keep, so only these fields are decoded.
type desktopEntry struct {
	ID         string             `json:"sessionId"`
	CLI        events.SessionID   `json:"cliSessionId"`
	Prior      []events.SessionID `json:"priorCliSessionIds"`
	PreClear   events.SessionID   `json:"preClearCliSessionId"`
	Unarchived events.SessionID   `json:"unarchivedCliSessionId"`

	Title        string      `json:"title"`
	Archived     bool        `json:"isArchived"`
	Model        string      `json:"model"`
	Effort       string      `json:"effort"`
	CreatedAt    events.Time `json:"createdAt"`
	Cwd          string      `json:"cwd"`
	OriginCwd    string      `json:"originCwd"`
	WorktreePath string      `json:"worktreePath"`
	WorktreeName string      `json:"worktreeName"`
	Branch       string      `json:"branch"`
	SourceBranch string      `json:"sourceBranch"`

	SSH   isSet `json:"sshConfig"`
	WSL   isSet `json:"wslConfig"`
	Cloud isSet `json:"movedToCloud"`
}

// isSet decodes only whether a value is present and not false.
type isSet bool

func (s *isSet) UnmarshalJSON(data []byte) error {
	*s = string(data) != "null" && string(data) != "false"
	return nil
}

// remote reports whether the session's process runs on another machine.
func (c *desktopEntry) remote() bool { return bool(c.SSH || c.WSL || c.Cloud) }

// sessions lists the Claude Code sessions that the entry has stood for, the current one first.
func (c *desktopEntry) sessions() []events.SessionID {
	ids := append([]events.SessionID{c.CLI, c.Unarchived, c.PreClear}, c.Prior...)
	return slices.DeleteFunc(ids, func(id events.SessionID) bool { return !events.SubjectSafe(id) })
}

// desktopEntries indexes the desktop app's entries by the ids of their sessions. It is safe for concurrent use.
type desktopEntries struct {
	patterns []string
	host     *driver.Driver

	scanning sync.Mutex
	// failed says that the last scan could not read a file or folder.
	failed atomic.Bool
	files  driver.Table[string, desktopFile]
	// bySession holds the entry that stands, or stood, for each session. An entry is replaced, never changed.
	bySession driver.Table[events.SessionID, *desktopEntry]
}

// desktopPrefix begins the app's id of a session, and so the name of the session's file.
const desktopPrefix = "local_"

type desktopFile struct {
	entry   *desktopEntry
	stamp   tail.Stamp
	problem error
}

// scan reads the files that have changed, and returns the sessions whose entries have.
func (c *desktopEntries) scan(look *tail.Look) []events.SessionID {
	c.scanning.Lock()
	defer c.scanning.Unlock()
	files := map[string]desktopFile{}
	var own tail.Look
	for _, pattern := range c.patterns {
		for _, path := range own.Glob(pattern) {
			// The app saves by writing a .tmp file and renaming it, but some installs never get to the rename.
			name, draft := strings.CutSuffix(path, ".tmp")
			if _, saved := files[name]; filepath.Ext(name) == ".json" && (!draft || !saved) {
				files[name] = readDesktopFile(path, c.files.Get(name))
				own.Note(files[name].problem)
				c.host.Watch(filepath.Dir(path))
			}
		}
	}
	look.Fail(own.Failures()...)
	if c.failed.Store(own.Err() != nil); own.Err() != nil {
		// A file that was not listed may still be there.
		for name, file := range c.files.All() {
			files[name] = cmp.Or(files[name], file)
		}
	}
	changed := c.files.Replace(files, func(a, b desktopFile) bool { return a == b })
	if len(changed) == 0 {
		return nil
	}
	for _, name := range changed {
		c.host.NoteProblem("the desktop app's file "+name+" was skipped", files[name].problem)
	}
	bySession := map[events.SessionID]*desktopEntry{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if k := files[name].entry; k != nil {
			for _, id := range k.sessions() {
				if bySession[id] == nil || k.CLI == id {
					bySession[id] = k
				}
			}
		}
	}
	return c.bySession.Replace(bySession, func(a, b *desktopEntry) bool { return reflect.DeepEqual(a, b) })
}

// readDesktopFile reads a file if it has changed. While the file cannot be read, its previous entry stands.
func readDesktopFile(path string, file desktopFile) desktopFile {
	now := tail.StampOf(path)
	if now == file.stamp && now.Settled() && now.Exists() && !tail.Failed(file.problem) {
		return file
	}
	var k desktopEntry
	if _, file.problem = readJSON(path, &k); file.problem == nil && (k.ID == "" || len(k.sessions()) == 0) {
		file.problem = errors.New("it names no Claude Code session")
	}
	if file.stamp = now; file.problem == nil {
		k.ID, k.CLI = events.Preview(k.ID), k.sessions()[0]
		file.entry = &k
	}
	return file
}
