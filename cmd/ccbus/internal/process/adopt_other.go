//go:build !linux

package process

// adoptOrphans finds none, since only Linux lets a process adopt its descendants' orphans.
func adoptOrphans() func(pid int) bool { return func(int) bool { return false } }

func reapOrphans(...int) (stop func()) { return func() {} }
