package claudesim

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

// Prompt is a message that has reached the model.
type Prompt struct {
	Message
	At        time.Time
	SessionID string
	Absorbed  bool // it joined a running turn
}

// Model decides a turn from its prompt: the last one, if peer messages were
// batched. It may call the session's methods, except Close.
type Model func(Prompt) Turn

// Turn is what the model does, in order. It stops at a step that fails, and
// gets the reply "ok" if it does not end in one.
type Turn []Step

// Step is one part of a Turn.
type Step struct{ run func(*turn) error }

// Wait blocks for as long as a step lasts, or until ctx ends. A nil Wait takes no time.
type Wait func(ctx context.Context)

func (w Wait) run(ctx context.Context) {
	if w != nil {
		w(ctx)
	}
}

// For lasts a fixed time.
func For(d time.Duration) Wait { return func(ctx context.Context) { On(time.After(d))(ctx) } }

// On lasts until ch is closed or yields a value.
func On[T any](ch <-chan T) Wait {
	return func(ctx context.Context) {
		select {
		case <-ch:
		case <-ctx.Done():
		}
	}
}

// Forever lasts until the turn is interrupted or the process ends.
func Forever(ctx context.Context) { <-ctx.Done() }

// Reply answers with text. Only a StopHook should follow it.
func Reply(text string) Step {
	return Step{func(t *turn) error {
		t.transcript.Reply(time.Now(), text)
		t.output, t.replied = true, true
		return nil
	}}
}

// Think is a model call that takes time: the session is busy and writes nothing.
func Think(w Wait) Step {
	return Step{func(t *turn) error {
		t.thinking = true
		defer func() { t.thinking = false }()
		return t.wait(w)
	}}
}

// Tool runs a shell command. Messages that were queued meanwhile join the turn.
func Tool(w Wait) Step { return tool(w, false) }

// Permission is a Tool that waits for approval. Interrupt rejects it.
func Permission(approved Wait) Step { return tool(approved, true) }

func tool(w Wait, ask bool) Step {
	return Step{func(t *turn) error {
		t.transcript.Bash(time.Now(), "make")
		t.output, t.asking = true, ask
		if err := t.wait(w); err != nil {
			return err
		}
		t.asking = false
		t.transcript.BashResult(time.Now(), "done")
		return t.boundary()
	}}
}

// Repeat takes a step again and again, until it fails or the turn is stopped.
func Repeat(step Step) Step {
	return Step{func(t *turn) (err error) {
		for err == nil {
			err = step.run(t)
		}
		return err
	}}
}

// Background leaves a shell running, which wakes the session when w is over.
func Background(w Wait) Step {
	return Step{func(t *turn) error {
		p := t.proc
		id := t.transcript.BackgroundBash(time.Now(), "make watch")
		p.shells++
		t.after(p.ctx, w, func() {
			p.shells--
			t.enqueue(TaskFinished(id))
			t.startNext()
		})
		return t.boundary()
	}}
}

// StopHook continues the turn after a Reply.
func StopHook(feedback string) Step {
	return Step{func(t *turn) error {
		t.transcript.StopHook(time.Now(), feedback)
		return nil
	}}
}

// SendMessage uses the client's own tool to message a session, by name or by
// Address. As with the real tool, success only means that the write succeeded.
func SendMessage(to, text string) Step {
	return Step{func(t *turn) error {
		self := t.proc.entry
		frame := NewFrame(Envelope(addressScheme+self.Socket, self.Name, text))
		frame.From = addressScheme + self.Socket
		var failure error
		if err := t.wait(func(context.Context) { failure = send(t.opts.ConfigDir, to, frame) }); err != nil {
			return err
		}
		t.transcript.SendMessage(time.Now(), to, text, frame.ID, failure)
		return t.boundary()
	}}
}

func send(configDir, to string, frame Frame) error {
	if socket, ok := strings.CutPrefix(to, addressScheme); ok {
		return frame.Send(socket)
	}
	paths, err := filepath.Glob(filepath.Join(configDir, "sessions", "*.json"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		entry, err := ReadEntry(path)
		for retries := 20; err != nil && retries > 0; retries-- {
			time.Sleep(5 * time.Millisecond)
			entry, err = ReadEntry(path)
		}
		if entry.Name == to && frame.Send(entry.Socket) == nil {
			return nil
		}
	}
	return fmt.Errorf("no running session is named %q", to)
}

// Throttle fails the turn with a 429 that is no usage limit.
func Throttle() Step { return failure((*Transcript).Throttle) }

// ServerError fails the turn with a 500.
func ServerError() Step { return failure((*Transcript).ServerError) }

// CutStream fails the turn after part of a reply.
func CutStream(text string) Step {
	return failure(func(t *Transcript, at time.Time) { t.CutStream(at, text) })
}

// UsageLimit fails the turn at a limit, and the client does nothing about it.
// Whether later turns fail too is up to the Model.
func UsageLimit(resetsAt time.Time) Step {
	return failure(func(t *Transcript, at time.Time) { t.UsageLimit(at, resetsAt) })
}

// UsageLimitThenContinue is a UsageLimit after which the client prompts itself
// at the reset. If that is over a day away it opens a menu instead, and the
// queue stalls until Interrupt.
func UsageLimitThenContinue(resetsAt time.Time) Step {
	return Step{func(t *turn) error {
		p, now := t.proc, time.Now()
		t.transcript.UsageLimit(now, resetsAt)
		if resetsAt.Sub(now) > 24*time.Hour {
			p.limitMenu = true
			return errFailed
		}
		t.transcript.ContinueArmed(now, resetsAt)
		if p.disarm != nil {
			p.disarm()
		}
		var armed context.Context
		armed, p.disarm = context.WithCancel(p.ctx)
		t.after(armed, For(resetsAt.Sub(now)), func() {
			p.disarm()
			p.disarm = nil
			t.enqueue(Continuation())
			t.startNext()
		})
		return errFailed
	}}
}

func failure(record func(*Transcript, time.Time)) Step {
	return Step{func(t *turn) error {
		record(t.transcript, time.Now())
		return errFailed
	}}
}
