package projections

import (
	"strconv"
	"time"

	"github.com/ccbus/ccbus/events"
)

// The limits and periods that callers can rely on.
const (
	// MaxPending is how many messages may wait for one session.
	MaxPending = 1000
	// MaxFailures ends a message. An attempt that meets a usage limit is not counted.
	MaxFailures = 5
	// QuietPeriod is how long a session must be still to count as drained. A client
	// says that it is idle some 100 ms before its transcript is on disk.
	QuietPeriod = 750 * time.Millisecond
)

const (
	firstRetry = 5 * time.Second
	// A hand-over that could not be made is tried again after firstBounce, and less often up to lastBounce.
	firstWriteRetry, lastWriteRetry = time.Second, time.Minute

	// showWithin is how long a free session may take to show mail; slowShowWithin
	// applies to one that has to start first, or whose settings hold mail.
	showWithin, slowShowWithin = 10 * time.Second, time.Minute

	// clientLimit is how long one call of a client may take. It allows for the start of a server.
	clientLimit = 45 * time.Second

	// resetMargin allows for the provider's clock.
	resetMargin = time.Second
	// A limit is probed after staleResetProbe if its reset had passed already, after
	// noResetProbe if it named none, and then less often up to lastProbe.
	staleResetProbe, noResetProbe, lastProbe = 30 * time.Second, 5 * time.Minute, time.Hour
	// stagger parts the sessions that share a reset, which would be throttled together.
	stagger = 3 * time.Second
	// continueWithin is how long past the reset a client's own continue is waited for.
	continueWithin = 3 * time.Minute

	// noticeGrace lets a sender that waits for a receipt see it before a notice is written.
	noticeGrace = time.Second
	// noticeLife is how old a failure may be to be worth a notice, and how long the notice waits.
	noticeLife = 24 * time.Hour
)

// doubled returns first, doubled for each try after the first, up to last.
func doubled(first, last time.Duration, try int) time.Duration {
	return min(first<<min(max(try-1, 0), 20), last)
}

// backoff is the wait after a message's nth failure. Its jitter of a fifth either
// way comes from the id, so that a replay draws the same.
func backoff(id events.MessageID, failures int) time.Duration {
	jitter := time.Duration(events.DigestOf(strconv.Itoa(failures)+string(id)) % 401)
	return doubled(firstRetry, time.Hour, failures) * (800 + jitter) / 1000
}

// retried reports whether bus mail goes again after a failure for this reason.
func retried(reason events.Reason) bool {
	switch reason {
	case events.ReasonUsageLimited, events.ReasonRateLimited, events.ReasonError, events.ReasonSessionExited, events.ReasonDropped:
		return true
	}
	return false
}

// chosen reports whether a nack for this reason was somebody's choice.
func chosen(reason events.Reason) bool {
	switch reason {
	case events.ReasonInterrupted, events.ReasonCancelled, events.ReasonRefused, events.ReasonSealed, events.ReasonDeclined, events.ReasonNeedsInput:
		return true
	}
	return false
}
