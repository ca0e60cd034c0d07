package hubwire

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

// Stored is a message that was read from a stream.
type Stored struct {
	*nats.Msg
	Seq uint64
	// At is when the hub stored it, by the hub's clock.
	At time.Time
}

const (
	pageMessages = 512
	pageBytes    = 4 << 20
	readTimeout  = 5 * time.Second
)

// Read yields the messages of a stream that match filter, oldest first, and ends
// with the first error. It needs no consumer. A replica that lags may answer, so
// the newest messages can be missing. orbit.go's GetBatch would take a time-out for the stream's end.
func Read(ctx context.Context, nc *nats.Conn, stream, filter string) iter.Seq2[Stored, error] {
	return readFrom(ctx, nc, stream, filter, `"seq":1`)
}

// ReadSince is Read for the messages that were stored since a time of the hub's clock.
func ReadSince(ctx context.Context, nc *nats.Conn, stream, filter string, since time.Time) iter.Seq2[Stored, error] {
	return readFrom(ctx, nc, stream, filter, fmt.Sprintf(`"start_time":%q`, since.UTC().Format(time.RFC3339Nano)))
}

// readFrom takes the field of the first request that says where to begin.
func readFrom(ctx context.Context, nc *nats.Conn, stream, filter, start string) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		for from, more := start, true; more; {
			var page []Stored
			var err error
			if page, more, err = readPage(ctx, nc, stream, filter, from); err != nil {
				yield(Stored{}, fmt.Errorf("reading the stream %s: %w", stream, err))
				return
			}
			for _, stored := range page {
				if from = fmt.Sprint(`"seq":`, stored.Seq+1); !yield(stored, nil) {
					return
				}
			}
		}
	}
}

func readPage(ctx context.Context, nc *nats.Conn, stream, filter, from string) (page []Stored, more bool, err error) {
	answers := make(chan *nats.Msg, pageMessages+1)
	inbox, err := nc.ChanSubscribe(nc.NewInbox(), answers)
	if err != nil {
		return nil, false, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only when the connection, and so the inbox, is gone.
	request := fmt.Appendf(nil, `{%s,"next_by_subj":%q,"batch":%d,"max_bytes":%d}`, from, filter, pageMessages, pageBytes)
	if err := nc.PublishRequest(directGet+stream, inbox.Subject, request); err != nil {
		return nil, false, err
	}
	for {
		select {
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		case <-time.After(readTimeout):
			return nil, false, nats.ErrTimeout
		case msg := <-answers:
			if stored, ok := storedIn(msg); ok {
				page = append(page, stored)
				continue
			}
			switch status := msg.Header.Get("Status"); status {
			case "204":
				return page, msg.Header.Get("Nats-Num-Pending") != "0" && len(page) > 0, nil
			case "404":
				return nil, false, nil
			case "503":
				return nil, false, errors.New("the hub does not serve it now") // The stream is missing, or none of its nodes is ready.
			default:
				return nil, false, fmt.Errorf("the server answered %s %s", status, msg.Header.Get("Description"))
			}
		}
	}
}

// storedIn takes each header's last value: the server adds its own after the publisher's.
func storedIn(msg *nats.Msg) (Stored, bool) {
	last := func(name string) string {
		values := msg.Header.Values(name)
		if len(values) == 0 {
			return ""
		}
		return values[len(values)-1]
	}
	seq, seqErr := strconv.ParseUint(last("Nats-Sequence"), 10, 64)
	at, atErr := time.Parse(time.RFC3339Nano, last("Nats-Time-Stamp"))
	msg.Subject = last("Nats-Subject")
	return Stored{Msg: msg, Seq: seq, At: at}, seqErr == nil && atErr == nil
}
