package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// CheckMove refuses a request that names both messages and a session to take them from, or neither.
func CheckMove(request bus.MoveRequest) error {
	switch {
	case (len(request.IDs) == 0) == (request.From == ""):
		return badRequest("name either the messages to move, or the session to take them from")
	case len(request.IDs) > MaxPending:
		return badRequest("at most %d messages can be moved at once", MaxPending)
	}
	return nil
}

// Move gives pending bus messages to another session: all of them in their order, or none. If a client has one
// in its queue, the decision only asks for that one back (see take_back.go), and the command is to be repeated.
type Move struct {
	Key events.RequestKey
	By  events.Party
	// Receipts name the messages. If there are none, all of From's are meant.
	Receipts []bus.Receipt
	From     bus.Session
	To       Destination
	// HandBack is set in place of To if By's machine asks for its messages back.
	HandBack *HandBack
	// Waits and Waiting are the waits that are in progress.
	Waits   Waits
	Waiting []ReceiptWait
	// Asked is the message that this request has last asked back.
	Asked events.MessageID
}

func (c Move) decide(d *decision) error {
	if len(d.movedBy(c.Key))+len(d.movedAwayBy(c.Key)) > 0 {
		return nil
	}
	if err := c.checkSessions(d.State); err != nil {
		return err
	}
	list := c.messages(d.State)
	if err := c.checkMessages(d, list); err != nil {
		return err
	}
	if slices.ContainsFunc(list, (*message).inClient) {
		return d.askBack(list, c.Asked)
	}
	if c.To.Machine != d.machine {
		c.moveAway(d, list)
		return nil
	}
	to := d.Sessions[d.Successor(c.To.SessionID)]
	for i, m := range list {
		if i == 0 || m.session != list[i-1].session {
			d.log(m.session)
		}
		frame := &d.frames[len(d.frames)-1]
		frame.Events = append(frame.Events, events.Moved{ID: m.ID, To: to.id, As: ResendID(d.receipt(m)), By: c.By, Request: c.Key})
	}
	return nil
}

// checkMessages refuses messages that the caller may not move, that their client may still run, or that their new session would not take.
func (c Move) checkMessages(d *decision, list []*message) error {
	var mail []events.BusMessage
	for _, m := range list {
		refusal := d.checkMayRedirect(c.By, m)
		if c.To.Machine != d.machine {
			refusal = checkLeaves(m, c.By, c.HandBack)
		}
		if err := cmp.Or(refusal, d.Sessions[m.session].checkMovable(m, d.now)); err != nil {
			return err
		}
		mail = append(mail, *m.Bus)
	}
	if c.HandBack != nil {
		return nil
	}
	return cmp.Or(d.checkTakes(c.To, mail), c.checkWaits(d.State, list, d.Successor(c.To.SessionID)))
}

// checkPending refuses to move a message that has ended.
func checkPending(r bus.Receipt, to string) error {
	switch {
	case r.State == bus.Nacked:
		return conflict("message %[1]s is nacked already; `ccbus resend %[1]s --to %[2]s` sends it there", r.MessageID, to)
	case r.State.Final():
		return conflict("message %s is %s already", r.MessageID, r.State)
	}
	return nil
}

// checkSessions refuses what the request names, whatever the state of the clients.
func (c Move) checkSessions(st *State) error {
	to := st.Successor(c.To.SessionID)
	if c.From.Machine == c.To.Machine && to != "" && st.Successor(c.From.SessionID) == to {
		return badRequest("both are the session %s; if another session has the same name, give its id", to)
	}
	for _, r := range c.Receipts {
		r = st.Followed(r)
		switch m := st.messageOf(r); {
		case st.hasArrived(r, c.To.Session), c.HandBack != nil && r.ResentAs == awayID(r.MessageID):
		case r.Machine != st.machine:
			return hasLeftMachine(r)
		case r.State.Final():
			return checkPending(r, cmp.Or(string(to), "SESSION"))
		case m == nil || m.Bus == nil:
			return conflict("message %s did not come through ccbus, so only its client has it", r.MessageID)
		case st.Successor(r.SessionID) == to:
			return badRequest("message %s is for the session %s already", r.MessageID, to)
		case st.Sessions[m.session].keeps(m):
			return conflict("message %s is a notice or a barrier's final message, and is of use only to its own session", r.MessageID)
		}
	}
	return nil
}

func hasLeftMachine(r bus.Receipt) error {
	return conflict("the message has moved on to machine %s, as message %s; name that one", r.Machine, r.MessageID)
}

// keeps reports whether a bus message would mean nothing to another session.
func (s *session) keeps(m *message) bool {
	return m.isNotice() || s.Seal.Barrier != nil && s.Seal.Barrier.finalID() == m.ID
}

// messages returns the pending bus messages that have yet to move, in the order in which they would have been delivered.
func (c Move) messages(st *State) (list []*message) {
	var sources []events.SessionID
	if from := c.From.SessionID; from != "" {
		sources = append(sources, from, st.Successor(from))
	}
	named := map[events.MessageID]bool{}
	for _, r := range c.Receipts {
		if r = st.Followed(r); st.Successor(r.SessionID) != st.Successor(c.To.SessionID) {
			named[r.MessageID], sources = true, append(sources, r.SessionID)
		}
	}
	sources = slices.Compact(slices.Sorted(slices.Values(sources)))
	for _, id := range sources {
		for i, s := 0, st.Sessions[id]; s != nil && i < len(s.Pending); i++ {
			if m := s.Pending[i]; m.Bus != nil && !s.keeps(m) && (len(c.Receipts) == 0 || named[m.ID]) {
				list = append(list, m)
			}
		}
	}
	if len(sourcesOf(list)) > 1 {
		slices.SortStableFunc(list, func(a, b *message) int { return cmp.Compare(a.SentAt, b.SentAt) })
	}
	return list
}

func sourcesOf(list []*message) (sources []events.SessionID) {
	for _, m := range list {
		if !slices.Contains(sources, m.session) {
			sources = append(sources, m.session)
		}
	}
	return sources
}

// checkMovable refuses a message, pending or nacked, that the session's client may still run.
func (s *session) checkMovable(m *message, now events.Time) error {
	mayRun := func(why string) error {
		return conflict("nothing was moved, since %s may still run message %s: %s; press Esc there, or exit it, and try again", label(s.view), m.ID, why)
	}
	switch {
	case m.Attempts > 0 && (s.Unread != nil || s.Unrepaired):
		return conflict("nothing was moved: %s has had message %s, and what became of it is not known until its files have been read", label(s.view), m.ID)
	case m.Retraction != nil && !m.isAskedBack():
		return conflict("nothing was moved: message %s is being withdrawn", m.ID)
	case m.AwaitsContinue, m.Sequel == sequelAnnounced:
		return mayRun("the client is set to continue its turn by itself")
	case m.Sequel == sequelRunning:
		return mayRun("the client is going on with its turn")
	case m.inClient() && !s.retractable(m):
		return mayRun(cmp.Or(m.Explanation.Detail, "it is "+string(m.State)))
	case s.cutInLastTurn(m) && s.executionState() == bus.Waiting && s.Presence.Wait.Kind == events.WaitLimitMenu:
		return mayRun("the usage limit menu is open, and offers to continue its turn")
	case s.justCut(m, now):
		return conflict("nothing was moved: message %s has only just met a limit, and %s may yet say that it will continue; try again", m.ID, label(s.view))
	}
	return nil
}

// justCut reports whether m's turn was cut so recently that the client's word on continuing it may not be on disk.
func (s *session) justCut(m *message, now events.Time) bool {
	return s.cutInLastTurn(m) && !s.hasNoProcess() && now >= m.CutAt && now.Sub(m.CutAt) < QuietPeriod
}

// MoveIsEarly reports whether a move should wait for QuietPeriod, and have the sessions' files read again.
func (st *State) MoveIsEarly(c Move, now events.Time) bool {
	return slices.ContainsFunc(c.messages(st), func(m *message) bool { return st.Sessions[m.session].justCut(m, now) })
}

// checkTarget refuses a session that would turn a number of messages away.
func (st *State) checkTarget(to *session, count int) error {
	switch p := &to.Presence; {
	case to.Seal.closed():
		return st.obstruction(Recipient{Session: to.view})
	case to.pendingBusMessages()+count > MaxPending:
		return bus.Errorf(bus.CodeInboxFull, "%s has %d messages pending, and no room for %d more: the limit is %d", label(to.view), to.pendingBusMessages(), count, MaxPending)
	case p.Liveness == events.Ended && p.Unresumable:
		return conflict("%s has ended and its transcript is deleted, so it can take no message", label(to.view))
	case p.Liveness == events.Alive && p.Inbox.Gate == events.GateRefuse:
		return conflict("%s would refuse it: %s", label(to.view), p.Inbox.GateFix)
	}
	return nil
}

// ReceiptWait is a session's wait for receipts.
type ReceiptWait struct {
	Waiter   events.SessionID
	Request  bus.ReceiptRequest
	Receipts []bus.Receipt
}

// checkWaits refuses a move after which a session would wait for itself, or for a session that waits for it.
func (c Move) checkWaits(st *State, list []*message, to events.SessionID) error {
	for _, w := range c.Waiting {
		after := make([]bus.Receipt, len(w.Receipts))
		for i, r := range w.Receipts {
			if after[i] = st.Followed(r); slices.Contains(list, st.busMessages[after[i].MessageID]) {
				after[i].SessionID = to
			}
		}
		if slices.Contains(AwaitedSessions(w.Request, after), to) {
			if circle := c.Waits.Check(w.Waiter, []events.SessionID{to}); circle != nil {
				return bus.Errorf(bus.CodeDeadlock, "nothing was moved, since a session waits for the message, and %v", circle)
			}
		}
	}
	return nil
}

// MovedIntoCircle ends a wait that a move has made part of a circle, as one on another machine can.
func MovedIntoCircle(circle error) error {
	return bus.Errorf(bus.CodeDeadlock, "a message has moved, and is still pending, but %v", circle)
}

// MoveAnswer returns the receipts that the messages of a move have in their new session, in their order there.
func (st *State) MoveAnswer(c Move) []bus.Receipt {
	if c.To.Machine != st.machine {
		var ids []events.MessageID
		for _, m := range listed(st.movedAwayBy(c.Key)) {
			ids = append(ids, m.ID)
		}
		return st.RedirectAnswer(Redirect{Receipts: c.Receipts, To: c.To}, ids)
	}
	list := st.movedBy(c.Key)
	for _, r := range c.Receipts {
		if m := st.messageOf(st.Followed(r)); m != nil && !slices.Contains(list, m) && st.Successor(m.session) == st.Successor(c.To.SessionID) {
			list = append(list, m)
		}
	}
	return st.receipts(list)
}

func (st *State) movedBy(key events.RequestKey) (list []*message) {
	for _, m := range st.busMessages {
		if m.MovedBy == key {
			list = append(list, m)
		}
	}
	return list
}
