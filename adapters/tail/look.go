package tail

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Failed reports whether the system refused a read, so that nothing is known of what is
// there. A file that does not exist, or whose content makes no sense, is an answer instead.
func Failed(err error) bool {
	return (errors.As(err, new(*fs.PathError)) || errors.As(err, new(syscall.Errno))) && !errors.Is(err, fs.ErrNotExist)
}

// IsShortage reports whether a read failed for want of descriptors, memory or a working
// disk. Unlike a denial, that says nothing about the file or about who else can read it.
func IsShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EIO)
}

// Look is a series of reads that stand or fall together. A read that has [Failed] gives
// nothing, as a missing file does, but the Look keeps the failure. Whoever began the Look
// must check it before relying on any conclusion. The zero value is ready, and safe for concurrent use.
type Look struct {
	mu       sync.Mutex
	failures []error
}

// Fail keeps errors as failures, whatever they are. Nil is ignored.
func (l *Look) Fail(failures ...error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, err := range failures {
		if err != nil {
			l.failures = append(l.failures, err)
		}
	}
}

// Note keeps the error of a read if the read has [Failed].
func (l *Look) Note(err error) {
	if err != nil && Failed(err) {
		l.Fail(err)
	}
}

// NoteShortage is Note for a read whose denial the caller has a rule for.
func (l *Look) NoteShortage(errs ...error) {
	for _, err := range errs {
		if IsShortage(err) {
			l.Fail(err)
		}
	}
}

// Failures returns the failures so far, in order.
func (l *Look) Failures() []error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.failures)
}

// Err returns the first failure, or nil.
func (l *Look) Err() error { return cmp.Or(l.Failures()...) }

// ErrMissing is the failure of a folder that is required.
var ErrMissing = errors.New("cannot be found")

// Require fails the look unless a folder is there. A folder on a disk that is not mounted seems not to exist.
func (l *Look) Require(dir string) {
	if _, err := os.Stat(dir); Failed(err) {
		l.Fail(err)
	} else if err != nil {
		l.Fail(fmt.Errorf("%s %w", dir, ErrMissing))
	}
}

// Stamp returns the present stamp of path.
func (l *Look) Stamp(path string) Stamp {
	info, err := os.Stat(path)
	l.Note(err)
	return stampOf(info)
}

// List returns a folder's entries, sorted by name.
func (l *Look) List(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	l.Note(err)
	return entries
}

// Glob is [filepath.Glob] for a valid, absolute pattern whose last element has a wildcard. That function hides failures.
func (l *Look) Glob(pattern string) (paths []string) {
	if !strings.ContainsAny(pattern, "*?[") || filepath.Dir(pattern) == pattern {
		return []string{pattern}
	}
	for _, dir := range l.Glob(filepath.Dir(pattern)) {
		entries, err := os.ReadDir(dir)
		if !errors.Is(err, syscall.ENOTDIR) { // A wildcard matches files too.
			l.Note(err)
		}
		for _, entry := range entries {
			if matches, _ := filepath.Match(filepath.Base(pattern), entry.Name()); matches {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// Lines yields the lines of the file at path.
func (l *Look) Lines(path string) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		f, err := open(path)
		if err == nil {
			defer f.Close()
			f.All(yield)
			err = f.Err()
		}
		l.Note(err)
	}
}
