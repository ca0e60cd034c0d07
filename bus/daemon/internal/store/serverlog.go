package store

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
)

// serverLog passes the server's warnings on, and keeps it from ending the process.
type serverLog struct {
	*slog.Logger
	failure atomic.Pointer[error]
}

func (l *serverLog) fatal() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.failure.Store(new(fmt.Errorf(format, args...)))
	l.Errorf(format, args...)
}

func (l *serverLog) Errorf(format string, args ...any) { l.Warnf(format, args...) }

func (l *serverLog) Warnf(format string, args ...any) {
	// The size is meant: one answer may list every session.
	if !strings.HasPrefix(format, "Maximum payloads over") {
		l.Warn("nats: " + fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Noticef(format string, args ...any) {
	l.Debug("nats: " + fmt.Sprintf(format, args...))
}

func (*serverLog) Debugf(string, ...any) {}
func (*serverLog) Tracef(string, ...any) {}
