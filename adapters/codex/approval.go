package codex

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// openCalls locates a thread's tool calls that have no output yet. at is the time of the last.
type openCalls struct {
	thread  events.SessionID
	file    string
	offsets []int64
	at      events.Time
}

// openCallsOf returns the open calls of the latest task that has any, or nothing.
func openCallsOf(thread events.SessionID, tasks []*task) []openCalls {
	for _, k := range slices.Backward(tasks) {
		if k.Calls > 0 {
			return []openCalls{{thread, k.File, slices.Clone(k.CallOffsets), k.CalledAt}}
		}
	}
	return nil
}

// firstWait returns the oldest prompt that is open in a session's threads, which are its own and its subagents'.
func (v *visit) firstWait(h *home, socket string, threads []openCalls) events.Wait {
	slices.SortFunc(threads, func(a, b openCalls) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.thread, b.thread)) })
	for _, open := range threads {
		v.LookAgainIn(min(max(v.Now.Sub(open.at), minAskInterval), maxAskInterval))
		if wait := v.askWait(h, socket, open); wait.Kind != "" {
			return wait
		}
	}
	return events.Wait{}
}

// askWait asks the thread's server whether a task's open tool call is waiting for a person. No file shows that.
func (v *visit) askWait(h *home, socket string, open openCalls) events.Wait {
	kind, err := h.waitingFor(socket, open.thread)
	if v.Look.NoteShortage(err); err != nil {
		v.problem = fmt.Errorf("an approval prompt would be shown as running, because Codex's daemon cannot be asked: %w", err)
	}
	if kind == "" {
		return events.Wait{}
	}
	var calls []adapters.OpenCall
	for _, offset := range open.offsets {
		line, err := tail.LineAt(open.file, offset)
		v.Look.Note(err)
		calls = append(calls, describeCall(line))
	}
	wait := adapters.PermissionWait(calls...)
	if wait.Kind, wait.Since = kind, open.at; kind != events.WaitPermission {
		wait.Tool = ""
	}
	return wait
}

// hang says that the last question to a server timed out.
type hang struct {
	at time.Time
	// probing is set while a question is open in the background.
	probing bool
}

// waitingFor asks a server what a thread wants from a person. Once a question has timed out,
// it fails at once and asks in the background, one question at a time, until the server responds.
// Otherwise a hung server would delay every answer that needs this client's threads to be read.
func (h *home) waitingFor(socket string, id events.SessionID) (events.WaitKind, error) {
	ask := func() (events.WaitKind, error) {
		ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
		defer cancel()
		defer h.locked(func() {
			if delete(h.hangs, socket); ctx.Err() != nil {
				h.hangs[socket] = &hang{at: time.Now()}
			}
		})
		server, err := dial(ctx, socket, busName)
		if err != nil {
			return "", err
		}
		defer server.close()
		return server.waitingFor(id)
	}
	var hung *hang
	h.locked(func() {
		// While any thread waits, the questions follow each other closely. An older time-out says nothing about now.
		maps.DeleteFunc(h.hangs, func(_ string, old *hang) bool { return time.Since(old.at) > 10*maxAskInterval })
		if hung = h.hangs[socket]; hung != nil && !hung.probing {
			hung.probing = true
			go func() { _, _ = ask() }() // The thread's next observation asks again.
		}
	})
	if hung == nil {
		return ask()
	}
	return "", fmt.Errorf("it has not answered within %v", askTimeout)
}
