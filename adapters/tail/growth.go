package tail

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ccbus/ccbus/events"
)

// Measure adds up the files at or below some paths. What cannot be looked at counts for nothing.
func Measure(paths ...string) (total events.Growth) {
	for _, root := range paths {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				total.Bytes, total.At = total.Bytes+info.Size(), max(total.At, events.At(info.ModTime()))
			}
			return nil
		})
	}
	return total
}
