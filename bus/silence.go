package bus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// patience is how long a daemon may leave a ping unanswered before it counts as silent. A daemon
	// that is busy, as with its first scan, still answers pings. One that is suspended does not.
	patience = 3 * time.Second
	// greetingLimit bounds a handshake, and the ping before a request.
	greetingLimit = 10 * time.Second
)

// errSilent is the error of a time-out that the daemon could not report itself.
var errSilent = Errorf(CodeTimeout, "timed out: the daemon does not answer, and may be suspended")

// isSilence tells errSilent from the other errors with its code.
func isSilence(err error) bool {
	coded, _ := errors.AsType[*Error](err)
	return coded == errSilent
}

// whyUngreeted says why a daemon may have left a new connection unanswered. One that
// has no descriptor left for a connection can still write to its log, and does so each second.
func whyUngreeted(logPath string) string {
	if info, err := os.Stat(logPath); err == nil && time.Since(info.ModTime()) < greetingLimit {
		log, _ := os.ReadFile(logPath)
		if bytes.Contains(log[max(len(log)-4096, 0):], []byte(syscall.EMFILE.Error())) {
			return "it can take no connection, since it has too many open files; raise its limit, or end its process"
		}
	}
	return "it does not answer, and may be suspended"
}

// unconfirmed returns the error of a send that has ended before it had any receipt.
func unconfirmed(err error, doubt bool, key string) error {
	if isSilence(err) {
		// ErrTimeout would say that the message is pending.
		if err = Errorf(CodeUnavailable, "%v", err); !doubt {
			return fmt.Errorf("%w; the message was not sent", err)
		}
	}
	if doubt {
		return fmt.Errorf("%w; the message may have been stored: once the daemon answers, `ccbus receipt %s` tells, and a send with that id is safe", err, key)
	}
	return err
}

// attentive returns a connection on which the daemon has just answered a ping. A request that was
// written to a suspended daemon would be carried out later, when its caller may have given it up.
func (c *Client) attentive(ctx context.Context) (*nats.Conn, error) {
	nc, err := c.conn(ctx)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, greetingLimit)
	defer cancel()
	if nc.FlushWithContext(limited) != nil {
		return nil, cmp.Or(ctx.Err(), errDaemonLost)
	}
	return nc, nil
}

// untilSilent returns a context that also ends if the daemon is silent when a timeout has passed, or later.
func (c *Client) untilSilent(ctx context.Context, timeout Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if timeout > 0 {
		go func() {
			defer cancel()
			if pause(ctx, time.Duration(timeout)-patience) == nil {
				c.awaitSilence(ctx, patience)
			}
		}()
	}
	return ctx, cancel
}

// awaitSilence returns once no daemon has answered a ping for some time, or when ctx ends.
func (c *Client) awaitSilence(ctx context.Context, lasting time.Duration) {
	for c.answersPing(ctx, lasting) && pause(ctx, restartPause) == nil {
		continue
	}
}

// answersPing pings on whichever connection the client's calls have made.
func (c *Client) answersPing(ctx context.Context, within time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	for {
		c.mu.Lock()
		nc := c.nc
		c.mu.Unlock()
		if nc != nil && nc.FlushWithContext(ctx) == nil {
			return true
		}
		if pause(ctx, restartPause) != nil {
			return false
		}
	}
}
