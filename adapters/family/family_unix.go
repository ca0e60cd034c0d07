//go:build unix

package family

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"maps"
	"slices"

	system "github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/proc"
)

// mark is what a process carries. One that is unmarked belongs where its parent does.
type mark uint64

const (
	unmarked mark = 0
	// free is the mark of what has left its family. Each family's mark is above it.
	free mark = 1 << 61
)

func (f Family) mark() mark {
	sum := sha256.Sum256([]byte(f))
	return free | mark(binary.BigEndian.Uint64(sum[:]))%free | 1
}

// processes lists again whenever a process has ended before it could be looked at, since that one may have left a child.
func (f Family) processes() ([]proc.ID, error) {
	own, marks, found := f.mark(), census{}, map[int]proc.ID{}
	for gone, again := map[int]bool{}, true; again; {
		pids, err := system.Pids()
		if err != nil {
			return nil, err
		}
		again = false
		for _, each := range pids {
			pid := int(each)
			if _, known := found[pid]; known || gone[pid] {
				continue
			}
			carried, err := marks.of(pid)
			if err == nil && carried != own {
				continue
			}
			id, failure := identifyLive(pid)
			switch {
			case errors.Is(failure, proc.ErrNoProcess):
				gone[pid], again = true, true
			case errors.Is(err, proc.ErrNoProcess):
				again = true // Its parent has just ended.
			case err != nil || failure != nil:
				return nil, errors.Join(err, failure)
			default:
				found[pid] = id
			}
		}
	}
	return slices.Collect(maps.Values(found)), nil
}

func identifyLive(pid int) (proc.ID, error) {
	id, err := proc.Identify(pid)
	if err == nil && proc.Check(id).State == proc.Ended {
		err = proc.ErrNoProcess
	}
	return id, err
}

// census has the marks of the processes that have been looked at, their own or their nearest ancestors'.
type census map[int]mark

func (c census) of(pid int) (mark, error) {
	carried, known := c[pid]
	if known || pid <= 1 {
		return carried, nil
	}
	carried, parent, err := inspect(pid)
	if c[pid] = carried; err == nil && carried == unmarked {
		c[pid], err = c.of(parent)
	}
	if err != nil {
		delete(c, pid)
	}
	return c[pid], err
}
