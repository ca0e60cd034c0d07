package proc

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

func procPath(pid int, name string) string { return filepath.Join("/proc", strconv.Itoa(pid), name) }

func filesWrittenBy(pid int, wanted func(name string) bool) (files []OpenFile, err error) {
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

func otherProcesses() (pids []int) {
	entries, _ := os.ReadDir("/proc") // Without /proc, no process can be looked at.
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

func pathVariable(pid int, name string) (string, error) {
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

// LocksMayBeHidden reports whether [LockHolder] can miss a lock. It can inside a
// pid namespace, where the kernel leaves out the locks of processes outside it.
func LocksMayBeHidden() bool { return inNamespace() }

var inNamespace = sync.OnceValue(func() bool {
	const initial = "pid:[4026531836]" // The kernel's PROC_PID_INIT_INO.
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return namespace != initial
})
