package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func lockHolder(path string) (Lock, error) {
	var file unix.Stat_t
	if err := unix.Stat(path, &file); err != nil {
		return Lock{}, err
	}
	// The kernel gives the table a page at a time, and a line is missed if an
	// earlier one goes between two pages. So a long table is asked again.
	for range 3 {
		table, err := readLocks()
		if err != nil {
			return Lock{}, tableError(err)
		}
		for _, held := range locksOn(table, file.Ino) {
			if held.device == file.Dev {
				return held.Lock, nil
			}
			if device, err := mountDevice(path); err != nil {
				return Lock{}, tableError(err)
			} else if held.device == device {
				return held.Lock, nil
			}
		}
		if len(table) < os.Getpagesize()/2 {
			break
		}
	}
	var volume unix.Statfs_t
	if err := unix.Statfs(path, &volume); err != nil {
		return Lock{}, err
	}
	switch uint32(volume.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CEPH_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC:
		return Lock{}, errors.New("it is on a shared file system, where another machine's lock does not show")
	}
	return Lock{}, nil
}

// tableError keeps a missing table of the kernel's from passing for a missing lock file.
func tableError(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New(err.Error())
	}
	return err
}

// readLocks reads with room for a whole page, which os.ReadFile does not offer.
func readLocks() (string, error) {
	f, err := os.Open("/proc/locks")
	if err != nil {
		return "", err
	}
	defer f.Close()
	table := bytes.NewBuffer(make([]byte, 0, 4*os.Getpagesize()))
	_, err = table.ReadFrom(f)
	return table.String(), err
}

type deviceLock struct {
	Lock
	device uint64
}

// locksOn returns the locks in /proc/locks on files with that inode number.
func locksOn(table string, inode uint64) []deviceLock {
	var locks []deviceLock
	suffix := ":" + strconv.FormatUint(inode, 10)
	for line := range strings.Lines(table) {
		// "1: FLOCK ADVISORY WRITE 12 fd:01:345 0 EOF". A waiter has "->" after
		// its number, and a lease is not ADVISORY.
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[2] != "ADVISORY" || !strings.HasSuffix(fields[5], suffix) {
			continue
		}
		var major, minor uint32
		if _, err := fmt.Sscanf(fields[5], "%x:%x:", &major, &minor); err != nil {
			continue
		}
		pid, _ := strconv.Atoi(fields[4])
		locks = append(locks, deviceLock{Lock{Held: true, PID: max(pid, 0), Shared: fields[3] == "READ"}, unix.Mkdev(major, minor)})
	}
	return locks
}

// mountDevice returns the device of the mount that path is on, or 0. /proc/locks names
// that device, whereas on btrfs and overlayfs stat gives another.
func mountDevice(path string) (uint64, error) {
	var file unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &file); err != nil {
		return 0, nil //nolint:nilerr // An old kernel has no statx, and stat has just found the file.
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		var id, parent uint64
		var major, minor uint32
		if _, err := fmt.Sscanf(line, "%d %d %d:%d", &id, &parent, &major, &minor); err == nil && id == file.Mnt_id {
			return unix.Mkdev(major, minor), nil
		}
	}
	return 0, err
}
