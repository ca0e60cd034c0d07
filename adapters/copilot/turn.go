package copilot

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// turn is the work on one prompt. No record ends it: it is complete when a model
// call ends with a reply and asks for no tool.
type turn struct {
	Since events.Time `msgpack:"s"`
	// Runs has one element, or two while a second process works in the same file.
	// The two cannot be told apart in every record, so they end as one turn.
	Runs []run `msgpack:"r"`
	// LastInput is the record of the input that joined it last.
	LastInput events.Digest `msgpack:"i,omitempty"`
	// Called: it has had a model call. InCall: one is open.
	Called bool `msgpack:"c,omitempty"`
	InCall bool `msgpack:"in,omitempty"`
}

// run is one process's part of a turn, and how its last model call stands.
type run struct {
	Interaction events.Digest `msgpack:"i"`
	Mail        bool          `msgpack:"m,omitempty"`
	Answer      answer        `msgpack:"a,omitempty"`
	// Spoke: the call has given text, which is in Text if it is wanted as a reply.
	Spoke bool   `msgpack:"s,omitempty"`
	Text  string `msgpack:"t,omitempty"`
}

// answer is what a model call has come to.
type answer uint8

const (
	pending  answer = iota
	usesTool        // The turn goes on.
	silent          // It asked for no tool, and said nothing.
	replied
)

// filteredReply is what the client records as the model's words when a filter blocked them.
const filteredReply = "The model returned no content because the response was blocked by content filtering."

var noInteraction = events.DigestOf("")

func (r *run) restart() { r.Answer, r.Spoke, r.Text = pending, false, "" }

// run returns the run that a record belongs to.
func (tn *turn) run(r *record) *run {
	if i := tn.find(r); i >= 0 {
		return &tn.Runs[i]
	}
	return &tn.Runs[0]
}

func (tn *turn) find(r *record) int {
	interaction := events.DigestOf(r.data.Interaction)
	return slices.IndexFunc(tn.Runs, func(run run) bool { return run.Interaction == interaction && interaction != noInteraction })
}

func (t *tracker) trackTurn(r *record) {
	switch r.Type {
	case userMessage:
		t.takeMessage(r)
	case notification:
		if r.data.Kind.Type != "instruction_discovered" {
			t.takeOwn(r.input())
		}
	case callStart:
		t.startCall(r)
	case sessionError:
		t.fail(r)
	case abort:
		t.end(aborted(r))
	}
	if t.Turn == nil {
		return
	}
	switch run := t.Turn.run(r); {
	case r.Type == assistantMessage && madeUp(run, r):
	case r.Type == assistantMessage && (t.Turn.InCall || len(t.Turn.Runs) > 1):
		t.hear(run, r)
	case r.Type == taskComplete && r.data.Success && len(t.Turn.Runs) == 1:
		// In autopilot the reply is a tool call, and no model call follows it.
		run.Answer = replied
		t.keep(run, r.data.Summary)
	case r.Type == callEnd:
		t.endCall(r)
	}
}

func (t *tracker) takeMessage(r *record) {
	input := r.input()
	injected := r.data.Delivery == "" && r.data.Source != ""
	switch {
	case t.Turn == nil && input.Source == events.FromClient:
		t.takeOwn(input)
		return
	case t.Turn != nil && (r.data.Delivery == "steering" || injected || t.Turn.find(r) >= 0):
		t.Turn.run(r).restart()
	case t.Turn != nil && t.Shared && len(t.Turn.Runs) == 1:
		t.Turn.Runs = append(t.Turn.Runs, run{Interaction: events.DigestOf(r.data.Interaction)})
	default:
		t.begin(r)
		t.AfterMail = t.AfterMail && input.Source == events.FromClient
	}
	if input.Source == events.FromBus {
		t.AfterMail, t.Turn.run(r).Mail = true, true
	}
	t.Turn.LastInput = r.key()
	t.take(input)
}

// takeOwn takes an input of the client's own, which need not start a turn.
func (t *tracker) takeOwn(input events.Input) {
	if t.Turn != nil {
		t.take(input)
	} else if t.WakeUp == nil {
		t.WakeUp = &input
	}
}

func (t *tracker) take(input events.Input) {
	t.Queue.take(input)
	t.emit(events.InputTaken{Input: input})
}

func (t *tracker) begin(r *record) {
	t.cut(events.TurnEnded{At: r.at, Outcome: events.Interrupted})
	t.Turn = &turn{Since: r.at, Runs: []run{{Interaction: events.DigestOf(r.data.Interaction)}}, LastInput: r.key()}
	t.emit(events.TurnStarted{At: r.at})
	if t.WakeUp != nil {
		t.take(*t.WakeUp)
		t.WakeUp = nil
	}
}

func (t *tracker) startCall(r *record) {
	// Calls are counted from 0 for each prompt and each wake-up. The reply to a
	// later one must not complete a turn that stopped without a word.
	if t.Turn == nil || r.data.CallNumber == "0" && t.Turn.Called && len(t.Turn.Runs) == 1 {
		t.begin(r)
	}
	t.Turn.Called, t.Turn.InCall = true, true
	t.Turn.run(r).restart()
}

// madeUp reports whether a message is the tool call with which the client itself
// reads a finished task's output. That can fall inside a model call.
func madeUp(run *run, r *record) bool {
	d := &r.data
	return run.Interaction != noInteraction && d.Interaction == "" && d.CallNumber == "" && d.Content == "" && len(d.ToolRequests) > 0
}

func (t *tracker) hear(run *run, r *record) {
	d := &r.data
	if d.Content == filteredReply {
		t.end(events.TurnEnded{At: r.at, Outcome: events.Errored, Error: filteredReply, Incurable: true})
		return
	}
	if strings.TrimSpace(d.Content) != "" && d.Phase != "commentary" {
		run.Spoke = true
		t.keep(run, d.Content)
	}
	switch {
	case len(d.ToolRequests) > 0 || run.Answer == usesTool:
		run.Answer, run.Text = usesTool, ""
	case d.ChunkIndex < d.ChunkCount-1:
	case run.Spoke:
		run.Answer = replied
	default:
		run.Answer = silent
	}
}

// keep holds text for the sender of bus mail. No other text enters a cursor.
func (t *tracker) keep(run *run, text string) {
	if t.AfterMail {
		run.Text = events.CutReply(text)
	}
}

func (t *tracker) endCall(r *record) {
	runs := t.Turn.Runs
	t.Turn.InCall = false
	// A call that failed ends too. The next record says how.
	if slices.ContainsFunc(runs, func(run run) bool { return run.Answer != replied }) {
		return
	}
	asked := max(0, slices.IndexFunc(runs, func(run run) bool { return run.Mail }))
	t.end(events.TurnEnded{At: r.at, Outcome: events.Completed, Reply: runs[asked].Text})
}

func (t *tracker) fail(r *record) {
	if t.Turn == nil {
		// A message can fail before it is recorded. Then only the queue has shown it.
		if input, ok := t.Queue.byClientID(r.data.Originating); ok {
			t.begin(r)
			t.take(input)
			t.end(failed(r))
		}
		return
	}
	// Servers and extensions log errors here too, which end nothing.
	if afterCall := t.Turn.Called && !t.Turn.InCall; afterCall || r.data.Originating != "" || fromModel(r.data.ErrorType) {
		t.end(failed(r))
	}
}

// cut ends a turn that no record has ended.
func (t *tracker) cut(ended events.TurnEnded) {
	if t.Turn != nil && !t.Turn.InCall && t.Turn.Runs[0].Answer == silent {
		ended = events.TurnEnded{At: ended.At, Outcome: events.Errored, Error: "the model gave no reply"}
	}
	t.end(ended)
}

func (t *tracker) end(ended events.TurnEnded) {
	if t.Turn == nil {
		return
	}
	ended.Background = len(t.Tasks) > 0
	t.Turn = nil
	t.Waits = slices.DeleteFunc(t.Waits, func(w wait) bool { return w.Agent == 0 })
	t.emit(ended)
}
