package taskgit

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ccbus/ccbus/events"
)

// forward is a move of the base. It is on record while its git runs, so that a repeat can tell what a killed git has left
// from what is the user's. Whoever reads the record is inside [job.alone], so that git is gone.
type forward struct {
	onto, commit events.Commit
	// dir is where the base is checked out, if anywhere.
	dir string
	// Git has run between these times, in Unix milliseconds.
	from, until int64
}

// The record is renewed at each beat. Its leeway allows for a late beat, and for a disk with a coarse clock.
const (
	beat   = 200 * time.Millisecond
	leeway = 2 * time.Second
)

func (j *job) record() string { return j.Stage + "~forward" }

// onRecord returns the move that has begun and never ended, or zero.
func (j *job) onRecord() (f forward) {
	if _, err := fmt.Sscanf(read(j.record(), ""), "%s %s %q %d %d", &f.onto, &f.commit, &f.dir, &f.from, &f.until); err != nil {
		return forward{}
	}
	return f
}

// dates reports whether a file was last written while the move ran.
func (f forward) dates(info fs.FileInfo) bool {
	written := info.ModTime().UnixMilli()
	return f.from <= written && written <= f.until
}

// recorded calls move with f on record. If f has a time, it goes on from a move that was cut.
func (j *job) recorded(f forward, move func() error) error {
	file, err := os.OpenFile(j.record(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	// The length stays the same, so one small write replaces it all.
	write := func(until time.Time) error {
		_, err := file.WriteAt(fmt.Appendf(nil, "%s %s %q %20d %20d\n", f.onto, f.commit, f.dir, f.from, until.UnixMilli()), 0)
		return cmp.Or(err, file.Sync())
	}
	began, wasCut := time.Now(), f.from != 0
	f.from = cmp.Or(f.from, began.Add(-leeway).UnixMilli())
	if err := write(began.Add(leeway)); err != nil {
		return err
	}
	if folder, err := os.Open(filepath.Dir(j.record())); err == nil {
		_, _ = folder.Sync(), folder.Close() // Not every system can sync a folder.
	}
	ended := make(chan error, 1)
	go func() { ended <- move() }()
	for {
		select {
		case <-time.After(beat):
			_ = write(time.Now().Add(leeway)) // Without it, less counts as git's.
		case err := <-ended:
			switch {
			case j.leftRunning:
			case err != nil && exitCode(err) < 0: // A signal has ended git.
				_ = write(time.Now())
			case err != nil && wasCut: // Files are still missing, but the lock that git may have failed at is not its own.
				_ = write(time.Time{})
			default:
				_ = os.Remove(j.record())
			}
			return err
		}
	}
}
