package livetest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// nextPort counts below the range of ports that the system hands out. A port from that
// range could be given to another socket while a test has its server down.
var nextPort atomic.Int32

func init() { nextPort.Store(10_000 + rand.Int32N(20_000)) }

// FreeAddress returns a loopback address for a server that a test stops and starts again.
func FreeAddress() string {
	for {
		if l, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", nextPort.Add(1))); err == nil {
			_ = l.Close()
			return l.Addr().String()
		}
	}
}
