package tail

import (
	"io/fs"
	"os"
	"time"
)

// Stamp tells cheaply whether a file or folder has changed. It is comparable, and
// zero for a path that does not exist. Its msgpack keys are stored format.
type Stamp struct {
	Size int64 `msgpack:"s,omitempty"`
	// Modified is in Unix nanoseconds.
	Modified int64 `msgpack:"m,omitempty"`
}

// StampOf returns the present stamp of path, to see whether it has changed. The stamp is also
// zero if the path cannot be looked at, so a conclusion from a missing file needs [Look.Stamp].
func StampOf(path string) Stamp {
	info, _ := os.Stat(path)
	return stampOf(info)
}

// SameFile reports whether two paths lead to one file or folder. A path that cannot be looked at is the same as no other.
func SameFile(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}

func stampOf(info fs.FileInfo) Stamp {
	if info == nil {
		return Stamp{}
	}
	return Stamp{info.Size(), info.ModTime().UnixNano()}
}

// Exists reports whether the file was there.
func (s Stamp) Exists() bool { return s != Stamp{} }

// Time returns the time of the last change.
func (s Stamp) Time() time.Time { return time.Unix(0, s.Modified) }

// Older reports whether the last change was more than d ago, or is dated that far ahead.
func (s Stamp) Older(d time.Duration) bool { return time.Since(s.Time()).Abs() > d }

// Settled reports whether the next change is sure to give another stamp. Two changes
// within one tick of the file system's clock may give the same stamp.
func (s Stamp) Settled() bool {
	if s.Modified%int64(time.Second) == 0 {
		return s.Older(2 * time.Second)
	}
	return s.Older(50 * time.Millisecond)
}

// Freshness tells whether a file or folder must be read again. The zero value says that it must.
type Freshness struct {
	stamp   Stamp
	trusted bool
}

// Stale reports whether path may have changed since the last call. Call it before reading path.
func (f *Freshness) Stale(path string) bool {
	info, err := os.Stat(path)
	now, failed := stampOf(info), Failed(err)
	stale := !f.trusted || now != f.stamp || failed
	f.stamp, f.trusted = now, !failed && (!stale || now.Settled())
	return stale
}

// Distrust makes the next call of Stale return true, as after a failed read.
func (f *Freshness) Distrust() { f.trusted = false }
