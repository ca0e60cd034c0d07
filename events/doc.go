// Package events is the client-neutral vocabulary of ccbus and its stored
// encoding. Adapters and the daemon say what happened in these terms, and
// package projections folds them into views.
//
// It is not a stable Go API; use package bus. The encoding is stable: a kind's
// name and a field's msgpack key are never reused for another meaning.
package events
