package claudesim

import (
	"context"
	"errors"
	"slices"
	"time"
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
	// inherits is set when Esc stopped the turn before. The client then writes
	// that turn's marker after this one's prompt.
	inherits bool
}

func isClear(in Input) bool { return in == Typed(clearCommand) }

func (s *Session) enqueue(in Input) {
	p := s.proc
	s.transcript.Enqueue(time.Now(), in)
	p.queue = append(p.queue, in)
	slices.SortStableFunc(p.queue, func(a, b Input) int { return a.Priority.rank() - b.Priority.rank() })
	if in.Priority == Now && p.turn != nil && p.turn.thinking {
		p.turn.cancel(errPreempted)
	}
}

// pump starts the next turn if it can. Adjacent peer messages share one.
func (s *Session) pump() {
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

func (s *Session) begin(inputs []Input) {
	if isClear(inputs[0]) {
		s.flush()
		s.newTranscript()
		s.transcript.Cleared(time.Now())
		return
	}
	p := s.proc
	t := &turn{Session: s, typed: inputs[0].Origin == OriginHuman}
	t.ctx, t.cancel = context.WithCancelCause(p.ctx)
	p.turn = t
	s.after(p.ctx, nil, func() {
		defer t.cancel(nil)
		if err := t.run(inputs); p.alive() {
			t.end(err)
		}
	})
}

func (t *turn) run(inputs []Input) error {
	inputs, err := t.admit(inputs, (*Transcript).HookBlocked)
	if err != nil {
		return err
	}
	if len(inputs) > 0 {
		if inputs[0].Origin == OriginContinuation {
			t.transcript.ContinueFired(time.Now())
		}
		t.transcript.Prompt(time.Now(), inputs...)
	}
	if t.inherits {
		t.transcript.Interrupt(time.Now())
	}
	if len(inputs) == 0 {
		return errRefused
	}
	steps, err := t.plan(inputs)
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

func (t *turn) plan(inputs []Input) (steps Turn, err error) {
	prompts := t.show(inputs, false)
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
	t.publish() // idle flickers even if more is queued
	t.pump()
	if marker {
		p.turn.inherits = true
	}
}

// wait lets go of the lock while w runs, and returns what stopped the turn, if anything.
func (t *turn) wait(w Wait) error {
	t.unlock()
	w.run(t.ctx)
	t.mu.Lock()
	return context.Cause(t.ctx)
}

// admit returns the inputs that the prompt hook lets through, and records the
// others. It fails only if the process ends meanwhile.
func (t *turn) admit(inputs []Input, blocked func(*Transcript, time.Time, Input, string)) ([]Input, error) {
	if t.opts.PromptHook == nil {
		return inputs, nil
	}
	p := t.proc
	var admitted []Input
	for _, in := range inputs {
		var refusal error
		if err := t.wait(func(context.Context) { refusal = t.opts.PromptHook(in) }); !p.alive() {
			return nil, err
		}
		if refusal != nil {
			blocked(t.transcript, time.Now(), in, refusal.Error())
		} else {
			admitted = append(admitted, in)
		}
	}
	return admitted, nil
}

// boundary follows a tool's result: queued input joins the turn, or ends it.
func (t *turn) boundary() error {
	t.output = true
	p := t.proc
	if len(p.queue) > 0 && p.queue[0].Priority == Now {
		return errPreempted
	}
	var joining, staying []Input
	for _, in := range p.queue {
		if in.Priority == Later || isClear(in) {
			staying = append(staying, in)
		} else {
			joining = append(joining, in)
		}
	}
	p.queue = staying
	joining, err := t.admit(joining, (*Transcript).HookBlockedMidTurn)
	for _, in := range joining {
		t.transcript.Absorb(time.Now(), in)
	}
	t.show(joining, true)
	return err
}

// show logs inputs as having reached the model.
func (t *turn) show(inputs []Input, absorbed bool) []Prompt {
	first := len(t.prompts)
	for _, in := range inputs {
		t.prompts = append(t.prompts, Prompt{Input: in, At: time.Now(), SessionID: t.transcript.sessionID, Absorbed: absorbed})
	}
	return t.prompts[first:]
}
