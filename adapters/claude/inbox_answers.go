package claude

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

// maxExpected is more than a client holds or queues.
const maxExpected = 256

// sentLetter is mail that this run of the daemon has handed over.
type sentLetter struct {
	input events.Message
	at    events.Time
	// held: the client has said that it holds it.
	held bool
}

// answer is a client's word that some mail has not gone straight into its queue.
type answer struct {
	input events.Message
	// held and letIn tell of a hold's start and of its release. Otherwise there is a reason.
	held, letIn bool
	reason      events.Reason
	cause       string
	// The word came to this listener, at this address.
	listener track.Listener
	address  string
}

func (n answer) apply(t *track.Tracker, now events.Time) {
	// A daemon that has restarted knows the attempt only of what is held.
	if n.input.Attempt == 0 {
		n.input.Attempt = t.HeldAttempt(n.input.ID)
	}
	if n.cause == "" && t.Gate != events.GateRefuse {
		n.cause = track.UnseenSetting(events.GateRefuse)
	}
	switch n.input.At = now; {
	case n.input.Attempt == 0:
	case n.letIn:
		t.HeardLetIn(n.input)
	case n.held:
		t.HeardHeld(n.input, n.address, n.listener)
	default:
		t.TurnedAway(n.input, n.reason, n.cause)
	}
}

// hear takes a control frame that came to an address. session sent it, if that is known.
func (b *inboxes) hear(f frame, session events.SessionID, address string) {
	n := answer{listener: b.listener(), address: address}
	switch {
	case f.Status == "held":
		n.held = true
	case f.Status == "delivered":
		n.letIn = true
	case f.Status == "denied":
		n.reason, n.cause = events.ReasonRefused, "a person declined it"
	case f.Status == "expired" && f.Detail == "refused":
		n.reason = events.ReasonRefused
	case f.Status == "dropped":
		n.reason, n.cause = events.ReasonDropped, "the session's guard dropped it: "+events.Preview(f.DropReason)
	case f.Status == "expired":
		n.reason = events.ReasonExpired
	default:
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range append(f.Dropped, f.Original) {
		n.input = events.Message{ID: id, Source: events.FromBus}
		to := session
		for addressee, letters := range b.expected {
			for i, letter := range letters {
				if letter.input.ID == id {
					n.input, to, letters[i].held = letter.input, addressee, letter.held || n.held
				}
			}
		}
		if n.letIn {
			// A hold that is over before it was observed would outlast the record of its release.
			b.heard[to] = slices.DeleteFunc(b.heard[to], func(earlier answer) bool { return earlier.held && earlier.input.ID == id })
		}
		if to != "" && len(b.heard[to]) < maxExpected {
			b.heard[to] = append(b.heard[to], n)
			b.adapter.host.Touch(to)
		}
	}
}

func (b *inboxes) expect(letter events.Delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	letters := b.expected[letter.To]
	sent := sentLetter{input: events.Message{ID: letter.ID, Source: events.FromBus, Attempt: letter.Attempt}, at: events.At(time.Now())}
	b.expected[letter.To] = append(letters[max(len(letters)+1-maxExpected, 0):], sent)
}

// sent returns the letter that an input of a session is, or the zero letter.
func (b *inboxes) sent(id events.SessionID, in events.Message) sentLetter {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, letter := range b.expected[id] {
		if letter.input.ID == in.ID && letter.input.Attempt == in.Attempt {
			return letter
		}
	}
	return sentLetter{}
}

// answers returns what a session has said since the last call.
func (b *inboxes) answers(id events.SessionID) []answer {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.heard, id)
	return b.heard[id]
}

func (b *inboxes) forget(id events.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.expected, id)
}

// handOn has what is said about a session's letters go to the one that /clear has replaced it with.
func (b *inboxes) handOn(from, to events.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.expected[to] = append(b.expected[from], b.expected[to]...)
	delete(b.expected, from)
}
