package driver

import (
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// Stamps tells a survey which sessions have changed. A stamp S is a value that is cheap
// to take, and that changes whenever anything does that Observe reads of a session.
// The zero value is ready, and safe for concurrent use.
type Stamps[S comparable] struct {
	table Table[events.SessionID, stamped[S]]
}

// stamped is a session as it was last surveyed or observed.
type stamped[S comparable] struct {
	stamp S
	known bool
	// unsettled: the session may change although its stamp does not.
	unsettled bool
	// cursor digests the cursor that Observe returned for stamp. It is zero until the stamp has been observed.
	cursor events.Digest
}

func (s stamped[S]) current(now S) bool { return s.known && s.stamp == now && !s.unsettled }

// Changed reports whether a survey must return the session, and notes the stamp so that the next need not.
func (s *Stamps[S]) Changed(id events.SessionID, now S) (changed bool) {
	s.table.Update(id, func(last *stamped[S]) {
		if changed = !last.current(now); changed {
			*last = stamped[S]{stamp: now, known: true}
		}
	})
	return changed
}

// Observed notes the stamp that was taken before a session was read, and the result of reading it.
// racy says that a write may have gone unread without changing the stamp.
func (s *Stamps[S]) Observed(id events.SessionID, stamp S, seen adapters.Observation, racy bool) {
	s.table.Set(id, stamped[S]{stamp, true, racy || seen.More || seen.Again != 0, events.DigestOfBytes(seen.Cursor)})
}

// Covers reports whether Observe has returned this cursor for this stamp, and so has nothing to add.
func (s *Stamps[S]) Covers(id events.SessionID, now S, cursor events.Cursor) bool {
	last := s.table.Get(id)
	return cursor != nil && last.current(now) && last.cursor == events.DigestOfBytes(cursor)
}

// Last returns a session's latest stamp, and whether it has ever been surveyed or observed.
func (s *Stamps[S]) Last(id events.SessionID) (stamp S, known bool) {
	last := s.table.Get(id)
	return last.stamp, last.known
}

// Unsettled returns the sessions that the next survey must return whatever their stamps.
func (s *Stamps[S]) Unsettled() []events.SessionID {
	return s.table.Where(func(last stamped[S]) bool { return last.unsettled })
}

// WatchFor replaces the folders that are watched for an owner, such as a session. A folder
// stays watched while any owner asks for it. The result says that the owner's list has changed.
func (d *Driver) WatchFor(owner string, dirs ...string) (changed bool) {
	d.watching.Lock()
	defer d.watching.Unlock()
	before := d.watched[owner]
	if d.watched[owner] = dirs; len(dirs) == 0 {
		delete(d.watched, owner)
	}
	for _, dir := range dirs {
		d.owners[dir]++
		d.Watch(dir) // Asked again each time, since the folder may not have existed before.
	}
	for _, dir := range before {
		if d.owners[dir]--; d.owners[dir] == 0 {
			delete(d.owners, dir)
			d.Unwatch(dir)
		}
	}
	return !slices.Equal(before, dirs)
}

// Rank orders the copies of a session by what is true of them: each condition outweighs all that follow it.
func Rank(conditions ...bool) (rank int) {
	for _, holds := range conditions {
		if rank *= 2; holds {
			rank++
		}
	}
	return rank
}
