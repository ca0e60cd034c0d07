package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// WatchOptions say what to watch.
type WatchOptions struct {
	// Session narrows the watch to one session.
	Session string
	// Machine narrows the watch to the sessions and tasks of one machine.
	Machine Machine
	// All begins with every session, not only those that the zero Filter selects.
	// Changes come for every session either way.
	All bool
	// Receipts adds receipts: first those that are pending, then every change.
	Receipts bool
	// Tasks adds the tasks of every machine: first those that [Client.Tasks] lists, by All, and then every change.
	// With Session, that is only the task which the session works for. A task that is removed gives no update if its end has come.
	Tasks bool
	// Cursor is that of the last update that an earlier watch has dealt with. The watch then begins with
	// the changes since, in place of the current views. A view may come again, and of several changes to one view only the last may come.
	// If a change could be missing, the watch ends with ErrStaleCursor.
	Cursor Cursor
}

// Update is one item of a watch. One field is set, besides Cursor.
type Update struct {
	Session *Session
	Receipt *Receipt
	Task    *Task
	// Current says that the watch is up to date. It comes after the first views, and
	// after the changes that were made before each reconnection.
	Current bool
	// Lost says that the daemon is out of reach. The watch goes on when the daemon is back.
	Lost bool
	// Cursor is what to save once the update has been dealt with. It is empty only if the watch is Lost before it has begun.
	Cursor Cursor
}

// Watch yields the current views, and then every change in order, across
// restarts of the daemon too. It ends when ctx does, or with one error: at once if
// the daemon refuses the watch, and after a few tries if anything else keeps failing,
// such as the daemon's start. With Options.NoStart it waits for a daemon without limit.
// A watcher that is slow holds up nobody else.
func (c *Client) Watch(ctx context.Context, opts WatchOptions) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		w := watcher{client: c, opts: opts, yield: yield, begun: opts.Cursor != ""}
		if w.begun {
			var err error
			if w.progress, err = opts.Cursor.progress(); err != nil {
				yield(Update{}, err)
				return
			}
			if opts.Session == "" {
				w.session = ""
			}
		}
		for {
			err := w.follow(ctx)
			switch {
			case errors.Is(err, errWatchEnded) || ctx.Err() != nil:
				return
			case errors.Is(err, jetstream.ErrConsumerNotFound):
				continue
			case errors.Is(err, errStreamsStopped):
			case w.givesUp(err):
				yield(Update{}, err)
				return
			case w.lost || errors.Is(err, errNoConsumer):
			case !w.tell(Update{Lost: true}):
				return
			default:
				w.lost, w.told = true, false
			}
			if pause(ctx, 2*restartPause) != nil {
				return
			}
		}
	}
}

const (
	// maxWatchFailures is how many tries in a row may fail before a watch gives up.
	maxWatchFailures = 8
	// orphanLife is how long the server keeps the consumer of a watcher that has died, or has stopped
	// reading and will make another. The server takes a limited number of consumers and deletes
	// one up to a second late, so the tries of a watch must outlast this by that much.
	orphanLife = time.Second
)

var (
	errWatchEnded = errors.New("the caller has ended the watch")
	// errStreamsStopped lasts while the daemon rewrites its store. A daemon that cannot start them again exits.
	errStreamsStopped = errors.New("the daemon has stopped its streams")
	errNoConsumer     = errors.New("the daemon cannot take another watch")
)

type watcher struct {
	client *Client
	opts   WatchOptions
	yield  func(Update, error) bool

	// progress is set once the watch has begun.
	progress
	begun bool
	// task is that of the session to which the watch is narrowed.
	task TaskID
	// opened means that the watch has resolved its session, and has given any first views.
	opened bool
	// idleOn is the connection on which the watch has had all there is, and waits for more.
	idleOn    *nats.Conn
	revisions revisions
	// failures counts the tries that have failed since the watch was last current.
	failures int
	// lost means that the caller has had Update.Lost since then.
	lost bool
	// told means that the caller has had Update.Current, and nothing since that calls for another.
	told bool
}

// givesUp counts a failed try, and reports whether trying again is of no use. With
// Options.NoStart, a try that finds no daemon does not count.
func (w *watcher) givesUp(err error) bool {
	coded, isCoded := errors.AsType[*Error](err)
	switch {
	case isCoded && (coded.Code != CodeUnavailable || coded == errClosed || !w.opened):
		return true
	case isCoded && w.client.opts.NoStart:
		return false
	}
	w.failures++
	return w.failures >= maxWatchFailures
}

// follow watches over one connection, and says why it ended.
func (w *watcher) follow(ctx context.Context) error {
	nc, err := w.client.conn(ctx)
	if err != nil {
		return err
	}
	// A consumer goes without a word when the streams are stopped.
	ctx, restart := context.WithCancelCause(ctx)
	defer restart(nil)
	notice, err := nc.Subscribe(wire.StreamsRestarted, func(*nats.Msg) { restart(jetstream.ErrConsumerNotFound) })
	if err != nil {
		return err
	}
	defer notice.Unsubscribe() //nolint:errcheck // It fails only if the connection has closed.
	err = w.consume(ctx, nc)
	switch {
	case errors.Is(err, errWatchEnded):
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount):
		return errStreamsStopped
	}
	return err
}

// consume yields views through one consumer, and says why that ended.
func (w *watcher) consume(ctx context.Context, nc *nats.Conn) error {
	fresh, knowsWhat := !w.begun, w.opts.Session == "" || w.session != ""
	if knowsWhat {
		w.followMachines(ctx)
	}
	stream, end, err := w.seek(ctx, nc)
	switch {
	case err != nil:
	case w.opening:
		err = w.current(ctx)
	case !w.opened && w.opts.Session != "":
		_, err = w.resolve(ctx)
	}
	if err != nil {
		return err
	}
	if w.opening, w.opened = false, true; !knowsWhat {
		w.followMachines(ctx)
	}

	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: w.filters(), DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: w.Sequence + 1, MaxResetAttempts: 1,
		InactiveThreshold: orphanLife,
	})
	if refusal, refused := errors.AsType[*jetstream.APIError](err); refused {
		return fmt.Errorf("%w: %s, with %d consumers on the stream %s", errNoConsumer, refusal.Description, stream.CachedInfo().State.Consumers, wire.ViewsStream)
	} else if err != nil {
		return err
	}
	defer func() {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), restartPause)
		defer cancel()
		_ = stream.DeleteConsumer(brief, consumer.CachedInfo().Name) // If this fails, the consumer expires.
	}()
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	w.failures, w.lost = 0, false
	behind := consumer.CachedInfo().NumPending > 0
	if !behind {
		w.Place = end
	}
	if (!behind || fresh) && !w.tellCurrent() {
		return errWatchEnded
	}
	return w.changes(ctx, nc, consumer, messages, end.Sequence)
}

func (w *watcher) filters() []string {
	machine, session := cmp.Or(w.opts.Machine, "*"), cmp.Or(w.session, "*")
	filters := []string{wire.SessionSubject(machine, session)}
	if w.opts.Receipts {
		filters = append(filters, wire.ReceiptSubject(machine, session, "*"))
	}
	if w.opts.Tasks && (w.session == "" || w.task != "") {
		filters = append(filters, wire.TaskSubject(machine, cmp.Or(w.task, "*")))
	}
	return filters
}

// current yields the views as they stand.
func (w *watcher) current(ctx context.Context) error {
	var sessions []Session
	if w.opts.Session == "" {
		var err error
		if sessions, err = w.client.List(ctx, Filter{All: w.opts.All, Machine: w.opts.Machine}); err != nil {
			return err
		}
	} else {
		session, err := w.resolve(ctx)
		if err != nil {
			return err
		}
		sessions = []Session{session}
	}
	for _, s := range sessions {
		if !w.give(wire.SessionSubject(s.Machine, s.SessionID), s.Revision, Update{Session: &s}) {
			return errWatchEnded
		}
		if !w.opts.Receipts || s.IsDrained || s.ExecutionState == Unknown && s.QueuedMessagesCount == 0 {
			continue
		}
		receipts, err := w.client.Receipts(ctx, s.Address())
		// Another machine that is out of reach does not end the watch.
		if err != nil && (!s.IsRemote || !errors.Is(err, ErrUnavailable)) {
			return err
		}
		for _, r := range receipts {
			if !r.State.Final() && !w.give(wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID), r.Revision, Update{Receipt: &r}) {
				return errWatchEnded
			}
		}
	}
	return w.currentTasks(ctx)
}

func (w *watcher) currentTasks(ctx context.Context) error {
	if !w.opts.Tasks {
		return nil
	}
	tasks, err := w.client.Tasks(ctx, TasksRequest{All: w.opts.All || w.task != "", Machine: w.opts.Machine})
	for _, t := range tasks {
		if (w.session == "" || t.TaskID == w.task) && !w.give(wire.TaskSubject(t.Machine, t.TaskID), t.Revision, Update{Task: &t}) {
			return errWatchEnded
		}
	}
	return err
}

// changes yields each new view until the connection closes, which also ends a call of Next. The watch
// is current once it has come to the message with the number end.
func (w *watcher) changes(ctx context.Context, nc *nats.Conn, consumer jetstream.Consumer, messages jetstream.MessagesContext, end uint64) error {
	for !nc.IsClosed() {
		msg, err := nextView(ctx, consumer, messages)
		if msg == nil && err == nil {
			if !w.tellCurrent() {
				return errWatchEnded
			}
			w.idleOn = nc
			msg, err = messages.Next(jetstream.NextContext(ctx))
		}
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if w.idleOn = nil; err != nil {
			return err
		}
		w.pass(msg, meta)
		if update, revision, ok := decodeView(msg); ok && !w.give(msg.Subject(), revision, update) {
			return errWatchEnded
		}
		if (meta.NumPending == 0 || w.Sequence >= end) && !w.tellCurrent() {
			return errWatchEnded
		}
	}
	return errDaemonLost
}

// nextView returns the next message, or nil once the consumer has none left. The consumer may have expired while the
// watch's caller was busy, which the iterator would take ten seconds to notice. Once the iterator is waiting, that keeps the consumer.
func nextView(ctx context.Context, consumer jetstream.Consumer, messages jetstream.MessagesContext) (jetstream.Msg, error) {
	for {
		brief, cancel := context.WithTimeout(ctx, restartPause)
		msg, err := messages.Next(jetstream.NextContext(brief))
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			return msg, err
		}
		if info, err := consumer.Info(ctx); err != nil || info.NumPending == 0 {
			return nil, err
		}
	}
}

// decodeView accepts only a view that belongs on its subject. Anything else is an answer
// that a client has had the server write into the stream, through a reply subject.
func decodeView(msg jetstream.Msg) (Update, uint64, bool) {
	if strings.HasPrefix(msg.Subject(), wire.SessionPrefix) {
		var s Session
		err := json.Unmarshal(msg.Data(), &s)
		return Update{Session: &s}, s.Revision, err == nil && s.ExecutionState != "" && msg.Subject() == wire.SessionSubject(s.Machine, s.SessionID)
	}
	if strings.HasPrefix(msg.Subject(), wire.TaskPrefix) {
		var t Task
		err := json.Unmarshal(msg.Data(), &t)
		return Update{Task: &t}, t.Revision, err == nil && t.State != "" && msg.Subject() == wire.TaskSubject(t.Machine, t.TaskID)
	}
	var r Receipt
	err := json.Unmarshal(msg.Data(), &r)
	return Update{Receipt: &r}, r.Revision, err == nil && msg.Subject() == wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID)
}

// give yields a view unless it is stale, and reports whether to go on.
func (w *watcher) give(subject string, revision uint64, update Update) bool {
	return !w.revisions.advance(subject, revision) || w.tell(update)
}

// tell yields an update with its cursor, and reports whether to go on.
func (w *watcher) tell(update Update) bool {
	if w.begun {
		update.Cursor = w.cursor()
	}
	return w.yield(update, nil)
}

// tellCurrent says that the watch is up to date, unless the caller knows.
func (w *watcher) tellCurrent() bool {
	told := w.told
	w.told = true
	return told || w.tell(Update{Current: true})
}
