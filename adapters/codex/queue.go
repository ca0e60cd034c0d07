package codex

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	_ "modernc.org/sqlite" // The driver for Codex's stored queue.

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// commitTime is how long a commit may take to become visible after SQLite has written its write-ahead log.
const commitTime = 2 * time.Second

// queueVersion returns N for queue_N.sqlite and its companion files, such as queue_N.sqlite-wal.
func queueVersion(name string) (int, bool) {
	name, isQueue := strings.CutPrefix(name, "queue_")
	digits, _, isDatabase := strings.Cut(name, ".sqlite")
	n, err := strconv.Atoi(digits)
	return n, isQueue && isDatabase && err == nil
}

// storedQueue is the queue database of one folder, as it was last read.
type storedQueue struct {
	path string
	// folder, file and log are the stamps at the time when rows was read. If trusted, any later change shows in them.
	folder, file, log tail.Stamp
	trusted           bool
	rows              map[events.SessionID][]queueRow
	fault             string
}

// written reports whether the database's stamps have changed since it was read.
func (q *storedQueue) written() bool {
	return tail.StampOf(q.path) != q.file || tail.StampOf(q.path+"-wal") != q.log
}

// refresh reads the newest database in dir again if it may have changed, and calls changed for each thread whose rows differ.
func (q *storedQueue) refresh(dir string, changed func(events.SessionID)) {
	var look tail.Look
	folder := look.Stamp(dir)
	if q.trusted && folder == q.folder && !q.written() && look.Err() == nil {
		return
	}
	path, err := newestQueue(dir)
	q.path, q.folder, q.file, q.log = path, folder, look.Stamp(path), look.Stamp(path+"-wal")
	q.trusted = folder.Settled() && q.file.Settled() && q.log.Older(commitTime)
	rows := map[events.SessionID][]queueRow{}
	if err = cmp.Or(err, look.Err()); err == nil && path != "" {
		err = scanQueue(dir, path, rows)
	}
	if err != nil {
		q.fault, q.trusted = fmt.Sprintf("Codex's stored queue cannot be read (%s: %v)", cmp.Or(path, dir), err), false
		return
	}
	for _, thread := range driver.Differing(q.rows, rows, slices.Equal) {
		changed(thread)
	}
	q.rows, q.fault = rows, ""
}

func newestQueue(dir string) (path string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	newest := -1
	for _, entry := range entries {
		if n, ok := queueVersion(entry.Name()); ok && n > newest && strings.HasSuffix(entry.Name(), ".sqlite") {
			newest, path = n, filepath.Join(dir, entry.Name())
		}
	}
	return path, err
}

// scanQueue adds the rows of a database in dir to found, in queue order. It opens the database read-only, and closes it at once.
func scanQueue(dir, path string, found map[events.SessionID][]queueRow) error {
	options := "mode=ro&_pragma=busy_timeout(2000)"
	if !tail.StampOf(path + "-wal").Exists() {
		options += "&immutable=1" // No process has the database open, and a plain read would leave a -wal file behind.
	}
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.Query(`SELECT id, thread_id, payload_json, created_at_ms FROM queued_items ORDER BY thread_id, queue_order`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			row     string
			thread  events.SessionID
			payload sql.RawBytes
			at      events.Time
			stored  struct{ UserInput item }
		)
		if err := rows.Scan(&row, &thread, &payload, &at); err != nil {
			return err
		}
		if err := json.Unmarshal(payload, &stored, lenient); err != nil {
			return fmt.Errorf("item %q: %w", events.Preview(row), err)
		}
		if len(stored.UserInput.Content) == 0 {
			return fmt.Errorf("item %q is of an unknown kind", events.Preview(row))
		}
		if stored.UserInput.ID = events.MessageID(row); !events.SubjectSafe(row) {
			stored.UserInput.ID = events.DeriveID(string(thread), row)
		}
		found[thread] = append(found[thread], queueRow{Row: row, Key: keyOf(stored.UserInput), Message: describeMessage(stored.UserInput, at), Dir: dir})
	}
	return rows.Err()
}
