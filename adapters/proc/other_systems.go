//go:build !linux

package proc

import (
	"context"
	"errors"
)

func filesWrittenBy(int, func(string) bool) ([]OpenFile, error) { return nil, errors.ErrUnsupported }

func otherProcesses() []int { return nil }

func pathVariable(int, string) (string, error) { return "", errors.ErrUnsupported }

// LocksMayBeHidden reports whether [LockHolder] can miss a lock, which happens only on Linux.
func LocksMayBeHidden() bool { return false }

// awaitExit returns at once, which leaves the Watcher to poll.
func awaitExit(context.Context, ID) {}
