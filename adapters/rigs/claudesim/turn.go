package claudesim

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
)

const clearCommand = "/clear"

var (
	errInterrupted = errors.New("interrupted by Esc")
	errPreempted   = errors.New("cut short by an urgent message")
	errFailed      = errors.New("the model call failed")
	errRefused     = errors.New("refused by the prompt hook")
)

// turn is a running turn. Its methods hold the session's lock, except inside wait.
type turn struct {
	*Session
	ctx    context.Context
	cancel context.CancelCauseFunc

	typed    bool // a person's prompt started it
	output   bool // the model has written something
	replied  bool // the last step was a Reply
	thinking bool
	asking   bool
	// afterEsc is set when Esc stopped the previous turn. The client then writes
	// that turn's interrupt marker after this turn's prompt.
	afterEsc bool
}

func isClear(msg Message) bool { return msg == Typed(clearCommand) }

func (s *Session) enqueue(msg Message) {
	p := s.proc
	s.transcript.Enqueue(time.Now(), msg)
	p.queue = append(p.queue, msg)
	slices.SortStableFunc(p.queue, func(a, b Message) int { return a.Priority.rank() - b.Priority.rank() })
	if msg.Priority == Now && p.turn != nil && p.turn.thinking {
		p.turn.cancel(errPreempted)
	}
}

// startNext starts the next turn, unless the session is occupied. Adjacent peer messages share a turn.
func (s *Session) startNext() {
	for p := s.proc; !p.occupied() && len(p.queue) > 0; {
		n := 1
		for head := p.queue[0]; head.Origin == OriginPeer && n < len(p.queue) &&
			p.queue[n].Origin == OriginPeer && p.queue[n].Priority.rank() == head.Priority.rank(); {
			n++
		}
		batch := slices.Clone(p.queue[:n])
		p.queue = p.queue[n:]
		for range batch {
			s.transcript.Dequeue(time.Now())
		}
		s.begin(batch)
	}
}

func (s *Session) begin(msgs []Message) {
	if isClear(msgs[0]) {
		s.flush()
		s.newTranscript(uuid.NewString())
		s.transcript.Cleared(time.Now())
		return
	}
	p := s.proc
	t := &turn{Session: s, typed: msgs[0].Origin == OriginHuman}
	t.ctx, t.cancel = context.WithCancelCause(p.ctx)
	p.turn = t
	s.after(p.ctx, nil, func() {
		defer t.cancel(nil)
		if err := t.run(msgs); p.alive() {
			t.end(err)
		}
	})
}

func (t *turn) run(msgs []Message) error {
	msgs, err := t.admit(msgs, (*Transcript).HookBlocked)
	if err != nil {
		return err
	}
	if len(msgs) > 0 {
		if msgs[0].Origin == OriginContinuation {
			t.transcript.ContinueFired(time.Now())
		}
		t.transcript.Prompt(time.Now(), msgs...)
	}
	if t.afterEsc {
		t.transcript.Interrupt(time.Now())
	}
	if len(msgs) == 0 {
		return errRefused
	}
	steps, err := t.plan(msgs)
	if err != nil {
		return err
	}
	for _, step := range steps {
		t.replied = false
		if err := step.run(t); err != nil {
			return err
		}
	}
	if !t.replied {
		return Reply("ok").run(t)
	}
	return nil
}

func (t *turn) plan(msgs []Message) (steps Turn, err error) {
	prompts := t.show(msgs, false)
	switch {
	case len(t.script) > 0:
		steps, t.script = t.script[0], t.script[1:]
	case t.opts.Model != nil:
		err = t.wait(func(context.Context) { steps = t.opts.Model(prompts[len(prompts)-1]) })
		return steps, err
	}
	return steps, context.Cause(t.ctx)
}

func (t *turn) end(err error) {
	p := t.proc
	if err == nil {
		t.transcript.EndTurn(time.Now())
	}
	marker := errors.Is(err, errInterrupted)
	switch {
	case marker && t.typed && !t.output:
		t.transcript.Withdraw()
		marker = false
	case marker && (len(p.queue) == 0 || isClear(p.queue[0]) || p.holdDialog()):
		t.transcript.Interrupt(time.Now())
		marker = false
	}
	p.turn = nil
	t.publish() // The registry shows idle for a moment, even if more is queued.
	t.startNext()
	if marker {
		p.turn.afterEsc = true
	}
}

// wait lets go of the lock while w runs, and returns what stopped the turn, if anything.
func (t *turn) wait(w Wait) error {
	t.unlock()
	w.run(t.ctx)
	t.mu.Lock()
	return context.Cause(t.ctx)
}

// admit returns the messages that the prompt hook lets through, and records the
// others. It fails only if the process ends meanwhile.
func (t *turn) admit(msgs []Message, blocked func(*Transcript, time.Time, Message, string)) ([]Message, error) {
	if t.opts.PromptHook == nil {
		return msgs, nil
	}
	p := t.proc
	var admitted []Message
	for _, msg := range msgs {
		var refusal error
		if err := t.wait(func(context.Context) { refusal = t.opts.PromptHook(msg) }); !p.alive() {
			return nil, err
		}
		if refusal != nil {
			blocked(t.transcript, time.Now(), msg, refusal.Error())
		} else {
			admitted = append(admitted, msg)
		}
	}
	return admitted, nil
}

// boundary runs after a tool's result. Queued messages join the turn there, or an urgent one ends it.
func (t *turn) boundary() error {
	t.output = true
	p := t.proc
	if len(p.queue) > 0 && p.queue[0].Priority == Now {
		return errPreempted
	}
	var joining, staying []Message
	for _, msg := range p.queue {
		if msg.Priority == Later || isClear(msg) {
			staying = append(staying, msg)
		} else {
			joining = append(joining, msg)
		}
	}
	p.queue = staying
	joining, err := t.admit(joining, (*Transcript).HookBlockedMidTurn)
	for _, msg := range joining {
		t.transcript.Absorb(time.Now(), msg)
	}
	t.show(joining, true)
	return err
}

// show notes that messages have reached the model.
func (t *turn) show(msgs []Message, absorbed bool) []Prompt {
	first := len(t.prompts)
	for _, msg := range msgs {
		t.prompts = append(t.prompts, Prompt{Message: msg, At: time.Now(), SessionID: t.transcript.sessionID, Absorbed: absorbed})
	}
	return t.prompts[first:]
}
