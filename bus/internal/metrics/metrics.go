// Package metrics serves the readings of a daemon or a hub over HTTP: /metrics in Prometheus's format, and /healthz.
package metrics

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ccbus/ccbus/projections"
)

// patience is how long a reading may take. It is below Prometheus's default time-out of 10 s.
const patience = 8 * time.Second

// IsOff reports whether an address asks for no metrics.
func IsOff(address string) bool {
	return address == "" || strings.EqualFold(address, "off") || strings.EqualFold(address, "false")
}

// ParseAddress reads PORT, :PORT or IP:PORT. No host, or localhost, means loopback.
func ParseAddress(address string) (netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		host, portText = "", address
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, ipErr := netip.ParseAddr(host)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if ipErr != nil || portErr != nil {
		return netip.AddrPort{}, fmt.Errorf("%.80q is not an address for metrics; write a port such as 9464, IP:PORT, or off", address)
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

// Server answers monitors until it is closed.
type Server struct {
	// URL is that of the metrics.
	URL string

	http    *http.Server
	serving sync.WaitGroup
	reading singleflight.Group
	// mu is held during a reading. read is nil once the server is closed.
	mu   sync.Mutex
	read func() projections.Measurement
}

// Listen starts a server. It calls read for each request, but never twice at once.
func Listen(address string, read func() projections.Measurement) (*Server, error) {
	at, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(at))
	if err != nil {
		return nil, fmt.Errorf("opening the port for metrics: %w", err)
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/metrics", read: read}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.handler(writeMetrics))
	mux.Handle("GET /healthz", s.handler(writeHealth))
	s.http = &http.Server{Handler: mux, ReadTimeout: patience, WriteTimeout: 2 * patience, IdleTimeout: 5 * time.Minute}
	s.serving.Go(func() { _ = s.http.Serve(listener) }) // It ends when the server is closed.
	return s, nil
}

// Close frees the port, and returns once no reading runs or will start. A nil Server is closed already.
func (s *Server) Close() {
	if s != nil {
		_ = s.http.Close()
		s.serving.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.read = nil
	}
}

func (s *Server) readOnce() (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.read == nil {
		return nil, http.ErrServerClosed
	}
	return s.read(), nil
}

func (s *Server) handler(write func(http.ResponseWriter, projections.Measurement)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		select {
		case result := <-s.reading.DoChan("", s.readOnce):
			if result.Err == nil {
				write(w, result.Val.(projections.Measurement))
				return
			}
		case <-ctx.Done():
		}
		http.Error(w, "failing: no answer", http.StatusServiceUnavailable)
	}
}

// writeHealth names the checks alone. Their causes may hold paths and names, and anyone who reaches the port may ask.
func writeHealth(w http.ResponseWriter, reading projections.Measurement) {
	if len(reading.Failing) == 0 {
		_, _ = fmt.Fprintln(w, "ok")
		return
	}
	text := "failing:"
	for _, check := range reading.Failing {
		text += " " + string(check)
	}
	http.Error(w, text, http.StatusServiceUnavailable)
}
