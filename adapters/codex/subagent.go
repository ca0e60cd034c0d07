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
	files := h.index.filesOf(id)
	if len(files) == 0 && h.threads[id] == nil {
		return nil
	}
	m := h.cacheOf(id)
	if !m.metaRead && len(files) > 0 {
		meta, known := files[0].meta()
		if meta != nil && meta.ID != id && events.SubjectSafe(meta.ID) {
			h.index.drop(files[0].path)
			h.index.file(meta.ID, files[0])
			h.host.Touch(meta.ID)
			return h.subagentOf(id)
		}
		if m.metaRead = known; meta != nil && meta.delegated() {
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

// ownership is ownerOf for a caller without mu. placed says that the first record has been read.
func (h *home) ownership(id events.SessionID) (owner events.SessionID, delegated, metaRead bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	owner = h.ownerOf(id)
	m := h.cacheOf(id)
	return owner, m.subagent != nil, m.metaRead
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
		w := h.lockOf(id)
		if w.State != lockHeld {
			continue
		}
		t := tracker{cursor: s.progress, id: id}
		var err error
		for more := true; more && err == nil; t.events = nil {
			more, err = t.read(t.filesToRead([]folder{{files: h.index.filesOf(id)}}))
		}
		s.progress = t.cursor
		if err != nil || t.anyTask(func(k *task) bool { return k.At >= w.loadedAt(now) || k.ClockSetBack }) {
			return true
		}
	}
	return false
}
