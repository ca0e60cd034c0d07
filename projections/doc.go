// Package projections holds every rule of ccbus, as three pure functions of a [State]:
//
//   - [State.Decide] turns a [Command] into frames of events, or refuses it.
//   - [State.Apply] folds a frame into the state, and returns the views that changed.
//   - [State.Due] gives the next [Step] for an [Entity]: events to log, and an [Effect] to run.
//
// The package does no I/O and has no clock and no goroutine, so the same frames always
// give the same views. It is not a stable Go API; use package bus.
package projections
