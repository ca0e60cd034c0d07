package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

// mostReported bounds the report of a disk that keeps failing. The first findings stay, and the latest.
const mostReported = 20

// Report is the damage that has been found and not yet dismissed. It is a file beside the store with
// a line for each finding, so it outlasts the store, and is written before a repair hides the damage.
type Report struct {
	path string
	mu   sync.Mutex
	// known is the report as it was last read, in case the file is deleted with the state folder.
	known []string
}

// ReportIn returns the report of a state folder.
func ReportIn(p paths.Paths) *Report { return &Report{path: filepath.Join(p.State, "damage.txt")} }

// Findings returns the report, oldest first.
func (r *Report) Findings() ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.load()
	return slices.Clone(r.known), err
}

func (r *Report) load() error {
	data, err := os.ReadFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); !slices.Contains(r.known, line) {
			r.known = append(r.known, line)
		}
	}
	return err
}

// Add puts a finding on disk, with the time.
func (r *Report) Add(format string, args ...any) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	unread := r.load()
	finding := time.Now().Format(time.RFC3339) + ": " + strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "; ")
	r.known = append(r.known[:min(len(r.known), mostReported-1)], finding)
	if unread != nil {
		return unread
	}
	return r.save()
}

// Named lists messages for a finding.
func Named(ids []events.MessageID) string {
	const mostNamed = 20
	if len(ids) > mostNamed {
		return fmt.Sprintf("%s and %d more", ids[:mostNamed], len(ids)-mostNamed)
	}
	return fmt.Sprint(ids)
}

func (r *Report) save() error {
	return paths.WritePrivate(r.path, []byte(strings.Join(r.known, "\n")+"\n"))
}

// restore writes the findings that could not be written before, or whose file has been deleted since.
func (r *Report) restore() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.load(); err != nil || len(r.known) == 0 {
		return err
	}
	return r.save()
}

// Dismiss empties the report.
func (r *Report) Dismiss() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = nil
	return os.RemoveAll(r.path)
}
