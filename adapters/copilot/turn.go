package copilot

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
)

// turn is one process's work on one prompt. No record ends it: it is complete when
// a model call ends with a reply and asks for no tool.
type turn struct {
	Key   events.TurnKey `msgpack:"k"`
	Since events.Time    `msgpack:"s"`
	// Interaction is the id that most of its records carry, or zero.
	Interaction events.Digest `msgpack:"ia,omitempty"`
	// Steered is the id of its last steer, if that had one of its own.
	Steered events.Digest `msgpack:"st,omitempty"`
	// LastMessage is the record of the input that joined it last. Erased: the file has
	// been replaced, and that record has not been seen again.
	LastMessage events.Digest `msgpack:"i,omitempty"`
	Erased      bool          `msgpack:"e,omitempty"`
	// ChainBroken: one of its records has not named the one before it as its parent.
	ChainBroken bool `msgpack:"g,omitempty"`
	// RecordsLost: some of its records are lost. It may have ended among them, and another begun.
	RecordsLost bool `msgpack:"b,omitempty"`
	// CalledAt is when its last model call began. InCall: that is open.
	CalledAt events.Time `msgpack:"ca,omitempty"`
	InCall   bool        `msgpack:"in,omitempty"`
	// Answer is how its last model call stands.
	Answer answer `msgpack:"a,omitempty"`
	// Spoke: the call has given text, which is in Text if it is wanted as a reply.
	Spoke bool   `msgpack:"sp,omitempty"`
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

func (tn *turn) restart() { tn.Answer, tn.Spoke, tn.Text = pending, false, "" }

// owns reports whether a record carries the turn's id, and foreign whether it carries another.
func (tn *turn) owns(r *record) bool {
	id := r.interaction()
	return id != 0 && (id == tn.Interaction || id == tn.Steered)
}

func (tn *turn) foreign(r *record) bool {
	return tn.Interaction != 0 && r.interaction() != 0 && !tn.owns(r)
}

// steerWithin is how soon after the start of a model call a steer that joins it is recorded.
const steerWithin = 2 * time.Second

// takesUnmarked reports whether a message is a steer of a version that does not mark one.
// That records it between the start of a model call and its request.
func (tn *turn) takesUnmarked(r *record) bool {
	return r.data.Delivery == "" && tn.InCall && tn.Answer == pending && !tn.RecordsLost && r.at.Sub(tn.CalledAt).Abs() < steerWithin
}

func (t *tracker) trackTurn(w *writer, r *record) {
	// An id can change within a turn, but only an unbroken chain shows that it is the same turn.
	if tn := w.Turn; tn != nil && tn.foreign(r) && tn.ChainBroken && r.Type != userMessage {
		tn.RecordsLost = true
		t.begin(w, r)
	}
	switch r.Type {
	case userMessage:
		t.takeMessage(w, r)
	case notification:
		if r.data.Kind.Type != "instruction_discovered" {
			t.takeWakeUp(w, r.message())
		}
	case callStart:
		t.startCall(w, r)
	case sessionError:
		t.fail(w, r)
	case abort:
		t.end(w, aborted(r))
	}
	switch tn := w.Turn; {
	case tn == nil:
	case r.Type == assistantMessage && tn.InCall && !tn.isSyntheticCall(r):
		t.takeAssistantMessage(w, r)
	case r.Type == taskComplete && r.data.Success:
		// In autopilot the reply is a tool call, and no model call follows it.
		tn.Answer = replied
		w.keepReply(r.data.Summary)
	case r.Type == callEnd:
		// A call that failed ends too. The next record says how.
		if tn.InCall = false; tn.Answer == replied {
			t.end(w, events.TurnEnded{At: r.at, Outcome: events.Completed, Reply: tn.Text})
		}
	}
}

func (t *tracker) takeMessage(w *writer, r *record) {
	message, tn := r.message(), w.Turn
	injected := r.data.Delivery == "" && r.data.Source != "" && message.Source != events.FromUser
	switch {
	case injected && r.data.Content == "" && message.Source == events.FromClient:
		return // It is context for the model, such as what the client recalls, and asks nothing.
	case tn == nil && message.Source == events.FromClient:
		t.takeWakeUp(w, message)
		return
	case tn != nil && tn.owns(r) && r.data.Delivery != "idle",
		tn != nil && (r.data.Delivery == "steering" || injected) && (!tn.ChainBroken || !tn.foreign(r)):
		tn.restart()
	case tn != nil && tn.takesUnmarked(r):
		tn.Steered = r.interaction()
	default:
		t.begin(w, r)
		w.AfterBusMessage = w.AfterBusMessage && message.Source == events.FromClient
	}
	w.AfterBusMessage = w.AfterBusMessage || message.Source == events.FromBus
	w.Turn.LastMessage = r.key()
	if t.FirstPrompt == "" && message.Source != events.FromClient {
		t.FirstPrompt = message.Preview
	}
	t.take(w, message)
}

// takeWakeUp takes an input of the client's own, which need not start a turn.
func (t *tracker) takeWakeUp(w *writer, message events.Message) {
	if w.Turn != nil {
		t.take(w, message)
	} else if w.WakeUp == nil {
		w.WakeUp = &message
	}
}

func (t *tracker) take(w *writer, message events.Message) {
	t.Queue.take(message)
	t.emit(events.MessageTaken{Message: message, Turn: w.Turn.Key})
}

// turnKey is the key of a turn that begins with the record.
func (r *record) turnKey() events.TurnKey {
	return events.TurnKey(events.DigestOf(r.ID + strconv.FormatInt(int64(r.at), 10)))
}

func (t *tracker) begin(w *writer, r *record) {
	t.endUnfinished(w, events.TurnEnded{At: r.at, Outcome: events.Interrupted})
	if len(t.busyWriters()) == 0 {
		t.emit(events.TurnStarted{At: r.at})
	}
	w.Turn = &turn{Key: r.turnKey(), Since: r.at, Interaction: r.interaction(), LastMessage: r.key()}
	if w.WakeUp != nil {
		t.take(w, *w.WakeUp)
		w.WakeUp = nil
	}
}

func (t *tracker) startCall(w *writer, r *record) {
	// Calls are counted from 0 for each prompt and each wake-up. The reply to a
	// later one must not complete a turn that stopped without a word.
	if tn := w.Turn; tn == nil || r.data.CallNumber == "0" && (tn.CalledAt != 0 || tn.foreign(r)) {
		t.begin(w, r)
	}
	tn := w.Turn
	if r.interaction() != 0 {
		tn.Interaction = r.interaction()
	}
	tn.CalledAt, tn.InCall = r.at, true
	tn.restart()
}

// isSyntheticCall reports whether a message is the tool call with which the client itself
// reads a finished task's output. That can fall inside a model call.
func (tn *turn) isSyntheticCall(r *record) bool {
	d := &r.data
	return tn.Interaction != 0 && d.Interaction == "" && d.CallNumber == "" && d.Content == "" && len(d.ToolRequests) > 0
}

func (t *tracker) takeAssistantMessage(w *writer, r *record) {
	d, tn := &r.data, w.Turn
	if d.Content == filteredReply {
		t.end(w, events.TurnEnded{At: r.at, Outcome: events.Errored, Error: filteredReply, Incurable: true})
		return
	}
	if strings.TrimSpace(d.Content) != "" && d.Phase != "commentary" {
		tn.Spoke = true
		w.keepReply(d.Content)
	}
	switch {
	case len(d.ToolRequests) > 0 || tn.Answer == usesTool:
		tn.Answer, tn.Text = usesTool, ""
	case d.ChunkIndex < d.ChunkCount-1:
	case tn.Spoke:
		tn.Answer = replied
	default:
		tn.Answer = silent
	}
}

// keepReply holds text for the sender of bus mail. No other reply enters a cursor.
func (w *writer) keepReply(text string) {
	if w.AfterBusMessage {
		w.Turn.Text = events.CutReply(text)
	}
}

func (t *tracker) fail(w *writer, r *record) {
	if w.Turn == nil {
		// A message can fail before it is recorded. Then only the queue has shown it.
		if message, ok := t.Queue.byClientID(r.data.Originating); ok {
			t.begin(w, r)
			t.take(w, message)
			t.end(w, failed(r))
		}
		return
	}
	// Servers and extensions log errors here too, which end nothing.
	if afterCall := w.Turn.CalledAt != 0 && !w.Turn.InCall; afterCall || r.data.Originating != "" || fromModel(r.data.ErrorType) {
		t.end(w, failed(r))
	}
}

// endUnfinished ends a turn that no record has ended.
func (t *tracker) endUnfinished(w *writer, ended events.TurnEnded) {
	tn := w.Turn
	if tn == nil {
		return
	}
	if !tn.InCall && tn.Answer == silent {
		ended = events.TurnEnded{At: ended.At, Outcome: events.Errored, Error: "the model gave no reply"}
	}
	tn.RecordsLost, ended.Overtaken = tn.RecordsLost || w.MayHaveGap, t.LastBegan > tn.Since && len(t.Writers) > 1
	t.end(w, ended)
}

func (t *tracker) end(w *writer, ended events.TurnEnded) {
	tn := w.Turn
	if tn == nil {
		return
	}
	if tn.RecordsLost {
		ended = events.TurnEnded{At: ended.At, Outcome: events.Unconfirmed, Overtaken: ended.Overtaken}
	}
	w.Turn, t.LastBegan, ended.Background = nil, max(t.LastBegan, tn.Since), len(t.Tasks) > 0
	if len(t.busyWriters()) > 0 {
		ended.Only = tn.Key
	}
	t.Waits = slices.DeleteFunc(t.Waits, func(x wait) bool { return x.Agent == 0 && (x.Turn == tn.Key || ended.Only == 0) })
	t.emit(ended)
}
