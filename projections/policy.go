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
	// MaxFailures is how many failed attempts end a message. An attempt that meets a usage limit is not counted.
	MaxFailures = 5
	// QuietPeriod is how long a session must be still to count as drained. A client
	// says that it is idle some 100 ms before its transcript is on disk.
	QuietPeriod = 750 * time.Millisecond
)

const (
	firstRetry = 5 * time.Second
	// A delivery that could not be written is tried again after firstWriteRetry, and less often up to lastWriteRetry.
	firstWriteRetry, lastWriteRetry = time.Second, time.Minute

	// showWithin is how long a free session that is running may take to show a delivered message. slowShowWithin applies
	// to a session that has to start first, or whose settings hold messages.
	showWithin, slowShowWithin = 10 * time.Second, time.Minute

	// clientLimit is how long one call of a client may take. It allows for the start of a server.
	clientLimit = 45 * time.Second

	// resetMargin allows for the provider's clock.
	resetMargin = time.Second
	// A usage limit is tested with a delivery after staleResetProbe if its reset time had passed already,
	// after noResetProbe if it named no reset time, and then less often up to lastProbe.
	staleResetProbe, noResetProbe, lastProbe = 30 * time.Second, 5 * time.Minute, time.Hour
	// stagger spaces the deliveries to sessions whose limits reset together, which would otherwise be throttled.
	stagger = 3 * time.Second
	// continueWithin is how long after a reset or a restart ccbus waits for a client to resume a turn by itself.
	continueWithin = 3 * time.Minute

	// noticeGrace lets a sender that waits for a receipt see it before a notice is written.
	noticeGrace = time.Second
	// noticeLife is how old a failure may be and still cause a notice. It is also the notice's time to live.
	noticeLife = 24 * time.Hour
)

// doubled returns first, doubled for each try after the first, up to last.
func doubled(first, last time.Duration, try int) time.Duration {
	return min(first<<min(max(try-1, 0), 20), last)
}

// backoff is the wait after a message's nth failure. Its jitter of a fifth either way is derived from
// the id, so that a replay of the log gives the same wait.
func backoff(id events.MessageID, failures int) time.Duration {
	jitter := time.Duration(events.DigestOf(strconv.Itoa(failures)+string(id)) % 401)
	return doubled(firstRetry, time.Hour, failures) * (800 + jitter) / 1000
}

// retryable lists the reasons for a failure after which a bus message is delivered again.
var retryable = []events.Reason{events.ReasonUsageLimited, events.ReasonRateLimited, events.ReasonError, events.ReasonSessionExited, events.ReasonDropped}

// deliberate lists the reasons for a nack that was somebody's choice.
var deliberate = []events.Reason{
	events.ReasonInterrupted, events.ReasonCancelled, events.ReasonRefused, events.ReasonSealed, events.ReasonDeclined, events.ReasonNeedsInput, events.ReasonMoved,
}
