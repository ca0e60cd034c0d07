package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// Damage says which parts of the store have been found damaged, and reported.
type Damage struct {
	// Log means that the log and the base snapshot no longer give the state.
	Log bool
	// Views means that views may be missing from their stream.
	Views bool
}

// Any reports whether the store needs a Rewrite.
func (d Damage) Any() bool { return d.Log || d.Views }

// Unreadable reports whether an error of Load is the system's, and so says nothing about the snapshot's content.
func Unreadable(err error) bool {
	_, failed := errors.AsType[*fs.PathError](err)
	return failed || errors.Is(err, events.ErrNewerFormat)
}

// mend makes the streams' files sound before the server opens them, and keeps every sound record.
// What a crash has left of an append that nobody was told of is removed, and is no damage.
func (s *Store) mend() error {
	noted := s.ledger.load()
	m := s.ledger.get()
	log, logErr := s.Log.files.inspect()
	views, viewsErr := s.Views.files.inspect()
	base, baseFaults, baseErr := s.checkBase()
	if err := errors.Join(logErr, viewsErr, baseErr, s.disableDamagedConsumers()); err != nil {
		return err
	}
	newHole := Position(log.hole) > m.Hole
	logFaults, viewsFaults := s.Log.files.faults(log, m.LogEnd), s.Views.files.faults(views, m.ViewsEnd)
	if len(logFaults) == 0 && noted && newHole {
		logFaults = []string{s.Log.files.dir}
	}
	if faults := slices.Concat(baseFaults, logFaults, viewsFaults); len(faults) > 0 {
		if err := s.Report.Add("%s was found damaged or missing at a start, and ccbus has kept all of it that was sound", s.list(faults)); err != nil {
			return err
		}
	}
	s.Damage = Damage{Log: len(baseFaults)+len(logFaults) > 0 || Position(log.hole) > base, Views: len(viewsFaults) > 0}
	s.ledger.note(func(m *marks) { m.Base = max(m.Base, base) })
	if len(logFaults) > 0 || log.torn || log.unfinished || log.closed || log.whole < log.last || newHole {
		logErr = s.Log.files.rewrite(logConfig, log.whole, max(log.whole, m.LogEnd), keepAll)
	}
	if s.Damage.Views || views.torn || views.unfinished {
		viewsErr = s.Views.files.rewrite(s.Views.config(), views.last, max(views.last, m.ViewsEnd), keepAll)
	}
	if s.Damage.Log && viewsErr == nil {
		// Revisions may go back with the frames that are lost. A watcher starts afresh on a stream that is new.
		viewsErr = s.Views.files.writeMeta(s.Views.config())
	}
	return errors.Join(logErr, viewsErr)
}

// checkBase returns the position of the base snapshot, and its path if it is damaged or has gone.
func (s *Store) checkBase() (at Position, faults []string, err error) {
	seen := stampOf(filepath.Join(s.Dir, string(Base)))
	base, err := s.Load(Base, func(io.Reader) error { return nil })
	switch {
	case Unreadable(err):
		return 0, nil, err
	case err != nil || base.Through < s.ledger.get().Base:
		return base.Through, []string{seen.path}, nil
	}
	s.base = seen
	return base.Through, nil, nil
}

// BasePosition returns the position up to which the base snapshot should have the log.
func (s *Store) BasePosition() Position { return s.ledger.get().Base }

// Depth says how much Check looks at.
type Depth int

const (
	// LogOnly is what the next start needs in order to have every frame. It reads only files that look changed.
	LogOnly Depth = iota
	// WithViews adds the stream of views.
	WithViews
	// EveryByte also reads the files that look as they did.
	EveryByte
)

// ErrNotHeld wraps an error of Options.Hold. Nothing may then be written.
var ErrNotHeld = errors.New("the daemon has lost its state folder")

// Check looks for files that were deleted, replaced or damaged under the running server. It
// reports them, and sets Damage. An error means that it cannot tell.
func (s *Store) Check(depth Depth) error {
	if s.opts.Hold != nil {
		if err := s.opts.Hold(); err != nil {
			return fmt.Errorf("%w: %w", ErrNotHeld, err)
		}
	}
	if s.Damage.Any() {
		return nil
	}
	faults, err := s.checkLog(depth)
	damage := Damage{Log: len(faults) > 0}
	if err == nil && (depth > LogOnly || damage.Log) {
		var more []string
		more, err = s.checkViews(depth)
		faults, damage.Views = append(faults, more...), len(more) > 0
	}
	if len(faults) == 0 {
		return err
	}
	if s.replaced() {
		faults, damage.Views = []string{s.Dir}, true
	}
	s.Damage = damage
	return s.reportHarm(faults)
}

// reportHarm reports files that were harmed under the running server.
func (s *Store) reportHarm(faults []string) error {
	s.opts.Logger.Warn("the store is damaged", "files", faults)
	return s.Report.Add("%s was deleted, replaced or damaged under the running daemon, which writes the store again from memory and so loses no message", s.list(faults))
}

// replaced reports whether the store's folder is no longer the one that was opened.
func (s *Store) replaced() bool {
	opened, err := s.dir.Stat()
	now := stampOf(s.Dir).info
	return err != nil || now == nil || !os.SameFile(opened, now)
}

func (s *Store) checkLog(depth Depth) (faults []string, err error) {
	if !s.format.holds() {
		seen := stampOf(s.formatPath())
		if format, err := s.storedFormat(); err != nil {
			return nil, err
		} else if format != events.Version || s.replaced() {
			return []string{seen.path}, nil
		}
		s.format = seen
	}
	if depth == EveryByte || !s.base.holds() {
		if _, faults, err = s.checkBase(); err != nil || len(faults) > 0 {
			return faults, err
		}
	}
	f, m := s.Log.files, s.ledger.get()
	if depth == EveryByte {
		f.blocks = nil
	} else if f.unchanged() {
		return nil, nil
	}
	found, err := f.inspect()
	if err != nil {
		return nil, err
	}
	if found.last > m.LogEnd {
		// A client can have the server write an answer into the log. Any other record is not of this log.
		extent, err := s.Log.Extent(context.Background())
		if err != nil {
			return nil, err
		}
		m.LogEnd = uint64(extent.Last)
	}
	if faults = f.faults(found, m.LogEnd); len(faults) == 0 && (found.torn || found.last > m.LogEnd || Position(found.hole) > m.Hole) {
		faults = []string{f.dir}
	}
	f.sound = len(faults) == 0
	return faults, nil
}

func (s *Store) checkViews(depth Depth) ([]string, error) {
	v := s.Views
	v.publishing.Lock()
	defer v.publishing.Unlock()
	if depth == EveryByte {
		v.files.blocks = nil
	} else if v.files.unchanged() {
		return nil, nil
	}
	found, err := v.files.inspect()
	if err != nil {
		return nil, err
	}
	faults := v.files.faults(found, v.last)
	v.files.sound = len(faults) == 0
	return faults, nil
}

// list names files by their paths in the state folder.
func (s *Store) list(files []string) string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i], _ = filepath.Rel(s.opts.Paths.State, file) // Each is in that folder.
	}
	return strings.Join(names, " and ")
}
