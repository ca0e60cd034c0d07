//go:build !linux

package proc

import "errors"

func filesWrittenBy(int, func(string) bool) ([]OpenFile, error) { return nil, errors.ErrUnsupported }

func otherProcesses() []int { return nil }

func pathVariable(int, string) (string, error) { return "", errors.ErrUnsupported }

// LocksMayBeHidden reports whether [LockHolder] can miss a lock, as only Linux's can.
func LocksMayBeHidden() bool { return false }
