package mcpserver

import "sync"

// table is a map in which one call leaves something for a later one. It is safe for concurrent use.
type table[K, V comparable] struct {
	mu      sync.Mutex
	entries map[K]V
}

func (t *table[K, V]) get(key K) (V, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	value, ok := t.entries[key]
	return value, ok
}

func (t *table[K, V]) put(key K, value V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries == nil {
		t.entries = map[K]V{}
	}
	t.entries[key] = value
}

// remove deletes an entry, unless another call has replaced its value.
func (t *table[K, V]) remove(key K, value V) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.entries[key] == value {
		delete(t.entries, key)
	}
}
