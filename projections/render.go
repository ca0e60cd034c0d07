package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/events"
)

func (st *State) render(s *session) Session {
	p, state := &s.Profile, s.executionState()
	view := Session{
		SessionID: s.id, Client: s.Client, Machine: st.machine,
		Name: Text(s.name()), Title: Text(p.Title), Aliases: p.Aliases, SupersededBy: s.SupersededBy,

		ExecutionState: state, StateReason: s.stateReason(),
		LastTurnOutcome: s.Last.Outcome, LastTurnError: Text(s.Last.Error), ResetsAt: TimeOf(s.Last.ResetsAt),
		LastActivityAt: TimeOf(s.ActiveAt), LastCompletedAt: TimeOf(s.CompletedAt),
		Attention: s.attention(), BackgroundPending: s.background(),

		QueuedMessagesCount: s.queued(), QueueIsExact: s.Presence.QueueExact,
		QueueGeneration: s.Generation, DrainedGeneration: s.Drained, IsDrained: s.Quiet, IsSealed: s.Seal.closed(),
		LastProcessedMessageID: s.LastProcessed, UnansweredCount: s.unanswered,

		Entrypoint: Text(p.Entrypoint), ClientVersion: Text(p.Version), Model: Text(p.Model), Effort: Text(p.Effort),
		Cwd: Text(p.Cwd), OriginCwd: Text(p.OriginCwd), Branch: Text(p.Branch), SourceBranch: Text(p.SourceBranch),
		WorktreePath: Text(p.WorktreePath), WorktreeName: Text(p.WorktreeName),
		CreatedAt: TimeOf(p.CreatedAt), IsArchived: p.Archived, IsRemote: p.Remote,
		Revision: s.Revision,
	}
	if view.LastTurnOutcome == events.Unconfirmed {
		view.LastTurnOutcome, view.LastTurnError = "", ""
	}
	if view.Aliases == nil {
		view.Aliases = []string{}
	}
	if state != Unknown {
		view.IsRunning = new(state == Running)
		view.IsProcessing = new(s.turnOpen() || state == Running && s.Presence.Activity == events.Busy)
	}
	if wait := s.Presence.Wait; state == Waiting {
		view.WaitingFor = &WaitingFor{cmp.Or(wait.Kind, events.WaitDialog), Text(wait.Preview), TimeOf(wait.Since)}
	}
	if s.Presence.PID != 0 && !s.processless() {
		view.PID = new(s.Presence.PID)
	}
	if inbox := &s.Presence.Inbox; s.Presence.Liveness == events.Alive {
		view.InboxProblem = Text(inbox.Obstacle)
		if inbox.Obstacle == "" && inbox.Gate != events.GateOpen {
			view.InboxProblem = Text(inbox.GateFix)
		}
	}
	return view
}

// queued counts the inputs that no turn has taken up.
func (s *session) queued() int {
	count := s.clientQueue()
	for _, m := range s.Pending {
		if m.Mail != nil && !m.shown() && !m.AwaitsContinue && !s.parked(m) {
			count++
		}
	}
	return count
}

func (s *session) attention() Attention {
	switch {
	case slices.ContainsFunc(s.Pending, func(m *message) bool { return m.State == Held }):
		return AttentionHeld
	case s.executionState() == Waiting:
		return AttentionWaiting
	case s.Last.Incurable && !s.turnOpen() && (!s.processless() || len(s.Pending) > 0):
		return AttentionBlocked
	case s.unanswered > 0:
		return AttentionUnanswered
	}
	return ""
}

func (st *State) receipt(m *message) Receipt {
	r := Receipt{
		MessageID: m.ID, FormerID: m.Former, SessionID: m.session, Machine: st.machine,
		Source: m.Source, From: SenderOf(m.From), Preview: Text(m.Preview),
		State: m.State, Reason: m.Reason,
		Detail: Text(m.Explanation.Detail), NeedsPerson: m.Explanation.NeedsPerson, RetryAt: TimeOf(m.Explanation.RetryAt),
		Attempts: m.Attempts, Generation: m.Generation, Replies: m.Replies,
		IsUnanswered: m.unanswered(), ResentAs: m.ResentAs,
		SentAt: TimeOf(m.SentAt), History: make([]Change, len(m.History)), Revision: m.Revision,
	}
	if m.From.Session != "" {
		r.From.Machine = cmp.Or(r.From.Machine, st.machine)
	}
	if m.State.Final() {
		r.Reply, r.BackgroundPending, r.SettledAt = Text(m.Reply), m.Background, TimeOf(m.changedAt())
	}
	for i, step := range m.History {
		r.History[i] = Change{TimeOf(step.At), step.State, step.Reason}
	}
	return r
}
