package proc

import (
	"sync"
	"time"
)

var firstBootTime = sync.OnceValues(BootTime)

// BootedSince reports whether the machine is known to have booted after t. The boot
// time moves when the clock is set, so its first reading must agree with the present one.
func BootedSince(t time.Time) bool {
	first, firstErr := firstBootTime()
	boot, err := BootTime()
	return firstErr == nil && err == nil && t.Before(first) && t.Before(boot)
}
