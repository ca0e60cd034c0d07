//go:build !linux

package proc

// AdoptOrphans finds none, since only Linux lets a process adopt its descendants' orphans.
func AdoptOrphans() func(pid int) bool { return func(int) bool { return false } }

// ReapOrphans has none to reap.
func ReapOrphans(...int) (stop func()) { return func() {} }
