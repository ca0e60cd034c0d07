// Package adapters is the contract between the daemon and a client's adapter. Only
// the packages below it know a client's files; package driver holds what they share.
//
// It is not a stable Go API; use package bus.
package adapters

import (
	"context"
	"errors"
	"fmt"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// Adapter turns one client's files into events, and delivers bus messages to its
// sessions. The daemon owns the file watcher, the timers and the log, and decides what
// is sent when. An adapter may also be a [Waker], [Retractor], [Screener], [Measurer] or [Rewinder].
//
// Methods are called concurrently, but never Observe twice at once for one session.
type Adapter interface {
	Pinger

	// Client names the client.
	Client() events.Client
	// Open is called once, before any other method. A client that is not installed is no error.
	Open(host Host)
	// Close ends whatever the adapter started.
	Close()

	// Survey looks at the client's folders and returns the sessions that may have
	// changed since they were last surveyed or observed; the first call at each
	// depth returns all. It runs before every answer, so it must be cheap and must
	// not rely on file events. It gives look whatever it could not read.
	Survey(depth Depth, look *tail.Look) []Sighting
	// Changed returns the sessions that a file event on path may concern.
	Changed(path string) []events.SessionID
	// Observe reads what is new since cursor, which is nil for a new session. Whatever must
	// outlive the call belongs in the returned cursor. The daemon logs that cursor only if
	// there are events or More is set; otherwise the next call gets the old cursor again.
	// A session that the adapter does not know gives the zero Observation.
	//
	// If anything that bears on the session cannot be read, Observe concludes nothing and returns
	// the cause. With an error, the only event may be the Described of a session that has no cursor.
	Observe(id events.SessionID, cursor events.Cursor, now events.Time) (Observation, error)

	// Deliver gives a bus message to a live session, in the text that [Compose] writes. Success
	// does not advance the receipt; only what Observe reports does. An error must wrap
	// ErrNotDelivered if, and only if, the client cannot have got the message.
	Deliver(ctx context.Context, delivery events.Delivery, cursor events.Cursor) error
	// Recall reads the whole text of a message from the transcript, without wrappers,
	// given the Offset and Digest that Observe reported for it.
	Recall(id events.SessionID, message events.Message, cursor events.Cursor) (string, error)
	// Identify returns the session that a command runs in, or "".
	Identify(caller Caller) events.SessionID
	// Report says where the adapter looks, and what it cannot read.
	Report() Report
}

// Waker is an Adapter whose client can resume a session that has no process.
type Waker interface {
	// Wake resumes the session without a terminal and delivers a message. It returns when that
	// run or ctx has ended. The run outlives ctx. Errors are as for Deliver. A profile, if there
	// is one, has only its Account, Command, Args and Env, and its Args win over what the wake would restore.
	Wake(ctx context.Context, delivery events.Delivery, cursor events.Cursor, profile *Job) error
}

// Retractor is an Adapter whose client lets a queued message be taken back.
type Retractor interface {
	// Retract takes a message out of the session's queue. It succeeds only if no turn
	// can take the message any more.
	Retract(ctx context.Context, id events.SessionID, message events.MessageID, cursor events.Cursor) error
}

// Screener is an Adapter whose client can ask before it runs a prompt.
type Screener interface {
	// Screen describes a prompt as Observe will once the client has recorded it.
	Screen(prompt string) events.Message
}

// Measurer is an Adapter whose sessions can grow their files without giving an event.
type Measurer interface {
	// Measure adds up the files that a session's work writes to, its subagents' included, given the
	// cursor that Observe has just returned. It is called only for a session that seems to have stalled.
	Measure(id events.SessionID, cursor events.Cursor) events.Growth
}

// Rewinder is an Adapter whose cursor holds facts that the files no longer show, such as
// a process whose registry entry has gone.
type Rewinder interface {
	// Rewind returns a cursor that keeps those facts, but has read and reported nothing.
	Rewind(cursor events.Cursor) events.Cursor
}

// ErrUnwatched marks the failed Observe of a session whose config folder has been taken out of the settings.
var ErrUnwatched = errors.New("is no longer in")

// ErrNotDelivered marks a failed delivery that cannot have reached the client.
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
	// Reply passes a session's reply to the sender whose Party.Key is to. A second
	// call with the same id is the same reply.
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

// Sighting is a session that a survey found, and that should be observed.
type Sighting struct {
	ID events.SessionID
	// Live: the session has or just had a process, so it is read before the others.
	Live bool
}

// Observation is what was new about a session.
type Observation struct {
	// Events are in the order in which they happened. Described, PresenceChanged
	// and Damaged are reported only when they differ from the last report.
	Events []events.Event
	Cursor events.Cursor
	// More: the call stopped at its read budget, before the end of the files.
	More bool
	// Found: a transcript of the session was there and could be read, whether or not it gave events.
	Found bool
	// Again is when to look again even if no file changes, as at the end of a
	// quiet period. Zero: not before something changes.
	Again events.Time
}

// Caller is what a ccbus command knows about where it runs.
type Caller struct {
	// Ancestors are the command's pid and those of its parents, nearest first.
	Ancestors []int
	// Env holds the clients' identity variables.
	Env map[string]string
}

// Report describes an adapter's view of its client.
type Report struct {
	// Folders are the config folders that the adapter looks in. Found are those that exist.
	Folders, Found []string
	// Tested is the client version that the live tests run.
	Tested string
	// Problems name files that were skipped and features that are degraded.
	Problems []string
}
