package codex

import (
	"cmp"

	"github.com/ccbus/ccbus/events"
)

// subagent is a thread that another started. It has a rollout and a lock of its
// own, but is no session: it only keeps its owner running.
type subagent struct {
	// owner is empty for a helper that Codex runs for itself.
	owner events.SessionID
	// progress is how far it has been read, while it has a lock.
	progress cursor
}

// subagentOf returns nil for a thread that is not known to be one. It needs mu.
func (h *home) subagentOf(id events.SessionID) *subagent {
	parts := h.index.parts(id)
	if len(parts) == 0 && h.threads[id] == nil {
		return nil
	}
	m := h.memoryOf(id)
	if !m.placed && len(parts) > 0 {
		meta, known := parts[0].meta()
		if meta != nil && meta.ID != id && events.SubjectSafe(meta.ID) {
			h.index.drop(parts[0].path)
			h.index.file(meta.ID, parts[0])
			h.host.Touch(meta.ID)
			return h.subagentOf(id)
		}
		if m.placed = known; meta != nil && meta.delegated() {
			m.subagent = &subagent{owner: meta.Parent}
			if meta.Root != "" && meta.Root != meta.ID {
				m.subagent.owner = meta.Root
			}
		}
	}
	return m.subagent
}

// ownerOf returns the session that a thread belongs to. It needs mu.
func (h *home) ownerOf(id events.SessionID) events.SessionID {
	if s := h.subagentOf(id); s != nil {
		return cmp.Or(s.owner, id)
	}
	return id
}

// placeOf is ownerOf for a caller without mu. placed says that the first record has been read.
func (h *home) placeOf(id events.SessionID) (owner events.SessionID, delegated, placed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	owner = h.ownerOf(id)
	m := h.memoryOf(id)
	return owner, m.subagent != nil, m.placed
}

// delegating reports whether a subagent of the session has a task open. One that
// cannot be read to its end may have.
func (h *home) delegating(session events.SessionID, now events.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id := range h.index.locks {
		s := h.subagentOf(id)
		if s == nil || s.owner != session {
			continue
		}
		w := h.writerOf(id)
		if w.State != lockHeld {
			continue
		}
		t := tracker{cursor: s.progress, id: id}
		var err error
		for more := true; more && err == nil; t.events = nil {
			more, err = t.read(t.follow([]folder{{parts: h.index.parts(id)}}))
		}
		s.progress = t.cursor
		if err != nil || t.anyTask(func(k *task) bool { return k.At >= w.takenUp(now) || k.Stepped }) {
			return true
		}
	}
	return false
}
