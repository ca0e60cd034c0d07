package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// A message costs one fsync, and an atomic batch about as much as fewestInBatch of them.
	fewestInBatch = 8
	mostInBatch   = 1000
	batchBytes    = 8 << 20
	// stallTimeout is how long a read waits for a message that the stream says it has.
	stallTimeout = 10 * time.Second
)

// group returns how many of the first messages are best stored at once.
func group(messages []*nats.Msg) int {
	count, size := 0, 0
	for count < min(len(messages), mostInBatch) && size < batchBytes {
		size += len(messages[count].Data)
		count++
	}
	if count < fewestInBatch {
		return 1
	}
	return count
}

// publisher writes to the streams for as long as the disk lets it.
type publisher struct {
	jetstream.JetStream
	writable context.Context
}

// publish stores all of a group or none, and returns the sequence number of its last message.
func (js publisher) publish(group []*nats.Msg) (uint64, error) {
	if len(group) > 1 {
		if err := stage(js.Conn(), group); err != nil {
			return 0, err
		}
	}
	ctx, cancel := context.WithTimeout(js.writable, diskTimeout)
	defer cancel()
	ack, err := js.PublishMsg(ctx, group[len(group)-1], jetstream.WithRetryAttempts(0))
	if err != nil {
		return 0, cmp.Or(context.Cause(js.writable), err)
	}
	return ack.Sequence, nil
}

// chain stores a few messages one by one after a sequence number, and returns how many
// it has. It sends all at once, so that subscribers do not wait for the fsyncs in between.
// Each names the one before it, so that none is stored after one that was refused.
func (js publisher) chain(messages []*nats.Msg, after uint64) (stored int, err error) {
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
	ctx, cancel := context.WithTimeout(js.writable, diskTimeout)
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

// stage makes messages an atomic batch, and sends all but the last, which commits it.
func stage(nc *nats.Conn, messages []*nats.Msg) error {
	id := rand.Text()[:8]
	for i, msg := range messages {
		if msg.Header == nil {
			msg.Header = nats.Header{}
		}
		msg.Header.Set("Nats-Batch-Id", id)
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if i == len(messages)-1 {
			msg.Header.Set("Nats-Batch-Commit", "1")
		} else if err := nc.PublishMsg(msg); err != nil {
			return err
		}
	}
	return nil
}

// read visits a stream's messages in order, until visit returns false or none is left.
func read(ctx context.Context, stream jetstream.Stream, config jetstream.ConsumerConfig, visit func(seq uint64, msg jetstream.Msg) bool) error {
	const page = 512
	config.AckPolicy, config.MemoryStorage, config.InactiveThreshold = jetstream.AckNonePolicy, true, diskTimeout
	consumer, err := stream.CreateConsumer(ctx, config)
	if err != nil {
		return err
	}
	defer stream.DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name) //nolint:errcheck // It expires by itself.
	next, delivered := max(config.OptStartSeq, 1), uint64(0)
	for left := consumer.CachedInfo().NumPending; left > 0 && ctx.Err() == nil; {
		batch, err := consumer.Fetch(int(min(left, page)), jetstream.FetchMaxWait(stallTimeout))
		if err != nil {
			return err
		}
		before := left
		for msg := range batch.Messages() {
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
		// A message that is damaged on disk is counted, and never comes. One that is only late must not pass for that.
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
