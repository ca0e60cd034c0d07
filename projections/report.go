package projections

import (
	"cmp"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// maxDone bounds the finished work that a report lists.
const maxDone = 1000

// report is a bus.Report while it is put together.
type report struct {
	*State
	page  bus.Report
	since events.Time
	now   events.Time
	// involved has the sessions whose folders are looked at.
	involved map[events.SessionID]bool

	fleet Fleet
	// movedAway has the tasks that another machine's line stands for, and spokenFor the other machines' sessions that have a line.
	movedAway map[bus.TaskID]bool
	spokenFor map[events.Address]bool
}

// Report returns a report that lacks AtRisk, and the folders of which git must be asked for that. It lacks the sessions' names too.
func (st *State) Report(request bus.ReportRequest, fleet Fleet, now events.Time) (bus.Report, []bus.Folder) {
	period := cmp.Or(request.Since, bus.Duration(24*time.Hour))
	r := report{State: st, now: now, since: now.Add(-time.Duration(period)), involved: map[events.SessionID]bool{}}
	r.page = bus.Report{Since: TimeOf(r.since), At: TimeOf(now), Accounts: st.accountUsage(r.since, now)}
	r.page.Machine, r.page.OutOfReach, r.page.Warnings = st.machine, fleet.Reach.Absent(), fleet.warnings()
	r.fleet, r.spokenFor = fleet, map[events.Address]bool{}
	r.addFleet()
	for _, s := range st.Sessions {
		r.addSession(s)
	}
	for _, t := range st.Tasks {
		r.addTask(t)
	}
	for _, p := range slices.Concat(st.Outbox.Settled, st.Outbox.Pending) {
		if !p.Message.Notice {
			r.addReceipt(p.receipt(), nil)
		}
	}
	r.addBarriers(st.Barriers(bus.BarriersRequest{Since: period}, now))

	p := &r.page
	p.NeedsPerson = sorted(p.NeedsPerson, func(a, b bus.ReportItem) int { return cmp.Or(urgency(a)-urgency(b), oldestFirst(a, b)) })
	p.Failed, p.Pending = sorted(p.Failed, oldestFirst), sorted(p.Pending, oldestFirst)
	p.Done = sorted(p.Done, func(a, b bus.ReportItem) int { return oldestFirst(b, a) })
	p.Done, p.MoreDone = p.Done[:min(len(p.Done), maxDone)], max(len(p.Done)-maxDone, 0)
	return r.page, st.foldersOf(r.involved)
}

// sorted sorts a list, and returns one that is not nil. Lines that tie stay in their order if they are of one session.
func sorted(list []bus.ReportItem, order func(a, b bus.ReportItem) int) []bus.ReportItem {
	slices.SortStableFunc(list, order)
	return append([]bus.ReportItem{}, list...)
}

func oldestFirst(a, b bus.ReportItem) int {
	return cmp.Or(a.At.Compare(b.At.Time), cmp.Compare(a.SessionID, b.SessionID))
}

func urgency(item bus.ReportItem) int {
	return slices.Index([]bus.Attention{bus.AttentionHeld, bus.AttentionWaiting, bus.AttentionBlocked, bus.AttentionStalled, bus.AttentionQuestion, ""}, item.Attention)
}

func (r *report) add(list *[]bus.ReportItem, item bus.ReportItem) {
	if r.Sessions[item.SessionID] != nil {
		r.involved[item.SessionID] = true
	}
	*list = append(*list, item)
}

// addressOf names a session in a command.
func (r *report) addressOf(machine events.Machine, session events.SessionID) string {
	if machine == r.machine {
		return string(r.Successor(session))
	}
	return events.Address{Machine: machine, Session: session}.String()
}

// hasOwnLine reports whether a session needs a person for a cause that is not one of its settled messages. A task speaks for its workers.
func (s *session) hasOwnLine() bool {
	return s != nil && !s.hasOpenTask() && !slices.Contains([]bus.Attention{"", bus.AttentionQuestion, bus.AttentionUnanswered}, s.view.Attention)
}

func (r *report) addSession(s *session) {
	recent := s.ActiveAt >= r.since || s.view.ExecutionState.Alive()
	if recent {
		r.involved[s.id] = true
	}
	if s.hasOwnLine() {
		r.add(&r.page.NeedsPerson, s.reportItem(r.now))
	} else if s.Last.Outcome != "" && s.Last.At >= r.since && !s.isLeftToTask() {
		r.addLastTurn(s)
	}
	for _, m := range s.Pending {
		if !m.hidden() && !m.isNotice() && !m.isForTask() && (m.Bus != nil || recent) {
			r.addReceipt(r.receipt(m), s)
		}
	}
	for _, m := range s.Settled {
		switch {
		case m.hidden() || m.isNotice() || m.isForTask(), m.callsForAnswer() && s.hasOpenTask():
		case m.callsForAnswer():
			item := itemOf(r.receipt(m))
			item.Attention, item.Next = bus.AttentionQuestion, r.commandToAnswer(s.id)+" ANSWER"
			r.add(&r.page.NeedsPerson, item)
		case m.changedAt() < r.since && !m.unanswered(), m.Dismissed, m.Answered, m.Sequel.answers():
		default:
			r.addReceipt(r.receipt(m), s)
		}
	}
	// Of the prompts that were typed and acked, only the one that the session ended on is news.
	if last := len(s.Archive) - 1; last >= 0 && s.CompletedAt >= r.since {
		if m := firstOf(s.Archive[last].messages(s.id), func(m *message) bool { return m.ID == s.LastProcessed }); m != nil {
			r.addReceipt(r.receipt(m), s)
		}
	}
}

// addLastTurn lists a session that stopped on a failed turn of which no receipt tells, such as one that background work began.
func (r *report) addLastTurn(s *session) {
	why := failureOf(s.Last)
	if s.Last.Outcome == events.Completed || !slices.Contains(retryable, why.reason) || s.turnOpen() || s.SupersededBy != "" {
		return
	}
	tells := func(m *message) bool {
		return !m.hidden() && !m.isNotice() && slices.ContainsFunc(m.History, func(h step) bool { return h.At >= why.at && h.Reason == why.reason })
	}
	if slices.ContainsFunc(s.Pending, tells) || slices.ContainsFunc(s.Settled, tells) {
		return
	}
	item, list := s.plainItem(), &r.page.Failed
	item.Reason, item.At, item.Detail = bus.Text(why.reason), TimeOf(why.at), bus.Text(why.cause)
	if s.ContinueBy != 0 {
		item.Detail, list = item.Detail+"; the client is set to go on with it", &r.page.Pending
	}
	r.add(list, item)
}

func (s *session) plainItem() bus.ReportItem {
	v := &s.view
	return bus.ReportItem{
		Kind: bus.ItemSession, SessionID: s.id, Machine: v.Machine, State: bus.Text(v.ExecutionState), At: v.LastActivityAt, Next: "ccbus show " + string(s.id),
	}
}

func (s *session) reportItem(now events.Time) bus.ReportItem {
	v, item := &s.view, s.plainItem()
	item.Attention = v.Attention
	switch held := firstOf(s.Pending, func(m *message) bool { return m.State == bus.Held }); {
	case held != nil:
		item.At, item.Preview, item.Detail = TimeOf(held.changedAt()), bus.Text(held.Preview), bus.Text(held.Explanation.Detail)
	case v.WaitingFor != nil:
		item.At, item.Preview, item.Detail = cmp.Or(v.WaitingFor.Since, item.At), cmp.Or(v.WaitingFor.Preview, v.WaitingFor.Tool), bus.Text(s.waitWords())
	case v.Attention == bus.AttentionBlocked:
		item.Detail, item.Next = v.LastTurnError, cmp.Or(s.commandForWaitingMail(now), item.Next)
	case v.Stall.Cause == bus.StallTurn:
		item.At, item.Detail = v.Stall.Since, "it is at work, and none of its files grows; Esc there stops the turn"
	default:
		item.At, item.Detail, item.Next = v.Stall.Since, "mail waits that it will not take without help", cmp.Or(s.commandForWaitingMail(now), item.Next)
	}
	return item
}

// commandToAnswer returns the command that sends an answer to a session's question, less the answer.
func (st *State) commandToAnswer(asker events.SessionID) string {
	id := st.Successor(asker)
	if s := st.Sessions[id]; s != nil && s.executionState() == bus.Gone {
		return "ccbus send " + string(id) + " --wake"
	}
	return "ccbus send " + string(id)
}

// commandForWaitingMail returns the command that gets a session's waiting mail going, or "" if there is none or it needs none.
func (s *session) commandForWaitingMail(now events.Time) string {
	switch {
	case s == nil || s.hasOpenTask() || s.turnOpen() || s.ContinueBy != 0 || !slices.ContainsFunc(s.Pending, func(m *message) bool { return m.Bus != nil && !m.isNotice() }):
		return ""
	case s.isMinded():
		return "ccbus task retry " + string(s.task.ID)
	case s.limited() && (s.Limit.ResetsAt == 0 || s.Limit.Until > now) || s.Last.Incurable:
		return "ccbus move --from " + string(s.id) + " --to SESSION"
	case s.executionState() != bus.Gone || s.wakes() || !slices.ContainsFunc(s.Pending, (*message).inBus):
		return ""
	case s.Seal.closed():
		return "ccbus unseal " + string(s.id)
	}
	return "ccbus wake " + string(s.id)
}

func itemOf(r bus.Receipt) bus.ReportItem {
	return bus.ReportItem{
		Kind: bus.ItemMessage, SessionID: r.SessionID, Machine: r.Machine, MessageID: r.MessageID, Key: r.Key,
		State: bus.Text(r.State), Reason: bus.Text(r.Reason), At: cmp.Or(r.SettledAt, r.SentAt),
		Preview: r.Preview, Detail: r.Detail, Reply: bus.Text(events.Preview(string(r.Reply))), Next: "ccbus receipt " + events.ShellWord(string(r.MessageID)),
	}
}

// addReceipt puts a message on its list. s is nil for a message to another machine.
func (r *report) addReceipt(receipt bus.Receipt, s *session) {
	item := itemOf(receipt)
	switch old := item.At.Before(r.page.Since.Time); {
	case !receipt.State.Final():
		item.Next = cmp.Or(s.commandForWaitingMail(r.now), item.Next+" --await-ack")
		if receipt.NeedsPerson && !s.hasOwnLine() && !s.hasOpenTask() && !r.spokenFor[events.Address{Machine: item.Machine, Session: item.SessionID}] {
			r.add(&r.page.NeedsPerson, item)
		} else {
			r.add(&r.page.Pending, item)
		}
	case old && receipt.IsUnanswered:
		r.page.OlderUnanswered++
	case old:
	case receipt.State == bus.Acked:
		if receipt.BackgroundPending {
			item.Detail = "background work was still running"
		}
		r.add(&r.page.Done, item)
	case receipt.IsUnanswered:
		verb := "resend"
		if r.isForgotten(receipt.SessionID, receipt.MessageID) {
			verb = "dismiss"
		}
		item.Next = "ccbus " + verb + " " + events.ShellWord(string(receipt.MessageID))
		r.add(&r.page.Failed, item)
	case s == nil && receipt.Reason == events.ReasonUnconfirmed && receipt.ResentAs == "":
		r.add(&r.page.Failed, item)
	case slices.Contains(deliberate, receipt.Reason) && receipt.ResentAs == "" && receipt.Reason != events.ReasonCancelled && receipt.Source != bus.FromUser:
		r.add(&r.page.Failed, item)
	}
}

// addBarriers leaves out a failed barrier if another has been raised on its session since, and those of tasks.
func (r *report) addBarriers(barriers []bus.Barrier) {
	followed := map[string]bool{}
	for _, b := range slices.Backward(barriers) {
		if b.Holder == SenderOf(ccbus) {
			continue
		}
		at := r.addressOf(b.Machine, b.SessionID)
		item := bus.ReportItem{
			Kind: bus.ItemBarrier, SessionID: b.SessionID, Machine: b.Machine, Key: bus.Text(b.ID), State: bus.Text(b.State), Reason: bus.Text(b.Reason),
			At: cmp.Or(b.EndedAt, b.RaisedAt), Detail: b.Detail, Head: b.Head, Next: "ccbus show " + at,
		}
		switch b.State {
		case bus.BarrierSucceeded:
			r.add(&r.page.Done, item)
		case bus.BarrierFailed:
			if !followed[at] {
				r.add(&r.page.Failed, item)
			}
		default:
			item.Next = "ccbus barriers"
			r.add(&r.page.Pending, item)
		}
		followed[at] = true
	}
}
