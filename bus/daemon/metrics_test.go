package daemon_test

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config"
)

func (r *rig) metricsAt(address string) *bus.MetricsStatus {
	r.t.Helper()
	r.Reconfigure(func(c *config.Config) { c.Metrics = address })
	status, err := r.Client.Status(r.ctx)
	livetest.Must(r.t, err)
	return status.Metrics
}

func TestMetricsFollowTheirSetting(t *testing.T) {
	address := livetest.FreeAddress()
	taken, err := net.Listen("tcp", address)
	livetest.Must(t, err)
	defer taken.Close()
	r := newRig(t, func(c *config.Config) { c.Metrics = address })
	for setting, cause := range map[string]string{address: "opening the port for metrics", "desk:http": "is not an address"} {
		if m := r.metricsAt(setting); m.URL != "" || !strings.Contains(string(m.Problem), cause) {
			t.Errorf("%s gives %+v", setting, m)
		}
	}

	_, port, _ := net.SplitHostPort(address)
	r.metricsAt(port)
	livetest.Must(t, taken.Close())
	if m := r.metricsAt(port); string(m.URL) != "http://"+address+"/metrics" || m.Problem != "" {
		t.Fatalf("once the port is free: %+v", m)
	}
	daemontest.AwaitHealth(t, address, "ok")

	if m := r.metricsAt("off"); m != nil {
		t.Errorf("off gives %+v", m)
	}
	free, err := net.Listen("tcp", address)
	livetest.Must(t, err)
	livetest.Must(t, free.Close())
}

func TestMetricsCountAMessageOnce(t *testing.T) {
	address := livetest.FreeAddress()
	r := newRig(t, func(c *config.Config) { c.Metrics = address })
	wantAcks := func(count string) {
		t.Helper()
		daemontest.WantMetrics(t, address, `ccbus_sessions{state="idle"} 1`, `ccbus_message_ack_seconds_count{route="local"} `+count,
			`ccbus_messages_settled_total{reason="",route="local",state="acked"} `+count)
	}
	r.session("worker")
	r.send(bus.Message{To: "worker", Body: "once", AwaitAck: true})
	r.drained("worker")
	wantAcks("1")
	_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{Rescan: true})
	livetest.Must(t, err)
	wantAcks("1")

	r.Stop()
	livetest.Must(t, os.Remove(filepath.Join(r.Options.Paths.State, "store", "latest.snapshot")))
	r.Restart()
	r.drained("worker")
	wantAcks("0")
}

func TestTheHealthFailsWithTheStoreOrTheSettings(t *testing.T) {
	address := livetest.FreeAddress()
	r := newRig(t, func(c *config.Config) { c.Metrics = address })
	var bad atomic.Bool
	settings := r.Options.Config
	r.Options.Reread = func() config.Reading {
		if bad.Load() {
			return config.Reading{Config: &settings, Problem: errors.New("a mistake")}
		}
		return config.Reading{Config: &settings}
	}
	r.Restart()
	daemontest.AwaitHealth(t, address, "ok")
	bad.Store(true)
	daemontest.AwaitHealth(t, address, "failing: config")
	bad.Store(false)

	livetest.Must(t, os.Rename(filepath.Join(r.Options.Paths.State, "store"), r.box.Path("taken away")))
	daemontest.AwaitHealth(t, address, "failing: store")
	daemontest.WantMetrics(t, address, `ccbus_check_failing{check="store"} 1`)
	_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{DismissDamage: true})
	livetest.Must(t, err)
	daemontest.AwaitHealth(t, address, "ok")
}
