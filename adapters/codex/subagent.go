package codex

import (
	"slices"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// subagent is a thread that another thread started. It has its own rollout and lock, but is not listed as a
// session: while it works, its owner counts as running.
type subagent struct {
	// owner is empty for a thread that Codex starts for its own purposes.
	owner events.SessionID
	// progress is how far the subagent's rollout has been read. It is read only while the subagent's lock is held.
	progress cursor
}

// subagentOf returns nil unless the thread's first record shows that it is a subagent. The caller must hold h.mu.
func (h *home) subagentOf(look *tail.Look, id events.SessionID) *subagent {
	if s, metaRead := h.subagents[id]; metaRead || len(h.index.rollouts[id]) == 0 {
		return s
	}
	first := h.index.filesOf(id)[0]
	switch meta, known := first.meta(look); {
	case meta != nil && meta.ID != id && events.SubjectSafe(meta.ID):
		h.index.drop(first.path)
		h.index.file(meta.ID, first)
		h.host.Touch(meta.ID)
		return h.subagentOf(look, id)
	case meta != nil && meta.delegated() && meta.Root != "" && meta.Root != meta.ID:
		h.subagents[id] = &subagent{owner: meta.Root}
	case meta != nil && meta.delegated():
		h.subagents[id] = &subagent{owner: meta.Parent}
	case known:
		h.subagents[id] = nil
	}
	s := h.subagents[id]
	if s != nil && s.owner != "" {
		h.owned[s.owner] = append(h.owned[s.owner], id)
	}
	return s
}

// subagentsOf returns the known subagents of a thread, and theirs. The caller must hold h.mu.
func (h *home) subagentsOf(id events.SessionID) []events.SessionID {
	all := []events.SessionID{id}
	for i := 0; i < len(all); i++ {
		all = append(all, slices.DeleteFunc(slices.Clone(h.owned[all[i]]), func(each events.SessionID) bool { return each == id })...)
	}
	return all[1:]
}

// ownerOf returns the session that a subagent works for, or else the thread itself, whose visit then meets any failure. The caller must hold h.mu.
func (h *home) ownerOf(id events.SessionID) events.SessionID {
	// In older versions a subagent of a subagent names only its parent.
	const maxDepth = 16
	for range maxDepth {
		s := h.subagentOf(new(tail.Look), id)
		if s == nil || s.owner == "" {
			break
		}
		id = s.owner
	}
	return id
}

// delegating reports whether a subagent of the session has a task open, or has a rollout that cannot be read to its end.
// It also returns their open tool calls. holder is the session's process, in which its subagents run too.
func (h *home) delegating(look *tail.Look, session events.SessionID, holder int, now events.Time) (busy bool, calls []openCalls) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := range h.index.locks {
		var first tail.Look
		s := h.subagentOf(&first, id)
		if first.Err() == nil && (s == nil || s.owner != session) {
			continue
		}
		w := h.lockOf(look, id)
		if w.State != lockHeld || s == nil && w.PID != holder {
			continue
		}
		if look.Fail(first.Err()); s == nil {
			return true, calls // Only its first record would show whose subagent it is, if anyone's.
		}
		t := tracker{cursor: s.progress, id: id, look: look}
		var err error
		for more := true; more && err == nil; t.events = nil {
			more, err = t.read(t.filesToRead([]folder{{files: h.index.filesOf(id)}}))
		}
		if look.Note(err); look.Err() != nil {
			t.cursor = cursor{} // What was read may rest on the failure.
		}
		s.progress = t.cursor
		open := slices.DeleteFunc(slices.Clone(t.Tasks), func(k *task) bool { return k.At < w.loadedAt(look, now) && !k.ClockSetBack })
		busy, calls = busy || err != nil || len(open) > 0, append(calls, openCallsOf(id, open)...)
	}
	return busy, calls
}
