package codex

import (
	"cmp"
	"context"
	"fmt"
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
func (v *visit) firstWait(h *home, threads []openCalls) events.Wait {
	slices.SortFunc(threads, func(a, b openCalls) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.thread, b.thread)) })
	for _, open := range threads {
		v.LookAgainIn(min(max(v.Now.Sub(open.at), minAskInterval), maxAskInterval))
		if wait := v.askWait(h, open); wait.Kind != "" {
			return wait
		}
	}
	return events.Wait{}
}

// askWait asks Codex's daemon whether a task's open tool call is waiting for a person. No file shows that.
func (v *visit) askWait(h *home, open openCalls) events.Wait {
	kind, err := h.waitingFor(open.thread)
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

// waitingFor asks Codex's daemon what a thread wants from a person. Once a question has timed out,
// it fails at once and asks in the background, one question at a time, until the daemon responds.
// Otherwise a hung daemon would delay every answer that needs this client's threads to be read.
func (h *home) waitingFor(id events.SessionID) (events.WaitKind, error) {
	ask := func() (events.WaitKind, error) {
		ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
		defer cancel()
		defer func() {
			if h.hungAt.Store(0); ctx.Err() != nil {
				h.hungAt.Store(time.Now().UnixMilli())
			}
		}()
		server, err := h.dialDaemon(ctx)
		if err != nil {
			return "", err
		}
		defer server.close()
		return server.waitingFor(id)
	}
	// While any thread waits, the questions follow each other closely. An older time-out says nothing about now.
	if time.Since(time.UnixMilli(h.hungAt.Load())) > 10*maxAskInterval {
		return ask()
	}
	if h.probing.CompareAndSwap(false, true) {
		go func() {
			defer h.probing.Store(false)
			_, _ = ask() // The thread's next observation asks again.
		}()
	}
	return "", fmt.Errorf("it has not answered within %v", askTimeout)
}
