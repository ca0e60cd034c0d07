package livetest

import "github.com/ccbus/ccbus/events"

// DeafHost is an adapter's host that ignores all it is told.
type DeafHost struct{}

// Watch does nothing.
func (DeafHost) Watch(string) {}

// Unwatch does nothing.
func (DeafHost) Unwatch(string) {}

// Touch does nothing.
func (DeafHost) Touch(events.SessionID) {}

// Reply does nothing.
func (DeafHost) Reply(events.SessionID, events.Digest, events.MessageID, string) {}
