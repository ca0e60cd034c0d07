package tail

import (
	"errors"
	"io"
	"os"
)

// IsEmptyFolder reports whether a path is known to be a folder with nothing in it. An empty .git makes no
// repository, and Codex's sandbox leaves one in each folder that it may write.
func IsEmptyFolder(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return false
	}
	folder, err := os.Open(path)
	if err == nil {
		defer folder.Close()
		_, err = folder.Readdirnames(1)
	}
	return errors.Is(err, io.EOF)
}
