// Package adapters is the contract between the daemon and a client, and what
// the clients' adapters share. Only the packages below it know a client's files.
//
// It is not a stable Go API; use package bus.
package adapters

import (
	"context"
	"errors"
	"fmt"

	"github.com/ccbus/ccbus/events"
)

// Adapter turns one client's files into events, and makes the last hop of
// delivery. The daemon owns the file watcher, the timers and the log, and
// decides what is sent when.
//
// Methods are called concurrently, but never Observe twice at once for one session.
type Adapter interface {
	// Client names the client.
	Client() events.Client
	// Open is called once, first. A client that is not installed is no error.
	Open(host Host)
	// Close ends whatever the adapter started.
	Close()

	// Survey looks at the client's folders and returns the sessions that may have
	// changed since they were last surveyed or observed; the first call at each
	// depth returns all. It runs before every answer, so it must be cheap and must
	// not rely on file events.
	Survey(depth Depth) []Sighting
	// Changed returns the sessions that a file event on path may concern.
	Changed(path string) []events.SessionID
	// Observe reads what is new since cursor, which is nil at first sight. All that
	// must outlive the call belongs in the cursor. That is logged with the events, so
	// without any, and unless More is set, the next call gets the same cursor again.
	// A session that the adapter does not know gives the zero Observation.
	Observe(id events.SessionID, cursor events.Cursor, now events.Time) (Observation, error)

	// Deliver hands a letter to a live session, as Compose writes it. Success is no
	// receipt; only what Observe reports is. An error must wrap ErrNotDelivered if,
	// and only if, the client cannot have got the letter.
	Deliver(ctx context.Context, letter events.Delivery, cursor events.Cursor) error
	// Recall reads the whole text of an input again, without wrappers, given the
	// Offset and Digest that Observe reported for it.
	Recall(id events.SessionID, input events.Message, cursor events.Cursor) (string, error)
	// Identify returns the session that a command runs in, or "".
	Identify(caller Caller) events.SessionID
	// Report says where the adapter looks, and what it cannot read.
	Report() Report
}

// Waker is an Adapter whose client can resume a session that has no process.
type Waker interface {
	// Wake resumes the session headlessly to take a message. It returns when that run
	// has ended, or when ctx has. The run outlives ctx. Errors are as for Deliver.
	Wake(ctx context.Context, delivery events.Delivery, cursor events.Cursor) error
}

// Retractor is an Adapter whose client lets a queued message be taken back.
type Retractor interface {
	// Retract takes a message out of the session's queue. It succeeds only if no turn
	// can take the message any more.
	Retract(ctx context.Context, id events.SessionID, message events.MessageID, cursor events.Cursor) error
}

// Screener is an Adapter whose client can ask before it runs a prompt.
type Screener interface {
	// Screen describes a prompt as Observe would.
	Screen(prompt string) events.Message
}

// Rewinder is an Adapter whose cursor knows what the files no longer show, such as a
// process whose registry entry has gone.
type Rewinder interface {
	// Rewind returns a cursor that keeps that, and has read and reported nothing.
	Rewind(cursor events.Cursor) events.Cursor
}

// ErrNotDelivered marks a failure after which the client cannot have the letter.
var ErrNotDelivered = errors.New("not delivered")

// NotDelivered marks cause with ErrNotDelivered.
func NotDelivered(cause error) error { return fmt.Errorf("%w: %w", ErrNotDelivered, cause) }

// Host is the daemon as an adapter sees it. Its methods may be called from any
// goroutine, and from within the adapter's own methods.
type Host interface {
	// Watch asks for Changed calls for the entries of dir. It may be repeated, and
	// a folder that does not exist is ignored. On macOS each entry costs a
	// descriptor, so watch only where live sessions write.
	Watch(dir string)
	// Unwatch undoes Watch.
	Unwatch(dir string)
	// Touch asks for an Observe call soon.
	Touch(id events.SessionID)
	// Reply passes on what a session said to the sender that has this Party.Key.
	// The same id twice is one reply.
	Reply(from events.SessionID, to events.Digest, id events.MessageID, text string)
}

// Depth says how much of a client's folders a survey covers.
type Depth int

// The depths of a survey.
const (
	// Live covers the sessions that have, or just had, a process.
	Live Depth = iota
	// All covers old transcripts too.
	All
)

// Sighting is a session that wants observing.
type Sighting struct {
	ID events.SessionID
	// Live sessions are read first.
	Live bool
}

// Observation is what was new about a session.
type Observation struct {
	// Events are in the order in which they happened. Described, PresenceChanged
	// and Damaged are reported only when they differ from the last report.
	Events []events.Event
	Cursor events.Cursor
	// More: the budget ran out before the end of the files.
	More bool
	// Found: a transcript of the session was there and could be read, whether or not it gave events.
	Found bool
	// Again is when to look again even if no file changes, as at the end of a
	// quiet period. Zero: not before something changes.
	Again events.Time
}

// Caller is what a command knows about where it runs.
type Caller struct {
	// Ancestors are its own pid and those of its parents, nearest first.
	Ancestors []int
	// Env holds the clients' identity variables.
	Env map[string]string
}

// Report describes an adapter's view of its client.
type Report struct {
	// Folders are where it looks; Found are those that exist.
	Folders, Found []string
	// Tested is the client version that the live tests run.
	Tested string
	// Problems name files that were skipped and features that are degraded.
	Problems []string
}
