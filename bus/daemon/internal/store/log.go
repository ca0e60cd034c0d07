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
	js     *publisher
	stream jetstream.Stream
	files  *folder
	ledger *ledger
	// Created is when the stream was made.
	Created time.Time
}

var logConfig = jetstream.StreamConfig{
	Name: wire.LogStream, Subjects: []string{wire.LogPrefix + "*"},
	Compression: jetstream.S2Compression, AllowAtomicPublish: true, Duplicates: time.Second,
}

func (l *Log) open(ctx context.Context) (err error) {
	if l.stream, err = l.js.Stream(ctx, wire.LogStream); errors.Is(err, jetstream.ErrStreamNotFound) {
		l.stream, err = l.js.CreateStream(ctx, logConfig)
	}
	if err != nil {
		return err
	}
	found, err := l.files.inspect()
	if err != nil {
		return err
	}
	state := l.stream.CachedInfo().State
	l.ledger.note(func(m *marks) { m.LogEnd, m.Hole = state.LastSeq, Position(max(found.hole+1, state.FirstSeq)-1) })
	return nil
}

// Append puts one or more frames on disk, all of them or none, and returns their positions. After an
// error, only the next start or a Rewrite settles which of the two happened. The frames are safe once Check has found no damage.
func (l *Log) Append(frames []events.Frame) ([]Position, error) {
	messages := make([]*nats.Msg, len(frames))
	for i, frame := range frames {
		data, err := frame.Encode()
		if err != nil {
			return nil, err
		}
		messages[i] = &nats.Msg{Subject: wire.LogPrefix + string(frame.Session), Data: data}
	}
	last, err := l.js.publish(messages)
	if err != nil {
		return nil, err
	}
	l.files.grew(last)
	l.ledger.note(func(m *marks) { m.LogEnd = last })
	positions := make([]Position, len(frames))
	for i := range positions {
		positions[i] = Position(last) - Position(len(frames)-1-i)
	}
	return positions, nil
}

// Extent describes what the log holds.
type Extent struct {
	First, Last Position
	Frames      uint64
}

// Extent asks the server what the log holds.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	l.js.running.RLock()
	defer l.js.running.RUnlock()
	stream, err := l.js.Stream(ctx, wire.LogStream)
	if err != nil {
		return Extent{}, err
	}
	state := stream.CachedInfo().State
	return Extent{Position(state.FirstSeq), Position(state.LastSeq), state.Msgs}, nil
}

// Read visits the frames after a position until visit returns false. The session "" means all sessions.
//
// NATS does not check reply subjects, so a client can make the server write an answer into the log.
// Such a message is visited as the zero frame. If it is a copy of a true frame, its Seq is a repeat.
func (l *Log) Read(ctx context.Context, session events.SessionID, after Position, visit func(Position, events.Frame) bool) error {
	config := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(after) + 1}
	if session != "" {
		config.FilterSubject = wire.LogPrefix + string(session)
	}
	l.js.running.RLock()
	defer l.js.running.RUnlock()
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
