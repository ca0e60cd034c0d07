package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// Position numbers the log's messages from 1.
type Position uint64

// Log is the one fsynced stream of frames.
type Log struct {
	js     publisher
	stream jetstream.Stream
	// Created is when the stream was made.
	Created time.Time
}

func openLog(ctx context.Context, js publisher) (*Log, error) {
	stream, err := js.Stream(ctx, wire.LogStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name: wire.LogStream, Subjects: []string{wire.LogPrefix + "*"},
			Compression: jetstream.S2Compression, AllowAtomicPublish: true, Duplicates: time.Second,
		})
	}
	if err != nil {
		return nil, err
	}
	return &Log{js, stream, stream.CachedInfo().Created}, nil
}

// Append puts frames on disk in order, and returns the positions of those that it is sure of.
func (l *Log) Append(frames []events.Frame) ([]Position, error) {
	messages := make([]*nats.Msg, len(frames))
	for i, frame := range frames {
		data, err := frame.Encode()
		if err != nil {
			return nil, err
		}
		messages[i] = &nats.Msg{Subject: wire.LogPrefix + string(frame.Session), Data: data}
	}
	var positions []Position
	for len(messages) > 0 {
		count := group(messages)
		last, err := l.js.publish(messages[:count])
		if err != nil {
			return positions, err
		}
		for before := count - 1; before >= 0; before-- {
			positions = append(positions, Position(last)-Position(before))
		}
		messages = messages[count:]
	}
	return positions, nil
}

// Extent describes what the log holds.
type Extent struct {
	First, Last Position
	Frames      uint64
	// Holes counts the positions in between that hold nothing. ccbus leaves none.
	Holes int
}

// Extent asks the server what the log holds.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	stream, err := l.js.Stream(ctx, wire.LogStream)
	if err != nil {
		return Extent{}, err
	}
	state := stream.CachedInfo().State
	return Extent{Position(state.FirstSeq), Position(state.LastSeq), state.Msgs, state.NumDeleted}, nil
}

// Read visits the frames after a position, of one session or with "" of all, until
// visit returns false. NATS does not check reply subjects, so a client can have the
// server answer into the log. What is no frame of its subject comes as the zero frame;
// a copy of a true frame gives itself away by its Seq.
func (l *Log) Read(ctx context.Context, session events.SessionID, after Position, visit func(Position, events.Frame) bool) error {
	config := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(after) + 1}
	if session != "" {
		config.FilterSubject = wire.LogPrefix + string(session)
	}
	var newer error
	err := read(ctx, l.stream, config, func(seq uint64, msg jetstream.Msg) bool {
		frame, err := events.Decode(msg.Data())
		if errors.Is(err, events.ErrNewerFormat) {
			newer = err
			return false
		}
		if msg.Subject() != wire.LogPrefix+string(frame.Session) {
			frame = events.Frame{}
		}
		return visit(Position(seq), frame)
	})
	if err = errors.Join(newer, err); err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	return nil
}

// Purge deletes the log up to and including a position.
func (l *Log) Purge(ctx context.Context, through Position) error {
	return l.stream.Purge(ctx, jetstream.WithPurgeSequence(uint64(through)+1))
}
