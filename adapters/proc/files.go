package proc

import (
	"io/fs"
	"os"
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

// FilesWrittenBy returns the files that a process has open for writing, and whose
// base name is wanted. It fails on systems other than Linux, which do not list open files.
func FilesWrittenBy(pid int, wanted func(name string) bool) ([]OpenFile, error) {
	return filesWrittenBy(pid, wanted)
}

// FilesWritten is FilesWrittenBy for every other process that can be looked at.
func FilesWritten(wanted func(name string) bool) (files []OpenFile) {
	for _, pid := range otherProcesses() {
		some, _ := filesWrittenBy(pid, wanted) // The process has ended, or is another user's.
		files = append(files, some...)
	}
	return files
}

// PathVariable returns the path that a variable held when a process started, made
// absolute, or "" if it was not set. It fails on systems other than Linux.
func PathVariable(pid int, name string) (string, error) { return pathVariable(pid, name) }
