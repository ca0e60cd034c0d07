//go:build !linux

package process

// adoptOrphans returns nil, since only Linux lets a process adopt its descendants' orphans.
func adoptOrphans() func(pid int) bool { return nil }
