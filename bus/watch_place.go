package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// This file keeps a watch's place in the stream of views.

// seek finds the place to go on from, and returns the stream with the place at its end.
func (w *watcher) seek(ctx context.Context, nc *nats.Conn) (_ jetstream.Stream, end Place, err error) {
	var refusal error
	// A watch that has had everything, and has kept its connection, cannot be behind the retention.
	if w.begun && w.idleOn != nc {
		if refusal = w.rewind(ctx); refusal != nil && (!errors.Is(refusal, ErrStaleCursor) || w.opts.Cursor != "") {
			return nil, end, refusal
		}
	}
	stream, end, err := endOfViews(ctx, nc)
	if err != nil {
		return nil, end, err
	}
	w.idleOn = nil
	replaced := !end.StreamCreated.Equal(w.StreamCreated) || end.Sequence < w.Sequence
	switch {
	case !w.begun, refusal != nil && !w.opts.Receipts:
		w.startAt(end)
	case refusal != nil && replaced:
		// The current views have no final receipts, so the new stream is read from its start.
		w.startAt(Place{StreamCreated: end.StreamCreated, At: end.At, LogSeq: end.LogSeq})
	case refusal != nil:
		err = refusal
	case replaced:
		err = errStreamsStopped // The next try asks the daemon.
	}
	return stream, end, err
}

// rewind has the daemon check the watch's place.
func (w *watcher) rewind(ctx context.Context) error {
	sequel, err := call(ctx, w.client, seekVerb, w.Place)
	if err == nil && sequel.Sequence <= w.Sequence {
		w.Sequence, w.revisions = sequel.Sequence-1, revisions{}
	}
	return err
}

// startAt has the watch give the current views, and then the changes after a place.
func (w *watcher) startAt(place Place) {
	w.progress, w.revisions, w.begun, w.told = progress{Place: place, opening: true}, revisions{}, true, false
}

// pass moves the watch's place past a message.
func (w *watcher) pass(msg jetstream.Msg, meta *jetstream.MsgMetadata) {
	w.Sequence, w.At = meta.Sequence.Stream, meta.Timestamp
	if at, err := strconv.ParseUint(msg.Headers().Get(wire.LogSeqHeader), 10, 64); err == nil {
		w.LogSeq = at
	}
}

// endOfViews returns the stream of views, and the place at which a reader has had all that it holds now.
func endOfViews(ctx context.Context, nc *nats.Conn) (jetstream.Stream, Place, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, Place{}, err
	}
	log, err := js.Stream(ctx, wire.LogStream)
	if err != nil {
		return nil, Place{}, fmt.Errorf("open the log: %w", err)
	}
	views, err := js.Stream(ctx, wire.ViewsStream)
	if err != nil {
		return nil, Place{}, fmt.Errorf("open the stream of views: %w", err)
	}
	info := views.CachedInfo()
	return views, Place{info.Created, info.State.LastSeq, info.TimeStamp, log.CachedInfo().State.LastSeq}, nil
}

// resolve returns the session that the watch is narrowed to. A cursor must be of that session, since a
// name may have passed to another one while the changes of the first went unseen.
func (w *watcher) resolve(ctx context.Context) (Session, error) {
	detail, err := w.client.Get(ctx, w.opts.Session)
	if err == nil && w.session != "" && w.session != detail.SessionID {
		err = Errorf(CodeStaleCursor, "the cursor is of the session %s, and %.80q now means %s; name the first by its id, or watch without the cursor",
			w.session, w.opts.Session, detail.SessionID)
	}
	if err == nil {
		w.session, w.task = detail.SessionID, detail.TaskID
	}
	return detail.Session, err
}
