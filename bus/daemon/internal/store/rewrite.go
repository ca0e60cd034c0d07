package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// ErrStreamsDown is in the error of a Rewrite after which nothing can be read or written.
var ErrStreamsDown = errors.New("the streams could not be started again")

// Rewrite says what the store is to hold. It serves salvage, retention and forgetting alike.
type Rewrite struct {
	// State writes the fold of the log up to Position, where the log then ends.
	State    func(io.Writer) error
	Position Position
	// The frames up to Purge are dropped, with their views and all views that were published before Before.
	Purge  Position
	Before events.Time
	// Each frame of these sessions is passed through Strip. Of their views, only the last of each session
	// stays, and the last of each message that is final or among the Pending.
	Sessions map[events.SessionID]bool
	Strip    func(events.Frame) events.Frame
	Pending  map[events.MessageID]bool
	// If the Sessions include events.BusSession, only the last view of each of these Tasks stays, and none of another task.
	Tasks map[events.TaskID]bool
}

// Rewrite leaves sound files that hold the state, and of the streams only what r keeps. No byte of
// anything else stays in them. Messages keep their numbers, and so durable consumers their places.
//
// The state is saved first, as both snapshots, so a crash at any later step loses nothing. The streams
// are then stopped for a moment, and clients stay connected.
func (s *Store) Rewrite(ctx context.Context, r Rewrite) error {
	if err := s.setAsideReplacement(); err != nil {
		return err
	}
	format, err := s.storedFormat()
	if err == nil {
		err = s.takeFolder(format)
	}
	if err == nil && s.Damage.Any() {
		err = s.Report.restore()
	}
	if err == nil {
		err = s.saveState(r)
	}
	if err != nil {
		return err
	}
	s.Views.publishing.Lock()
	defer s.Views.publishing.Unlock()
	s.js.running.Lock()
	defer s.js.running.Unlock()
	durables, viewsEnd := s.Views.durables(ctx), s.Views.last
	err = s.whileStopped(func() error {
		return errors.Join(
			s.disableDamagedConsumers(),
			s.Log.files.rewrite(logConfig, uint64(r.Position), uint64(r.Position), r.editFrame),
			s.Views.files.rewrite(s.Views.config(), s.Views.last, s.Views.last, r.editViews()))
	})
	if unopened := s.openStreams(ctx); unopened != nil {
		return errors.Join(ErrStreamsDown, err, unopened)
	}
	for _, config := range durables {
		if _, err := s.Views.stream.CreateConsumer(ctx, config); err != nil {
			s.opts.Logger.Warn("cannot make a consumer again", "consumer", config.Durable, "cause", err)
		}
	}
	if err == nil {
		s.Damage = Damage{}
	}
	return errors.Join(err, s.checkRewritten(r.Position, viewsEnd), s.Conn.Publish(wire.StreamsRestarted, nil))
}

// checkRewritten finds what was deleted in the middle of a rewrite. No later check would, since the files count as they
// were found at its end. A log that has lost its end would give new frames positions that the snapshots cover.
func (s *Store) checkRewritten(logEnd Position, viewsEnd uint64) error {
	if Position(s.ledger.get().LogEnd) >= logEnd && s.Views.last >= viewsEnd && s.base.info != nil {
		return nil
	}
	s.Damage, s.Views.last = Damage{Log: true, Views: true}, max(s.Views.last, viewsEnd)
	return errors.Join(errors.New("files of the store were deleted while it was rewritten"), s.reportHarm([]string{s.Dir}))
}

func (s *Store) saveState(r Rewrite) error {
	if err := s.Save(Base, r.Position, r.State); err != nil {
		return err
	}
	s.base = stampOf(filepath.Join(s.Dir, string(Base)))
	s.ledger.allow(func(m *marks) { m.LogEnd, m.Base, m.Hole = min(m.LogEnd, uint64(r.Position)), r.Position, r.Position })
	// Removing the old snapshot first makes room for the new one.
	return errors.Join(os.RemoveAll(filepath.Join(s.Dir, string(Latest))), s.Save(Latest, r.Position, r.State))
}

// whileStopped runs change while the server has none of the streams' files open. It stops only the account's
// streams, since a server serves each request to JetStream once for each time that it has started JetStream itself.
func (s *Store) whileStopped(change func() error) error {
	account := s.server.GlobalAccount()
	if err := account.DisableJetStream(); err != nil {
		return fmt.Errorf("the server has stopped its streams: %w", err)
	}
	err := change()
	s.js.rearm()
	return errors.Join(err, account.EnableJetStream(nil, nil))
}

func (r Rewrite) editFrame(record *record) bool {
	if Position(record.seq) <= r.Purge {
		return false
	}
	if !r.Sessions[events.SessionID(bytes.TrimPrefix(record.subject, []byte(wire.LogPrefix)))] {
		return true
	}
	frame, err := events.Decode(record.data)
	if err == nil {
		record.data, err = r.Strip(frame).Encode()
	}
	return err == nil
}

// editViews returns an edit that is given the newest view first.
func (r Rewrite) editViews() edit {
	seen := map[string]bool{}
	return func(view *record) bool {
		if events.At(time.Unix(0, view.at)) < r.Before || logSeqOf(view.header) < r.Purge {
			return false
		}
		// A subject ends in a task's id, a session's id, or that and a message's id.
		tokens := strings.Split(string(view.subject), ".")
		id := tokens[len(tokens)-1]
		if bytes.HasPrefix(view.subject, []byte(wire.TaskPrefix)) && r.Sessions[events.BusSession] {
			stays := r.Tasks[events.TaskID(id)] && !seen[wire.TaskPrefix+id]
			seen[wire.TaskPrefix+id] = true
			return stays
		}
		if len(tokens) < 4 || !r.Sessions[events.SessionID(tokens[3])] {
			return true
		}
		superseded := seen[id]
		seen[id] = true
		if superseded || len(tokens) == 4 {
			return !superseded
		}
		var receipt bus.Receipt
		return r.Pending[events.MessageID(id)] || json.Unmarshal(view.data, &receipt) == nil && receipt.State.Final()
	}
}

// logSeqOf returns the log position in a view's stored header, or the highest if it has none.
func logSeqOf(header []byte) Position {
	_, rest, _ := bytes.Cut(header, []byte(wire.LogSeqHeader+": "))
	digits, _, _ := bytes.Cut(rest, []byte("\r"))
	at, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil {
		return math.MaxUint64
	}
	return Position(at)
}

const asidePrefix = "store.replaced-"

// setAsideReplacement moves away a store that somebody has put in the place of this one, since it may be their only copy.
func (s *Store) setAsideReplacement() error {
	if !s.replaced() || stampOf(s.formatPath()).info == nil {
		return nil
	}
	aside := filepath.Join(s.opts.Paths.State, fmt.Sprint(asidePrefix, events.At(time.Now())))
	if err := os.Rename(s.Dir, aside); err != nil {
		return err
	}
	return s.Report.Add("the store that was put in its place is in %s for up to a day; to use that one, run `ccbus stop` before you move it back", s.list([]string{aside}))
}

// RemoveAside deletes the stores that were set aside before a time.
func (s *Store) RemoveAside(before events.Time) error {
	names, err := fs.Glob(os.DirFS(s.opts.Paths.State), asidePrefix+"*")
	for _, name := range names {
		if at, _ := strconv.ParseInt(strings.TrimPrefix(name, asidePrefix), 10, 64); events.Time(at) < before {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.opts.Paths.State, name)))
		}
	}
	return err
}
