//go:build unix

package setup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// mayWrite says why this user should not write to a file or a folder.
func mayWrite(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o200 == 0 {
		return fs.ErrPermission
	}
	return unix.Access(path, unix.W_OK)
}

// imitate gives a new file the owner, group, mode and extended attributes of the one at path. It fails
// if it cannot, or if that file has a hard link.
func imitate(draft *os.File, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	old := info.Sys().(*syscall.Stat_t)
	if old.Nlink > 1 {
		return errNoReplacement
	}
	if err := draft.Chown(int(old.Uid), int(old.Gid)); err != nil {
		return err
	}
	// On Linux an access list is such an attribute, and a new file may have inherited one from its folder.
	for _, name := range attributes(draft.Name()) {
		_ = unix.Removexattr(draft.Name(), name) // A security label cannot be removed, only set.
	}
	value := make([]byte, maxAttribute)
	for _, name := range attributes(path) {
		n, err := unix.Getxattr(path, name, value)
		if err == nil {
			err = unix.Setxattr(draft.Name(), name, value[:n], 0)
		}
		if err != nil {
			return err
		}
	}
	return draft.Chmod(info.Mode())
}

// maxAttribute is Linux's limit on the size of an extended attribute, and on that of the list of their names.
const maxAttribute = 64 << 10

func attributes(path string) []string {
	names := make([]byte, maxAttribute)
	n, _ := unix.Listxattr(path, names) // A file system may have none.
	return strings.FieldsFunc(string(names[:max(n, 0)]), func(r rune) bool { return r == 0 })
}

// giveToFoldersOwner hands what root has made in a user's folder to that user, whose client has to read it.
func giveToFoldersOwner(path string) error {
	info, err := os.Stat(filepath.Dir(path))
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	folder := info.Sys().(*syscall.Stat_t)
	if err := os.Lchown(path, int(folder.Uid), int(folder.Gid)); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil // The file system, or the container, has no such owner to give it to.
}
