package copilot

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// The client's files, below its home and below a session's folder.
const (
	sessionsFolder = "session-state"
	logsFolder     = "logs"
	openListFile   = "open-sessions-state.json"
	transcriptFile = "events.jsonl"
	workspaceFile  = "workspace.yaml"
)

// home is one of the client's config folders.
type home struct {
	dir string

	// mu guards the list of open sessions as it was last read.
	mu       sync.Mutex
	openFile tail.Freshness
	open     map[events.SessionID]openEntry
	openErr  error

	// Only Survey uses the rest. ids are the sessions whose folder has ever been listed here.
	ids      []events.SessionID
	listing  tail.Freshness
	surveyed bool
}

// openEntry is a terminal session's row in the list of open sessions. The row of a
// process that was killed stays.
type openEntry struct {
	OpenedAt events.Time
	// Working covers background work too, and has held since RefreshedAt.
	Working     bool
	RefreshedAt events.Time
}

func (e openEntry) exists() bool { return e.OpenedAt != 0 }

func (h *home) sessions() string { return filepath.Join(h.dir, sessionsFolder) }

func (h *home) folder(id events.SessionID) string {
	return filepath.Join(h.dir, sessionsFolder, string(id))
}

func (h *home) transcript(id events.SessionID) string {
	return filepath.Join(h.folder(id), transcriptFile)
}

// openSessions returns the list of open sessions, which the caller must not change.
func (h *home) openSessions(look *tail.Look) (map[events.SessionID]openEntry, error) {
	path := filepath.Join(h.dir, openListFile)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.openFile.Stale(path) {
		if h.open, h.openErr = readOpenList(path); h.openErr != nil {
			h.openErr = fmt.Errorf("%s cannot be read: %w", path, h.openErr)
		}
	}
	if look.Note(h.openErr); tail.Failed(h.openErr) {
		h.openFile.Distrust()
	}
	return h.open, h.openErr
}

func readOpenList(path string) (map[events.SessionID]openEntry, error) {
	data, err := tail.ReadSmall(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var rows map[events.SessionID]struct {
		Schema      int       `json:"schemaVersion"`
		OpenedAt    time.Time `json:"openedAt"`
		RefreshedAt time.Time `json:"refreshedAt"`
		Working     bool      `json:"working"`
	}
	if err == nil {
		err = json.Unmarshal(data, &rows, lenient)
	}
	if err != nil {
		return nil, err
	}
	open := make(map[events.SessionID]openEntry, len(rows))
	for id, row := range rows {
		if row.Schema != 1 || row.OpenedAt.IsZero() {
			return nil, fmt.Errorf("it has a row of an unknown shape, with schemaVersion %d", row.Schema)
		}
		open[id] = openEntry{events.At(row.OpenedAt), row.Working, events.At(row.RefreshedAt)}
	}
	return open, nil
}

// workspace is the description that a session's folder has from start-up.
type workspace struct {
	Cwd       string    `yaml:"cwd"`
	Branch    string    `yaml:"branch"`
	Client    string    `yaml:"client_name"`
	Name      string    `yaml:"name"`
	Summary   string    `yaml:"summary"`
	UserNamed bool      `yaml:"user_named"`
	CreatedAt time.Time `yaml:"created_at"`
}

func readWorkspace(folder string) (workspace, error) {
	var w workspace
	data, err := tail.ReadSmall(filepath.Join(folder, workspaceFile))
	if err == nil {
		err = yaml.Unmarshal(data, &w)
	}
	if err == nil && w == (workspace{}) {
		err = errors.New("it is empty")
	}
	return w, err
}
