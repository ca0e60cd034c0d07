package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// wakeRequest is what `ccbus wake` leaves on each message that waits. The messages are its passengers, so
// when the wakes keep failing it is the request that ends, and no message.
type wakeRequest struct {
	Path     string           `msgpack:"path,omitempty"`
	Agent    events.AgentName `msgpack:"agent,omitempty"`
	Failures int              `msgpack:"failures,omitempty"`
	Member   events.Machine   `msgpack:"member,omitempty"`
}

// RequestWake asks for a gone session to be resumed for the mail that waits. [State.Waking] answers it.
type RequestWake struct {
	Session events.SessionID
	// Path is the caller's PATH.
	Path string
	// Agent is the profile to resume it with, if any.
	Agent events.AgentName
	// Member is the other machine that asks, if one does.
	Member events.Machine
}

// mailHolder returns the session that has the mail which is sent to id.
func (st *State) mailHolder(id events.SessionID) *session {
	if s := st.Sessions[id]; !s.Continued {
		return s
	}
	return st.Sessions[st.Successor(id)]
}

func (c RequestWake) decide(d *decision) error {
	s := d.mailHolder(c.Session)
	if err := d.CheckGranted(c.Member); c.Member != "" && err != nil {
		return err
	}
	if err := cmp.Or(checkPath(c.Path), d.checkWakeAgent(s.id, c.Agent)); err != nil || s.executionState().Alive() || s.pendingBusMessages() == 0 {
		return err
	}
	if err := s.refusesWake(); err != nil {
		return err
	}
	d.log(s.id, events.WakeRequested{Path: c.Path, Agent: c.Agent, Member: c.Member})
	return nil
}

// refusesWake says why a session that has mail cannot be woken for it, or returns nil.
func (s *session) refusesWake() error {
	// No new process gets past a message that the client holds, and none is started with nothing to give it.
	stuck := firstOf(s.Pending, func(m *message) bool { return m.Bus != nil && m.State == bus.Held && !m.Woke })
	if stuck == nil && !slices.ContainsFunc(s.Pending, func(m *message) bool { return m.inBus() || m.Woke || s.retractable(m) }) {
		stuck = firstOf(s.Pending, func(m *message) bool { return m.Bus != nil })
	}
	switch state := s.executionState(); {
	case state != bus.Gone:
		return conflict("%s is %s (%s), and only a gone session is woken, since a second process would fork it; its mail waits", label(s.view), state, s.stateReason())
	case s.isMinded():
		return conflict("%s is a worker of the task %s, and only that task resumes it, so that no second worker is in its worktree; see `ccbus task show %[2]s`", label(s.view), s.task.Name)
	case s.Seal.closed():
		return notWhileSealed(s)
	case stuck != nil:
		return conflict("the client itself has message %s, so resume %s in a terminal: %s", stuck.ID, label(s.view), stuck.Explanation.Detail)
	}
	return nil
}

func notWhileSealed(s *session) error {
	return bus.Errorf(bus.CodeSealed, "%s was sealed by %s, and is not woken until `ccbus unseal %s`", label(s.view), s.Seal.By.Label(), s.id)
}

// maxPath is more than any system lets a variable hold.
const maxPath = 128 << 10

func checkPath(path string) error {
	if len(path) > maxPath || strings.ContainsRune(path, 0) {
		return badRequest("the caller's PATH has a NUL byte, or is over 128 KiB")
	}
	return nil
}

// Waking answers a [RequestWake] that has been decided.
func (st *State) Waking(id events.SessionID) bus.Waking {
	s := st.mailHolder(id)
	answer := bus.Waking{IsWaking: s.wakes(), Receipts: []bus.Receipt{}}
	for _, m := range s.Pending {
		if m.Bus != nil {
			answer.Receipts = append(answer.Receipts, st.receipt(m))
		}
	}
	switch name := label(s.view); {
	case s.executionState().Alive():
		answer.Detail = fmt.Sprintf("%s is %s, so it needs no wake", name, s.executionState())
	case !answer.IsWaking:
		answer.Detail = fmt.Sprintf("no mail waits for %s, so it was not woken; `ccbus send --wake` wakes it with a new message", name)
	case s.limited():
		answer.Detail = name + " will be woken when its usage limit resets"
	default:
		answer.Detail = name + " is being woken"
	}
	return answer
}

// wakeForRepeat decides a send with a wake whose message is stored already.
func (d *decision) wakeForRepeat(sent events.BusMessage) error {
	r, _ := d.Receipt(sent.ID)
	r = d.Followed(r)
	switch p, m := d.remoteMessageOf(r), d.busMessages[r.MessageID]; {
	case p != nil && (r.State.Final() || p.Message.Wake && (p.Message.Agent == sent.Agent || r.MessageID != sent.ID)):
	case p != nil:
		return conflict("message %s has gone to machine %s without this --wake; `ccbus wake %s` wakes the session for it", r.MessageID, r.Machine, r.Address())
	case m.State.Final(), m.Bus.Wake && m.Bus.Path == sent.Path && m.Bus.Agent == sent.Agent:
	case !d.Sessions[m.session].Seal.closed():
		if err := d.checkWakeAgent(m.session, sent.Agent); err != nil { // The message may have moved.
			return err
		}
		d.log(m.session, events.WakeRequested{ID: m.ID, Path: sent.Path, Agent: sent.Agent})
	case !m.Bus.Wake, m.Bus.Agent != sent.Agent:
		return notWhileSealed(d.Sessions[m.session])
	}
	return nil
}

// wakeRequested also ends any back-off, since whoever asks may have mended the cause.
func (f *fold) wakeRequested(s *session, e events.WakeRequested) {
	for _, m := range s.Pending {
		switch {
		case m.Bus == nil || e.ID != "" && e.ID != m.ID:
			continue
		case e.ID == "" && !m.Bus.Wake:
			m.WakeRequest = &wakeRequest{Path: e.Path, Agent: e.Agent, Member: e.Member}
		default:
			m.Bus.Wake, m.Bus.Path, m.Bus.Agent, m.WakeRequest = true, e.Path, e.Agent, nil
		}
		if m.WakeFailed = false; s.hasNoProcess() {
			m.NotBefore, m.NotRetracted = 0, ""
		}
	}
}

// requestedWakeFailed counts the failure of a process that was started with m. The request ends where a message with a wake would be nacked.
func (f *fold) requestedWakeFailed(s *session, m *message, why *failure) {
	if m.heldToTheEnd(*why) {
		why.cause, why.incurable = "the woken session held it, and nobody let it in: "+m.Explanation.Detail, true
	}
	m.WakeRequest.Failures++
	m.WakeFailed, m.Cause = true, why.cause
	if m.WakeRequest.Failures < MaxFailures && !why.incurable {
		m.NotBefore = f.now.Add(backoff(m.ID, m.WakeRequest.Failures))
		return
	}
	for _, other := range s.Pending {
		other.WakeRequest = nil
	}
}

// asksForWake reports whether a gone session is resumed for m.
func (m *message) asksForWake() bool { return m.Bus != nil && (m.Bus.Wake || m.WakeRequest != nil) }

// wakeTerms are the PATH and the profile of a process that is woken because m asks for it.
func (m *message) wakeTerms() (path string, agent events.AgentName) {
	if m.WakeRequest != nil {
		return m.WakeRequest.Path, m.WakeRequest.Agent
	}
	return m.Bus.Path, m.Bus.Agent
}
