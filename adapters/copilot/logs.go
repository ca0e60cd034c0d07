package copilot

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// registerSlack is how far apart a log's line and the entry of one opening can be.
const registerSlack = 10 * time.Second

// openerInLogs finds the process that opened a session at a given time. A resumed
// session has no lock until its first prompt, so only the name of a log gives its pid.
func (h *home) openerInLogs(id events.SessionID, openedAt events.Time) witness {
	folder := filepath.Join(h.dir, logsFolder)
	files, _ := os.ReadDir(folder) // With no logs the opener is not known.
	var found witness
	for _, file := range files {
		var began events.Time
		var pid int
		if _, err := fmt.Sscanf(file.Name(), "process-%d-%d.log", &began, &pid); err != nil || began > openedAt {
			continue
		}
		path := filepath.Join(folder, file.Name())
		written := tail.StampOf(path).Time()
		if written.Before(openedAt.Add(-registerSlack).Std()) || !registers(path, id, openedAt) {
			continue
		}
		// Two may have opened it at about the same time, and an end is the weakest claim.
		w := runningSince(pid, began.Std(), written)
		if w.State == proc.Alive || found.id.PID == 0 || found.State == proc.Ended {
			found = w
		}
	}
	return found
}

func registers(path string, id events.SessionID, at events.Time) bool {
	log, err := tail.Open(path, tail.Position{})
	if err != nil {
		return false
	}
	defer log.Close()
	phrase := []byte("] Registering foreground session: " + id)
	for line, ok := log.Next(); ok; line, ok = log.Next() {
		if !bytes.HasSuffix(line.Bytes, phrase) {
			continue
		}
		stamp, _, _ := bytes.Cut(line.Bytes, []byte(" "))
		if t, err := time.Parse(time.RFC3339, string(stamp)); err == nil && t.Sub(at.Std()).Abs() <= registerSlack {
			return true
		}
	}
	return false
}
