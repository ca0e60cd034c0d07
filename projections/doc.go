// Package projections folds the log into the views of sessions, receipts and
// claims, and says what is due. It does no I/O and has no clock and no
// goroutine: the same frames always give the same views.
//
// It is not a stable Go API; use package bus, which aliases the view types.
package projections
