package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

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
	return &Log{js, stream, stream.CachedInfo().Created}, dropUnfinishedBatch(ctx, stream)
}

// dropUnfinishedBatch deletes the frames of an append whose last frame is missing. At its start the
// server finishes a batch that a crash has cut, from a spare copy. If it cannot, as on a full disk,
// it gives up the copy and keeps the part. The part then counts as damage, and shows in Extent.Holes.
func dropUnfinishedBatch(ctx context.Context, stream jetstream.Stream) error {
	state := stream.CachedInfo().State
	for seq := state.LastSeq; seq >= max(state.FirstSeq, 1); seq-- {
		msg, err := stream.GetMsg(ctx, seq)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		if err != nil || msg.Header.Get(jetstreamext.BatchIDHeader) == "" || msg.Header.Get(jetstreamext.BatchCommitHeader) != "" {
			return err
		}
		if err := stream.DeleteMsg(ctx, seq); err != nil {
			return err
		}
	}
	return nil
}

// Append puts one or more frames on disk, all of them or none, and returns their positions. After an
// error, only the next start can tell which of the two happened.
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
	// Holes counts the positions between First and Last that hold nothing. Only damage leaves one.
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

// Read visits the frames after a position until visit returns false. The session "" means all sessions.
//
// NATS does not check reply subjects, so a client can make the server write an answer into the log.
// Such a message is visited as the zero frame. If it is a copy of a true frame, its Seq is a repeat.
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
