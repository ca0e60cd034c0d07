package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// staleAfter is the age at which a lock is taken to be left from a crash.
const staleAfter = 10 * time.Second

// locks are the locks that one attempt holds. A file's lock is a folder beside it, with ".lock" after its
// name. Claude Code locks .claude.json in that way, so setup takes turns with it as with another setup.
type locks struct {
	held []string
	// made has the folders that had to be made for a lock, the outermost first.
	made []string
}

// take locks the files of some changes, under their own names and those that links lead to. It waits for none.
func (l *locks) take(changes []Change) error {
	for _, c := range changes {
		for _, path := range []string{c.Path, c.file.path} {
			if err := l.lock(path); err != nil {
				return fmt.Errorf("nothing was changed: %w", named(c.Path, err))
			}
		}
	}
	return nil
}

func (l *locks) lock(path string) error {
	dir := filepath.Dir(path)
	err := l.makeFolder(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	name := filepath.Join(dir, filepath.Base(path)+".lock")
	if err == nil && !slices.Contains(l.held, name) {
		if err = os.Mkdir(name, 0o700); err == nil {
			l.held = append(l.held, name)
		}
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		if info, err := os.Lstat(name); err == nil && info.IsDir() && time.Since(info.ModTime()).Abs() > staleAfter {
			_ = os.Remove(name) // The next attempt sees whether it went.
		}
		return fmt.Errorf("%w, and holds %s", errBusy, name)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: %w", errBusy, err) // Another setup has just removed the folder.
	}
	return err
}

// makeFolder makes a folder and those around it, each for the owner of the one that it is in.
func (l *locks) makeFolder(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := l.makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	l.made = append(l.made, dir)
	return giveToFoldersOwner(dir)
}

// release lifts the locks, and removes the folders that were made for nothing.
func (l *locks) release() {
	for _, dir := range slices.Backward(slices.Concat(l.made, l.held)) {
		_ = os.Remove(dir) // A folder that has got a file stays, and a lock that stays goes stale.
	}
}
