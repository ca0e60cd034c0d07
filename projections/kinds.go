package projections

import "github.com/ccbus/ccbus/events"

// kind is one kind of thing that the log keeps. Each kind declares its own in its file,
// and leaves out the functions that it does not need.
type kind struct {
	// apply folds in an event from a session's frame, and applyToBus one from a frame of
	// events.BusSession. Both are given every such event, and pass over those of other kinds.
	apply      func(f *fold, s *session, e events.Event)
	applyToBus func(f *fold, e events.Event)
	// finish runs at the end of each frame, and reports what the frame changed.
	finish func(f *fold, changes *Changes)
	// prune forgets the settled history from before a time that shows in no session's view.
	prune func(st *State, before events.Time)
	// entities lists the things of this kind for which a step may fall due.
	entities func(st *State) []Entity
}

var kinds = []kind{workerKind, questionKind, sessionKind, stallKind, busMessageKind, moveKind, pingKind, keyKind, sealKind, barrierKind, claimKind, bidKind, remoteMessageKind, remoteBarrierKind, revocationKind, settingsKind, taskKind, taskOrderKind, alertKind, accountKind, requestKind}

// Entities returns everything for which a step may fall due.
func (st *State) Entities() (all []Entity) {
	for _, k := range kinds {
		if k.entities != nil {
			all = append(all, k.entities(st)...)
		}
	}
	return all
}
