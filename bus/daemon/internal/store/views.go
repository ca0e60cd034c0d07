package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// keptPerSubject is how far a consumer may fall behind on one subject and still see
// each change. The last view of a subject, and so each final receipt, always stays.
const keptPerSubject = 64

const (
	historyLag  = time.Second
	mostInBatch = 1000
)

// Views publishes views in the order of the log, without making the log wait.
type Views struct {
	js      *publisher
	stream  jetstream.Stream
	ledger  *ledger
	machine events.Machine
	// Published is the log position up to which views were in the stream at the start.
	// Empty says that the stream held nothing then, and Renamed that it has lost the views of sessions and tasks to a new name of the machine.
	Published      Position
	Empty, Renamed bool

	due        chan struct{}
	strayHeard atomic.Bool
	// publishing guards files, and last, the number of the last message that the daemon has stored or swept.
	publishing sync.Mutex
	files      *folder
	last       uint64

	mu    sync.Mutex
	queue []change
}

// Changed holds the views that one frame changed.
type Changed struct {
	Sessions []bus.Session
	Receipts []bus.Receipt
	Tasks    []bus.Task
	// RemovedTasks leave the stream. Their bytes stay in its files until a Rewrite.
	RemovedTasks []events.TaskID
	// RemovedReceipts leave it in the same way.
	RemovedReceipts []bus.Receipt
}

type change struct {
	Changed
	at Position
}

func (v *Views) config() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: wire.ViewsStream, Subjects: []string{wire.SessionPrefix + "*.*", wire.ReceiptPrefix + "*.*.*", wire.TaskPrefix + "*.*"},
		MaxMsgsPerSubject: keptPerSubject, AllowAtomicPublish: true, Duplicates: time.Second,
		Metadata: map[string]string{"machine": string(v.machine)},
	}
}

func (v *Views) open(ctx context.Context) error {
	stream, err := v.js.Stream(ctx, wire.ViewsStream)
	renamed := err == nil && stream.CachedInfo().Config.Metadata["machine"] != string(v.machine)
	if renamed {
		v.notePublished(ctx, stream)
		v.Renamed, err = true, purgeForRename(ctx, stream)
	}
	if err == nil && (renamed || !slices.Equal(stream.CachedInfo().Config.Subjects, v.config().Subjects)) || errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = v.js.CreateOrUpdateStream(ctx, v.config())
	}
	if err != nil {
		return err
	}
	state := stream.CachedInfo().State
	v.stream, v.last, v.Empty = stream, state.LastSeq, state.Msgs == 0 && !renamed
	v.notePublished(ctx, stream)
	return nil
}

func (v *Views) notePublished(ctx context.Context, stream jetstream.Stream) {
	if last, err := stream.GetMsg(ctx, stream.CachedInfo().State.LastSeq); err == nil {
		published, _ := strconv.ParseUint(last.Header.Get(wire.LogSeqHeader), 10, 64)
		v.Published = Position(published)
	}
}

// listen subscribes to the views. The connection does not hear its own messages, so any that it
// hears is a stray: an answer that a client had the server write to a view's subject.
func (v *Views) listen() error {
	for _, subject := range v.config().Subjects {
		if _, err := v.js.Conn().Subscribe(subject, v.hearStray); err != nil {
			return err
		}
	}
	return nil
}

func (v *Views) hearStray(*nats.Msg) {
	v.strayHeard.Store(true)
	v.wake()
}

func (v *Views) wake() {
	select {
	case v.due <- struct{}{}:
	default:
	}
}

// Add queues the views that the log has changed by a position. Nobody waits for history, the findings of
// a first scan, so it is published with the next change or within historyLag, and does not slow the scan.
func (v *Views) Add(at Position, c Changed, history bool) {
	if len(c.Sessions)+len(c.Receipts)+len(c.Tasks)+len(c.RemovedTasks)+len(c.RemovedReceipts) == 0 {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.queue = append(v.queue, change{c, at}); !history {
		v.wake()
	} else if len(v.queue) == 1 {
		time.AfterFunc(historyLag, v.wake)
	}
}

// Run publishes until ctx ends, or a write fails.
func (v *Views) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-v.due:
		}
		if err := v.Flush(); err != nil {
			return err
		}
	}
}

// Flush returns when every queued view is in the stream.
func (v *Views) Flush() error {
	v.publishing.Lock()
	defer v.publishing.Unlock()
	v.mu.Lock()
	queue, strayHeard := v.queue, v.strayHeard.Swap(false)
	v.queue = nil
	v.mu.Unlock()
	var messages []*nats.Msg
	var removed []string
	for _, c := range queue {
		messages, removed = append(messages, c.messages()...), append(removed, c.removed()...)
	}
	if err := cmp.Or(v.storeAndNote(messages), v.purge(removed)); err != nil {
		// Later views must not be published ahead of these.
		v.mu.Lock()
		defer v.mu.Unlock()
		v.queue = append(queue, v.queue...)
		return err
	}
	if strayHeard {
		// The stream may store a stray a moment after the connection has heard it.
		time.Sleep(10 * time.Millisecond)
		v.sweep()
	}
	return nil
}

func (v *Views) storeAndNote(messages []*nats.Msg) error {
	if len(messages) == 0 {
		return nil
	}
	v.files.sound = v.files.unchanged()
	if err := v.store(messages); err != nil {
		return err
	}
	v.files.grew(v.last)
	v.ledger.note(func(m *marks) { m.ViewsEnd = v.last })
	return nil
}

func (v *Views) purge(subjects []string) error {
	for _, subject := range subjects {
		if err := v.stream.Purge(context.Background(), jetstream.WithPurgeSubject(subject)); err != nil {
			return err
		}
	}
	return nil
}

// store writes the messages in order. Each write names the sequence number that it follows, so the
// stream refuses a copy of it, which a client could otherwise make a consumer deliver into the stream.
func (v *Views) store(messages []*nats.Msg) error {
	for len(messages) > 0 {
		stored, err := v.storeSome(messages)
		if v.last, messages = v.last+uint64(stored), messages[stored:]; err != nil && (v.js.writable().Err() != nil || !v.sweep()) {
			return cmp.Or(context.Cause(v.js.writable()), err)
		}
	}
	return nil
}

// storeSome returns how many of the first messages it has stored.
func (v *Views) storeSome(messages []*nats.Msg) (int, error) {
	if len(messages) < BatchCost {
		return v.js.chain(messages, v.last)
	}
	count := min(len(messages), mostInBatch)
	messages[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(v.last, 10))
	if _, err := v.js.publish(messages[:count]); err != nil {
		return 0, err
	}
	return count, nil
}

// sweep deletes the stray messages, which the daemon did not publish, and reports whether there were any.
func (v *Views) sweep() (found bool) {
	stream, err := v.js.Stream(context.Background(), wire.ViewsStream)
	for ; err == nil && v.last < stream.CachedInfo().State.LastSeq; v.last++ {
		found = true
		_ = stream.DeleteMsg(context.Background(), v.last+1) // The limit per subject may have removed it already.
	}
	return found
}

// messages puts receipts first, so that a subscriber sees them settle before it sees their session drained.
func (c change) messages() (list []*nats.Msg) {
	add := func(subject string, data []byte) {
		header := nats.Header{wire.LogSeqHeader: {strconv.FormatUint(uint64(max(c.at, 1)-1), 10)}}
		list = append(list, &nats.Msg{Subject: subject, Data: data, Header: header})
	}
	for _, r := range c.Receipts {
		data, _ := json.Marshal(r) // A view always encodes.
		if r.FormerID != "" {
			add(wire.ReceiptSubject(r.Machine, r.SessionID, r.FormerID), data)
		}
		add(wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID), data)
	}
	for _, s := range c.Sessions {
		data, _ := json.Marshal(s) // A view always encodes.
		add(wire.SessionSubject(s.Machine, s.SessionID), data)
	}
	for _, t := range c.Tasks {
		data, _ := json.Marshal(t) // A view always encodes.
		add(wire.TaskSubject(t.Machine, t.TaskID), data)
	}
	if len(list) > 0 {
		list[len(list)-1].Header.Set(wire.LogSeqHeader, strconv.FormatUint(uint64(c.at), 10))
	}
	return list
}

func (c change) removed() (subjects []string) {
	for _, id := range c.RemovedTasks {
		subjects = append(subjects, wire.TaskSubject("*", id))
	}
	for _, r := range c.RemovedReceipts {
		if subjects = append(subjects, wire.ReceiptSubject(r.Machine, r.SessionID, r.MessageID)); r.FormerID != "" {
			subjects = append(subjects, wire.ReceiptSubject(r.Machine, r.SessionID, r.FormerID))
		}
	}
	return subjects
}

// Has reports whether the stream holds a view on a subject.
func (v *Views) Has(ctx context.Context, subject string) bool {
	_, err := v.stream.GetLastMsgForSubject(ctx, subject)
	return err == nil
}

// HasReceiptBefore reports whether the stream holds a receipt that was published before a time.
func (v *Views) HasReceiptBefore(ctx context.Context, before events.Time) bool {
	first, err := v.stream.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(wire.ReceiptPrefix+">"))
	return err == nil && events.At(first.Time) < before
}

// Rename deletes the views of sessions and tasks, which the caller publishes again under the machine's new name.
func (v *Views) Rename(ctx context.Context, machine events.Machine) error {
	if err := errors.Join(v.Flush(), purgeForRename(ctx, v.stream)); err != nil {
		return err
	}
	v.machine = machine
	_, err := v.js.UpdateStream(ctx, v.config())
	return err
}

// purgeForRename leaves the receipts, because a durable consumer may not have read them yet.
func purgeForRename(ctx context.Context, stream jetstream.Stream) error {
	return errors.Join(stream.Purge(ctx, jetstream.WithPurgeSubject(wire.SessionPrefix+">")), stream.Purge(ctx, jetstream.WithPurgeSubject(wire.TaskPrefix+">")))
}
