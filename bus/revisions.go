package bus

// rememberedSubjects bounds the memory of a watch, which meets a new subject with each receipt.
const rememberedSubjects = 50_000

// revisions holds the last revision that a watch has yielded on each recent subject. It keeps a view that
// is read twice, or an old view that a client had written into the stream, from counting as a change.
type revisions struct{ recent, older map[string]uint64 }

// advance notes a revision, and reports whether it is new.
func (r *revisions) advance(subject string, revision uint64) bool {
	if revision <= max(r.recent[subject], r.older[subject]) {
		return false
	}
	if r.recent == nil || len(r.recent) == rememberedSubjects {
		r.recent, r.older = map[string]uint64{}, r.recent
	}
	r.recent[subject] = revision
	return true
}
