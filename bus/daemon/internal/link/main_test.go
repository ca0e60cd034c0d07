package link_test

import (
	"testing"

	"github.com/ccbus/ccbus/bus/daemon/daemontest"
)

func TestMain(m *testing.M) {
	daemontest.RunIfHelper()
	m.Run()
}
