package copilot

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// turn is one process's work on one prompt or wake-up. No record marks its end: it is completed when a model call
// ends with a reply and asks for no tool.
type turn struct {
	Key   events.TurnKey `msgpack:"k"`
	Since events.Time    `msgpack:"s"`
	// Interaction is the interaction id that most of the turn's records carry, or zero.
	Interaction events.Digest `msgpack:"ia,omitempty"`
	// Steered is the interaction id of the turn's last steer, in versions that give a steer an id of its own.
	Steered events.Digest `msgpack:"st,omitempty"`
	// LastMessage is the key of the record of the last message that joined the turn. Erased: the transcript
	// has been replaced, and that record has not been found in the new one so far.
	LastMessage events.Digest `msgpack:"i,omitempty"`
	Erased      bool          `msgpack:"e,omitempty"`
	// ChainBroken: one of the turn's records did not name the record before it as its parent.
	ChainBroken bool `msgpack:"g,omitempty"`
	// RecordsLost: the turn may have ended, and another begun, in records that are missing. It can only end as unconfirmed.
	RecordsLost bool `msgpack:"b,omitempty"`
	// CalledAt is when the turn's last model call began. InCall: that call has not ended.
	CalledAt events.Time `msgpack:"ca,omitempty"`
	InCall   bool        `msgpack:"in,omitempty"`
	// Answer is what the last model call has given so far.
	Answer answer `msgpack:"a,omitempty"`
	// Spoke: the last model call has given text. Text holds it only if the sender of a bus message is to get the reply.
	Spoke bool   `msgpack:"sp,omitempty"`
	Text  string `msgpack:"t,omitempty"`
	// Calls are the tool calls since the last model call began. Denied is the first tool that needed a person, and had none.
	Calls  adapters.Calls `msgpack:"tc,omitempty"`
	Denied string         `msgpack:"dn,omitempty"`
}

// answer is the result of a model call.
type answer uint8

const (
	pending  answer = iota
	usesTool        // The model asked for a tool, so the turn continues.
	silent          // The model asked for no tool, and said nothing.
	replied
)

// filteredReply is what the client records as the model's words when a filter blocked them.
const filteredReply = "The model returned no content because the response was blocked by content filtering."

func (tn *turn) restart() { tn.Answer, tn.Spoke, tn.Text = pending, false, "" }

// owns reports whether a record carries the turn's interaction id, and foreign whether it carries a different one.
func (tn *turn) owns(r *record) bool {
	id := r.interaction()
	return id != 0 && (id == tn.Interaction || id == tn.Steered)
}

func (tn *turn) foreign(r *record) bool {
	return tn.Interaction != 0 && r.interaction() != 0 && !tn.owns(r)
}

// steerWithin is how soon after the start of a model call a steer that joins it is recorded.
const steerWithin = 2 * time.Second

// takesUnmarked reports whether a message is a steer, in versions that do not mark steers. Those versions record
// a steer just after the start of a model call, before the model has answered.
func (tn *turn) takesUnmarked(r *record) bool {
	return r.data.Delivery == "" && tn.InCall && tn.Answer == pending && !tn.RecordsLost && r.at.Sub(tn.CalledAt).Abs() < steerWithin
}

func (t *tracker) trackTurn(w *writer, r *record) {
	// The interaction id can change within a turn. After a break in the chain of parents, a new id may be a new turn.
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
		ended := aborted(r)
		ended.Exited = w.Held && ended.Outcome == events.Interrupted
		t.end(w, ended)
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
		// A failed call has an end record too. The record after it gives the error.
		if tn.InCall = false; tn.Answer == replied {
			t.end(w, events.TurnEnded{At: r.at, Outcome: events.Completed, Reply: tn.Text, Denied: tn.Denied})
		}
	}
}

func (t *tracker) takeMessage(w *writer, r *record) {
	message, tn := r.message(), w.Turn
	injected := r.data.Delivery == "" && r.data.Source != "" && message.Source != events.FromUser
	switch {
	case injected && r.data.Content == "" && message.Source == events.FromClient:
		return // This is context that the client adds for the model, such as memories, and needs no answer.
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

// takeWakeUp handles a message from the client itself. With no turn open, the first such message is kept for the next turn.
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

// turnKey is the key of a turn that begins with this record.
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
	// The client numbers model calls from 0 for each prompt and each wake-up. So a second call 0 starts a new turn,
	// whose reply must not complete an earlier turn that stopped without one.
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

// isSyntheticCall reports whether an assistant.message record is the tool call that the client itself writes, to read
// a finished task's output. It can appear inside a model call, but is not the model's answer.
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

// keepReply keeps the model's text if the sender of a bus message is to get it. No other reply is stored in a cursor.
func (w *writer) keepReply(text string) {
	if w.AfterBusMessage {
		w.Turn.Text = events.CutReply(text)
	}
}

func (t *tracker) fail(w *writer, r *record) {
	if w.Turn == nil {
		// A message can fail before it is recorded. Then it is known only from the queue.
		id := r.data.Originating
		if i := slices.IndexFunc(t.Queue.Items, func(item queueItem) bool { return item.ClientID == id }); i >= 0 && id != "" {
			message := t.Queue.Items[i].Message
			t.begin(w, r)
			t.take(w, message)
			t.end(w, failed(r))
		}
		return
	}
	// MCP servers and extensions also write session.error records, which end no turn.
	if afterCall := w.Turn.CalledAt != 0 && !w.Turn.InCall; afterCall || r.data.Originating != "" || slices.Contains(modelErrorTypes, r.data.ErrorType) {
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
