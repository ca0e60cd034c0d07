package daemon

import (
	"sync"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/service"
	"github.com/ccbus/ccbus/bus/internal/metrics"
	"github.com/ccbus/ccbus/projections"
)

// monitor serves the metrics where the setting says. It is safe for concurrent use.
type monitor struct {
	svc *service.Service

	mu sync.Mutex
	// read is nil unless the daemon serves.
	read    func() projections.Measurement
	address string
	server  *metrics.Server
	problem error
}

// serve has the metrics come from read, or ends them if that is nil.
func (m *monitor) serve(read func() projections.Measurement) {
	m.mu.Lock()
	m.read = read
	m.mu.Unlock()
	m.follow()
}

// follow puts the setting into effect, tries again if that has failed, and says how the metrics stand. It returns nil if they are off.
func (m *monitor) follow() *bus.MetricsStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	address := m.svc.Config().Metrics
	if m.read == nil || metrics.IsOff(address) {
		address = ""
	}
	if address != m.address {
		m.server.Close()
		m.address, m.server, m.problem = address, nil, nil
	}
	if address == "" {
		return nil
	}
	if m.server == nil {
		reported := m.problem != nil
		if m.server, m.problem = metrics.Listen(address, m.read); m.problem != nil {
			if !reported {
				m.svc.Logger.Error("the metrics are not served", "cause", m.problem)
			}
			return &bus.MetricsStatus{Problem: bus.Text(m.problem.Error())}
		}
	}
	return &bus.MetricsStatus{URL: bus.Text(m.server.URL)}
}
