// Package quota passes the quota from Claude Code's status line to the daemon. Each process of the
// client has a file in ccbus's state folder, so neither side waits for the other.
package quota

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const suffix = ".msgpack"

// keepFor is how long a file stays after its last change. That is the longest window.
const keepFor = 7 * 24 * time.Hour

// Note is what one process's status line has shown.
type Note struct {
	Process proc.ID `msgpack:"process"`
	// Seen has the figures, which the process got while it hosted Session. Its Dir is as the client spells it.
	Session events.SessionID `msgpack:"session"`
	Seen    events.QuotaSeen `msgpack:"seen"`
	// Showing is the session of the last refresh, and APITime is how long that session had waited for the model.
	Showing events.SessionID `msgpack:"showing"`
	APITime float64          `msgpack:"apiTime"`
}

// Folder returns the folder of the notes.
func Folder(stateDir string) string { return filepath.Join(stateDir, "quota") }

// Read reads a note. ok is false for any other file.
func Read(path string) (n Note, ok bool) {
	data, err := tail.ReadSmall(path)
	return n, err == nil && filepath.Ext(path) == suffix && events.Unmarshal(data, &n) == nil
}

// refresh is the part of the status line's input that matters here.
type refresh struct {
	Session    events.SessionID `json:"session_id"`
	Transcript string           `json:"transcript_path"`
	Cost       struct {
		APITime float64 `json:"total_api_duration_ms"`
	} `json:"cost"`
	Limits map[string]jsontext.Value `json:"rate_limits"`
}

// windows returns the windows that have a percentage, by name.
func (r refresh) windows() (list []events.QuotaWindow) {
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		var w struct {
			Used     *float64 `json:"used_percentage"`
			ResetsAt float64  `json:"resets_at"`
		}
		if json.Unmarshal(r.Limits[name], &w) == nil && w.Used != nil {
			list = append(list, events.NewQuotaWindow(name, *w.Used, w.ResetsAt))
		}
	}
	return list
}

// Take notes the input that the process with this pid has given its status line.
//
// The client repeats its last figures at every refresh, after /clear too, however old they are. So they count
// as new only if they have changed, or if the model has answered meanwhile. Those of a process's first refresh
// are dated at its start.
func Take(stateDir string, pid int, input []byte, now time.Time) error {
	var r refresh
	if err := json.Unmarshal(input, &r, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	process, err := proc.Identify(pid)
	if err != nil {
		return err
	}
	path := filepath.Join(Folder(stateDir), fmt.Sprintf("claude-%d%s", pid, suffix))
	n, known := Read(path)
	// The transcript is in projects/<folder>/ below the account's folder.
	seen := events.QuotaSeen{At: events.At(now), Dir: filepath.Dir(filepath.Dir(filepath.Dir(r.Transcript))), Windows: r.windows()}
	changed := slices.ContainsFunc(seen.Windows, func(w events.QuotaWindow) bool { return !slices.Contains(n.Seen.Windows, w) })
	answered := r.Session == n.Showing && r.Cost.APITime > n.APITime && len(seen.Windows) > 0
	switch {
	case !known || n.Process != process:
		started, err := proc.StartTime(pid)
		if err != nil {
			return err
		}
		removeOld(Folder(stateDir))
		seen.At = events.At(started)
		n = Note{Process: process, Session: r.Session, Seen: seen}
	case changed || answered:
		n.Session, n.Seen = r.Session, seen
	case r.Session == n.Showing:
		return nil
	}
	n.Showing, n.APITime = r.Session, r.Cost.APITime
	return write(path, n)
}

func write(path string, n Note) error {
	data, err := events.Marshal(&n)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", data, 0o600))
	}
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// removeOld leaves a failure for the next call.
func removeOld(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); tail.StampOf(path).Older(keepFor) {
			_ = os.Remove(path)
		}
	}
}
