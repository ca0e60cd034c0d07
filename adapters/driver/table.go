package driver

import (
	"maps"
	"sync"
)

// Table is a map that is safe for concurrent use. The zero value is ready.
// The functions that its methods take must not use the same table.
type Table[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Get returns a key's value, or the zero value.
func (t *Table[K, V]) Get(key K) V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.values[key]
}

// Update changes a key's value in one step. A new key starts with the zero value.
func (t *Table[K, V]) Update(key K, change func(*V)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[K]V{}
	}
	value := t.values[key]
	change(&value)
	t.values[key] = value
}

// Set stores a value.
func (t *Table[K, V]) Set(key K, value V) { t.Update(key, func(v *V) { *v = value }) }

// Delete removes a key.
func (t *Table[K, V]) Delete(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.values, key)
}

// SetIf stores a value if keep is true, and otherwise deletes the key.
func (t *Table[K, V]) SetIf(keep bool, key K, value V) {
	if keep {
		t.Set(key, value)
	} else {
		t.Delete(key)
	}
}

// All returns a copy of the map.
func (t *Table[K, V]) All() map[K]V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.values)
}

// Where returns the keys whose values match, in no order.
func (t *Table[K, V]) Where(match func(V) bool) (keys []K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, value := range t.values {
		if match(value) {
			keys = append(keys, key)
		}
	}
	return keys
}
