package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

// BatchCost is about how many single writes take as long as one atomic batch. A caller with fewer
// frames than that, which need not be stored together, is faster if it appends them one by one.
const BatchCost = 8

// stallTimeout is how long a read waits for a message that the stream says it has.
const stallTimeout = 10 * time.Second

// publisher writes to the streams.
type publisher struct {
	jetstream.JetStream
	// running is held by a reader of the log, and exclusively while the streams are stopped.
	running sync.RWMutex
	writes  atomic.Pointer[latch]
}

// latch ends once the disk has refused a write.
type latch struct {
	context.Context
	refuse context.CancelCauseFunc
}

// rearm lets writes begin, or begin again once the streams have been restarted.
func (js *publisher) rearm() {
	ctx, refuse := context.WithCancelCause(context.Background())
	js.writes.Store(&latch{ctx, refuse})
}

func (js *publisher) writable() context.Context { return js.writes.Load().Context }

// publish stores all of the messages or none, and returns the sequence number of the last.
func (js *publisher) publish(messages []*nats.Msg) (uint64, error) {
	ctx, cancel := context.WithTimeout(js.writable(), diskTimeout)
	defer cancel()
	if len(messages) == 1 {
		ack, err := js.PublishMsg(ctx, messages[0], jetstream.WithRetryAttempts(0))
		if err != nil {
			return 0, cmp.Or(context.Cause(js.writable()), err)
		}
		return ack.Sequence, nil
	}
	// Only the commit is waited for. It fails if any message before it did.
	ack, err := jetstreamext.PublishMsgBatch(ctx, js, messages, jetstreamext.BatchFlowControl{AckFirst: false})
	if err != nil {
		return 0, cmp.Or(context.Cause(js.writable()), err)
	}
	return ack.Sequence, nil
}

// chain stores a few messages one by one after a sequence number, and returns how many it has
// stored. It sends them all at once, so that subscribers do not wait for the fsyncs in between.
// Each message names the one before it, so that none is stored after one that was refused.
func (js *publisher) chain(messages []*nats.Msg, after uint64) (stored int, err error) {
	var acks []jetstream.PubAckFuture
	var previous string
	for i, msg := range messages {
		id := rand.Text()[:12]
		ack, err := js.PublishMsgAsync(&nats.Msg{Subject: msg.Subject, Data: msg.Data, Header: maps.Clone(msg.Header)}, jetstream.WithRetryAttempts(0),
			jetstream.WithExpectLastSequence(after+uint64(i)), jetstream.WithExpectLastMsgID(previous), jetstream.WithMsgID(id))
		if err != nil {
			return 0, err
		}
		acks, previous = append(acks, ack), id
	}
	ctx, cancel := context.WithTimeout(js.writable(), diskTimeout)
	defer cancel()
	for _, ack := range acks {
		select {
		case <-ack.Ok():
			stored++
		case refusal := <-ack.Err():
			err = cmp.Or(err, refusal)
		case <-ctx.Done():
			return stored, context.Cause(ctx)
		}
	}
	return stored, err
}

// read visits a stream's messages in order, until visit returns false or none is left.
func read(ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig, visit func(seq uint64, msg jetstream.Msg) bool) error {
	// A page is in memory several times over, and each of its messages may hold a body.
	// So a page is long only after one that was light.
	const shortPage, longPage, lightBytes = 16, 64, 1 << 20
	config.AckPolicy, config.MemoryStorage, config.InactiveThreshold = jetstream.AckNonePolicy, true, diskTimeout
	consumer, err := stream.CreateConsumer(ctx, config)
	if err != nil {
		return err
	}
	defer stream.DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name) //nolint:errcheck // An unused consumer expires.
	next, delivered, page := max(config.OptStartSeq, 1), uint64(0), uint64(shortPage)
	for left := consumer.CachedInfo().NumPending; left > 0 && ctx.Err() == nil; {
		batch, err := consumer.Fetch(int(min(left, page)), jetstream.FetchMaxWait(stallTimeout))
		if err != nil {
			return err
		}
		before, size := left, 0
		for msg := range batch.Messages() {
			size += len(msg.Data())
			meta, err := msg.Metadata()
			if delivered++; err != nil || meta.Sequence.Consumer != delivered {
				return cmp.Or(err, errStalled)
			}
			if left, next = min(left-1, meta.NumPending), meta.Sequence.Stream+1; !visit(meta.Sequence.Stream, msg) || left == 0 {
				return nil
			}
		}
		if err := batch.Error(); err != nil {
			return err
		}
		if page = longPage; size > lightBytes {
			page = shortPage
		}
		// A message that is damaged on disk counts as pending and never comes. Looking it up tells damage from delay.
		if left == before {
			if _, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(cmp.Or(config.FilterSubject, ">"))); !errors.Is(err, jetstream.ErrMsgNotFound) {
				return cmp.Or(err, errStalled)
			}
			return nil
		}
	}
	return ctx.Err()
}

var errStalled = errors.New("the server has not delivered a message that it holds")
