package store

import (
	"cmp"
	"context"
	"errors"
	"sort"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Sought is what Seek finds.
type Sought struct {
	Created time.Time
	// Next is the first message that the reader has not had. Gone means that it has left the stream.
	Next uint64
	Gone bool
}

// Seek finds the message that follows a place. A stream that has lost its end gives the
// same numbers to new messages, and their later times tell them from those that the reader has had.
func (v *Views) Seek(ctx context.Context, place bus.Place) (Sought, error) {
	v.js.running.RLock()
	defer v.js.running.RUnlock()
	stream, err := v.js.Stream(ctx, wire.ViewsStream)
	if err != nil {
		return Sought{}, err
	}
	// from returns the first message that has a number or a higher one, or nil.
	from := func(seq uint64) *jetstream.RawStreamMsg {
		msg, failure := stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(">"))
		if !errors.Is(failure, jetstream.ErrMsgNotFound) {
			err = cmp.Or(err, failure)
		}
		return msg
	}
	info := stream.CachedInfo()
	had := min(place.Sequence, info.State.LastSeq)
	next := had + 1
	sort.Search(int(had), func(i int) bool {
		msg := from(uint64(i) + 1)
		if msg == nil || msg.Sequence > had {
			return true
		}
		if msg.Time.After(place.At) {
			next = msg.Sequence
		}
		return msg.Time.After(place.At)
	})
	msg := from(next)
	return Sought{info.Created, next, next <= info.State.LastSeq && (msg == nil || msg.Sequence != next)}, err
}
