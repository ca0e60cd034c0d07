package codex

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
)

// Codex keeps its databases, including the stored queue, in the folder named by the setting sqlite_home, else in
// the folder named by this environment variable, else in its config folder.
const sqliteVariable = "CODEX_SQLITE_HOME"

const settingsFile = "config.toml"

// databaseName matches the databases that a running Codex has open.
var databaseName = regexp.MustCompile(`^(queue|state|logs)_\d+\.sqlite$`)

// queueSetting is the sqlite_home of a config folder, as it was last read.
type queueSetting struct {
	file  tail.Freshness
	dir   string
	fault string
}

func (s *queueSetting) refresh(home, userHome string) {
	path := filepath.Join(home, settingsFile)
	if !s.file.Stale(path) {
		return
	}
	s.dir, s.fault = "", ""
	var settings struct {
		Dir string `toml:"sqlite_home"`
	}
	data, err := os.ReadFile(path)
	if bytes.Contains(data, []byte("sqlite_home")) {
		err = toml.Unmarshal(data, &settings)
	}
	switch rest, inUserHome := strings.CutPrefix(settings.Dir, "~"); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		s.fault = fmt.Sprintf("Codex's stored queue cannot be found (%s: %v)", path, err)
		s.file.Distrust()
	case settings.Dir == "":
	case inUserHome && (rest == "" || os.IsPathSeparator(rest[0])):
		s.dir = filepath.Join(userHome, rest)
	case filepath.IsAbs(settings.Dir):
		s.dir = filepath.Clean(settings.Dir)
	default:
		s.dir = filepath.Join(home, settings.Dir)
	}
}

// usualQueueDir returns the folder in which a Codex started by ccbus would keep its queue. The caller must hold h.mu.
func (h *home) usualQueueDir() string { return cmp.Or(h.setting.dir, h.sqliteHome, h.dir) }

// queueSettings reads the sqlite_home setting again if it has changed, and returns it with usualQueueDir.
func (h *home) queueSettings() (s queueSetting, usual string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.setting.refresh(h.dir, h.userHome)
	return h.setting, h.usualQueueDir()
}

// findQueue sets v.QueueDir to the folder of the thread's stored queue, or says why it cannot. The process may have
// overridden the settings, so its open files and its environment come first, and are remembered after it has ended.
func (v *visit) findQueue(f folder) (fault string) {
	settings, usual := f.home.queueSettings()
	held := f.lock.State == lockHeld
	if v.Home != f.home.dir || held && f.lock != v.Lock {
		v.QueueDirKnown = false
	}
	if i := slices.IndexFunc(f.open, func(o proc.OpenFile) bool { return databaseName.MatchString(filepath.Base(o.Path)) }); i >= 0 {
		open := f.open[i]
		for _, dir := range []string{usual, f.home.dir, filepath.Dir(open.Path)} {
			if open.Is(filepath.Join(dir, filepath.Base(open.Path))) {
				v.QueueDir, v.QueueDirKnown = dir, true
				return ""
			}
		}
		return fmt.Sprintf("Codex's stored queue is in a folder, %s, that only process %d sees", filepath.Dir(open.Path), open.PID)
	}
	if v.QueueDirKnown && (held || len(v.Queue) > 0 || v.Look.Stamp(v.QueueDir).Exists()) {
		return ""
	}
	v.QueueDir, v.QueueDirKnown = usual, false
	if f.openKnown && settings.dir == "" && f.lock.PID != os.Getpid() {
		dir, err := proc.PathVariable(f.lock.PID, sqliteVariable)
		if v.Look.NoteShortage(err); err == nil {
			v.QueueDir, v.QueueDirKnown = filepath.Clean(cmp.Or(dir, f.home.dir)), true
		}
	}
	return settings.fault
}

// readQueue returns the thread's rows in its stored queue, and the reported rows that it left behind in another folder's queue.
func (v *visit) readQueue(f folder) (rows []queueRow, fault string) {
	fault = v.findQueue(f)
	if v.Home = f.home.dir; fault != "" {
		return nil, fault
	}
	rows, found, fault := f.home.queuedIn(v.QueueDir, v.id)
	if fault == "" && !found && v.mayBeElsewhere(f) {
		fault = fmt.Sprintf("Codex's stored queue is not in %s; give its folder as sqlite_home in %s", v.QueueDir, filepath.Join(f.home.dir, settingsFile))
	}
	for _, p := range v.Queue {
		isIt := func(row queueRow) bool { return row.Row == p.Row }
		if fault != "" || p.Dir == "" || slices.ContainsFunc(rows, isIt) {
			continue
		}
		left, found, leftFault := f.home.queuedIn(p.Dir, v.id)
		if i := slices.IndexFunc(left, isIt); i >= 0 && p.Dir != v.QueueDir {
			rows = append(slices.Clip(rows), left[i])
		} else if fault = leftFault; fault == "" && !found && p.Dir == v.QueueDir {
			fault = "Codex's stored queue is no longer in " + p.Dir
		}
	}
	return rows, fault
}

// mayBeElsewhere reports whether a missing database may mean that ccbus looks in the wrong folder, rather than
// that the queue is empty. A current Codex creates the database when it starts.
func (v *visit) mayBeElsewhere(f folder) bool {
	if f.lock.State != lockHeld {
		return v.QueueDir != f.home.dir && !tail.StampOf(v.QueueDir).Exists()
	}
	old := v.Profile.Version != "" && !v.isSince(lockingSince)
	return !old && (!f.openKnown || len(f.open) > 0 || v.QueueDir != f.home.dir)
}
