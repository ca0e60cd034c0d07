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

// Compute changes a key's value in one step, and deletes the key unless change returns true.
// A new key starts with the zero value.
func (t *Table[K, V]) Compute(key K, change func(*V) (keep bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[K]V{}
	}
	if value := t.values[key]; change(&value) {
		t.values[key] = value
	} else {
		delete(t.values, key)
	}
}

// Update is Compute for a key that is always kept.
func (t *Table[K, V]) Update(key K, change func(*V)) {
	t.Compute(key, func(v *V) bool { change(v); return true })
}

// Set stores a value.
func (t *Table[K, V]) Set(key K, value V) { t.SetIf(true, key, value) }

// SetIf stores a value if keep is true, and otherwise deletes the key.
func (t *Table[K, V]) SetIf(keep bool, key K, value V) {
	t.Compute(key, func(v *V) bool { *v = value; return keep })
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

// Replace makes values the table's content, and returns the keys that [Differing] gives for the old and the new.
func (t *Table[K, V]) Replace(values map[K]V, equal func(a, b V) bool) []K {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := t.values
	t.values = values
	return Differing(before, values, equal)
}

// Differing returns the keys that only one map has, or whose values are not equal.
func Differing[K comparable, V any](before, after map[K]V, equal func(a, b V) bool) (keys []K) {
	for key, value := range after {
		if was, known := before[key]; !known || !equal(was, value) {
			keys = append(keys, key)
		}
	}
	for key := range before {
		if _, still := after[key]; !still {
			keys = append(keys, key)
		}
	}
	return keys
}
