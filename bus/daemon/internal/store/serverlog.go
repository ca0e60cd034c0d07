package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
)

// serverLog passes the server's warnings on, and keeps a fatal error of the server from ending the process.
type serverLog struct {
	*slog.Logger
	// fail takes a fatal error.
	fail context.CancelCauseFunc
	// unwritable ends the writes in progress. The server never answers a write that the disk has refused.
	unwritable context.CancelCauseFunc
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fail(fmt.Errorf(format, args...))
	l.Errorf(format, args...)
}

func (l *serverLog) Errorf(format string, args ...any) {
	if _, cause, found := strings.Cut(fmt.Sprintf(format, args...), "critical write error: "); found {
		l.unwritable(errors.New(cause))
	}
	l.Warnf(format, args...)
}

func (l *serverLog) Warnf(format string, args ...any) {
	// maxPayload is large on purpose, because one answer may list every session.
	if !strings.HasPrefix(format, "Maximum payloads over") {
		l.Warn("nats: " + fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Noticef(format string, args ...any) {
	l.Debug("nats: " + fmt.Sprintf(format, args...))
}

func (*serverLog) Debugf(string, ...any) {}
func (*serverLog) Tracef(string, ...any) {}
