package livetest

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// leastParallel is how many parallel tests run at once on a small machine.
const leastParallel = 8

// Tests that use this package mostly wait for daemons, clients and timers, so go test's
// default of one test per core leaves the cores idle. An explicit -parallel still wins.
func init() {
	testing.Init()
	if err := flag.Set("test.parallel", strconv.Itoa(max(leastParallel, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
}
