package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// OpenFile is a file that a process has open.
type OpenFile struct {
	PID int
	// Path is the path as that process sees it. In a container it may name another file than here.
	Path string
	// Deleted: the file has no name any more.
	Deleted bool

	info fs.FileInfo
}

// Is reports whether path names the same file.
func (f OpenFile) Is(path string) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(f.info, info)
}

func procPath(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

// FilesWrittenBy returns the files that a process has open for writing, and whose
// base name is wanted. It fails on systems other than Linux, which have no /proc.
func FilesWrittenBy(pid int, wanted func(name string) bool) (files []OpenFile, err error) {
	dir := procPath(pid, "fd")
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		link := filepath.Join(dir, entry.Name())
		target, _ := os.Readlink(link) // A descriptor may be closed at any time.
		f := OpenFile{PID: pid}
		if f.Path, f.Deleted = strings.CutSuffix(target, " (deleted)"); !filepath.IsAbs(f.Path) || !wanted(filepath.Base(f.Path)) {
			continue
		}
		// The link's own permissions give the descriptor's mode.
		if mode, err := os.Lstat(link); err != nil || mode.Mode()&0o200 == 0 {
			continue
		}
		if f.info, _ = os.Stat(link); f.info != nil {
			files = append(files, f)
		}
	}
	return files, err
}

// FilesWritten is FilesWrittenBy for every other process that can be looked at. The
// error joins the causes for those that cannot, as when they have ended or are another user's.
func FilesWritten(wanted func(name string) bool) (files []OpenFile, err error) {
	entries, err := os.ReadDir("/proc")
	causes := []error{err}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
			some, err := FilesWrittenBy(pid, wanted)
			files, causes = append(files, some...), append(causes, err)
		}
	}
	return files, errors.Join(causes...)
}

// PathVariable returns the path that a variable held when a process started, made
// absolute, or "" if it was not set. It fails on systems other than Linux.
func PathVariable(pid int, name string) (string, error) {
	environ, err := os.ReadFile(procPath(pid, "environ"))
	for pair := range strings.SplitSeq(string(environ), "\x00") {
		if path, ok := strings.CutPrefix(pair, name+"="); ok && path != "" {
			if filepath.IsAbs(path) {
				return path, nil
			}
			cwd, err := os.Readlink(procPath(pid, "cwd"))
			return filepath.Join(cwd, path), err
		}
	}
	return "", err
}

// Lock is the state of a file's lock.
type Lock struct {
	Held bool
	// PID is the process that took the lock, or 0 where the system does not
	// say, as macOS and Windows do not.
	PID int
	// Shared: the lock is known to be a shared one, which others may hold too.
	Shared bool
}

// LockHolder says whether the file at path is locked. It never takes the lock,
// which could make its rightful owner fail. A file that does not exist is not
// locked. An error means that the state is unknown.
func LockHolder(path string) (Lock, error) {
	lock, err := lockHolder(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Lock{}, fmt.Errorf("cannot tell whether %s is locked: %w", path, err)
	}
	return lock, nil
}

// LocksMayBeHidden reports whether [LockHolder] can miss a lock. It can inside a Linux
// pid namespace, where the kernel leaves out the locks of processes outside it.
var LocksMayBeHidden = sync.OnceValue(func() bool {
	const initial = "pid:[4026531836]" // The kernel's PROC_PID_INIT_INO.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return runtime.GOOS == "linux" && namespace != initial
})
