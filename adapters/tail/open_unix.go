//go:build unix

package tail

import (
	"os"
	"syscall"
)

// openShared opens path for reading, without waiting if it is a FIFO.
func openShared(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}
