package projections

import (
	"cmp"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func (st *State) render(s *session) bus.Session {
	p, state := &s.Profile, s.executionState()
	view := bus.Session{
		SessionID: s.id, Client: s.Client, Machine: st.machine,
		Name: bus.Text(s.name()), HasPrivateName: s.hasPrivateName(), Title: bus.Text(p.Title), Aliases: p.Aliases, SupersededBy: s.SupersededBy,

		ExecutionState: state, StateReason: s.stateReason(),
		LastTurnOutcome: s.Last.Outcome, LastTurnError: bus.Text(s.Last.Error), ResetsAt: TimeOf(s.Last.ResetsAt),
		LastActivityAt: TimeOf(s.ActiveAt), LastCompletedAt: TimeOf(s.CompletedAt),
		Attention: st.attention(s), Question: st.renderQuestion(s), BackgroundPending: s.background(),

		QueuedMessagesCount: s.queued(), QueueIsExact: s.Presence.QueueExact,
		QueueGeneration: s.Generation, DrainedGeneration: s.DrainedGeneration, IsDrained: s.IsDrained, IsSealed: s.Seal.closed(),
		LastProcessedMessageID: s.LastProcessed, UnansweredCount: s.unanswered,

		Account:    bus.Text(st.accountName(s.account())),
		Entrypoint: bus.Text(p.Entrypoint), ClientVersion: bus.Text(p.Version), Model: bus.Text(p.Model), Effort: bus.Text(p.Effort),
		Cwd: bus.Text(p.Cwd), OriginCwd: bus.Text(p.OriginCwd), Branch: bus.Text(p.Branch), SourceBranch: bus.Text(p.SourceBranch),
		WorktreePath: bus.Text(p.WorktreePath), WorktreeName: bus.Text(p.WorktreeName),
		CreatedAt: TimeOf(p.CreatedAt), IsArchived: p.Archived, IsRemote: p.Remote,
		Tokens: tokensView(s.Usage.Total.Tokens), Revision: s.Revision,
	}
	if view.LastTurnOutcome == events.Unconfirmed {
		view.LastTurnOutcome, view.LastTurnError = "", ""
	}
	if s.task != nil {
		view.TaskID, view.TaskName = s.task.ID, bus.Text(s.task.Name)
	}
	if view.Aliases == nil {
		view.Aliases = []string{}
	}
	if state != bus.Unknown {
		view.IsRunning = new(state == bus.Running)
		view.IsProcessing = new(s.turnOpen() || state == bus.Running && s.Presence.Activity == events.Busy)
	}
	if wait := s.Presence.Wait; state == bus.Waiting {
		view.WaitingFor = &bus.WaitingFor{Kind: cmp.Or(wait.Kind, events.WaitDialog), Tool: bus.Text(wait.Tool), Preview: bus.Text(wait.Preview), Since: TimeOf(wait.Since)}
	}
	if stall := s.stalled(); stall.cause != "" {
		view.Stall = &bus.Stall{Cause: stall.cause, Since: TimeOf(stall.since)}
	}
	if s.Presence.PID != 0 && !s.hasNoProcess() {
		view.PID = new(s.Presence.PID)
	}
	if inbox := &s.Presence.Inbox; s.Presence.Liveness == events.Alive {
		view.InboxProblem = bus.Text(inbox.Obstacle)
		if inbox.Obstacle == "" && inbox.Gate != events.GateOpen {
			view.InboxProblem = bus.Text(inbox.GateFix)
		}
		view.InboxProblem = st.withNamesakes(s, view.InboxProblem)
	}
	return view
}

// queued counts the messages that no turn has taken.
func (s *session) queued() int {
	count := s.clientQueue()
	for _, m := range s.Pending {
		if m.Bus != nil && !m.shown() && !m.AwaitsContinue && !s.awaitsUnseal(m) {
			count++
		}
	}
	return count
}

func (st *State) attention(s *session) bus.Attention {
	switch {
	case slices.ContainsFunc(s.Pending, func(m *message) bool { return m.State == bus.Held }):
		return bus.AttentionHeld
	case s.executionState() == bus.Waiting:
		return bus.AttentionWaiting
	case s.Last.Incurable && !s.turnOpen() && (!s.hasNoProcess() || len(s.Pending) > 0):
		return bus.AttentionBlocked
	case s.stalled().cause != "":
		return bus.AttentionStalled
	case st.question(s) != nil:
		return bus.AttentionQuestion
	case s.unanswered > 0:
		return bus.AttentionUnanswered
	}
	return ""
}

func (st *State) receipt(m *message) bus.Receipt {
	r := bus.Receipt{
		MessageID: m.ID, FormerID: m.FormerID, SessionID: m.session, Machine: st.machine,
		Source: m.Source, From: SenderOf(m.From), Preview: bus.Text(m.Preview),
		State: m.State, Reason: m.Reason,
		Detail: bus.Text(m.Explanation.Detail), NeedsPerson: m.Explanation.NeedsPerson, RetryAt: TimeOf(m.Explanation.RetryAt),
		Attempts: m.Attempts, Generation: m.Generation, Replies: m.Replies, Tokens: tokensView(m.tokens()),
		IsUnanswered: m.unanswered(), ResentAs: m.ResentAs,
		SentAt: TimeOf(m.SentAt), History: make([]bus.Change, len(m.History)), Revision: m.Revision,
	}
	if m.Bus != nil {
		r.Key = bus.Text(m.Bus.SendKey)
	}
	if next := st.movedOn(m); next != nil {
		r.MovedTo = next.addressee()
	} else if m.Away != nil {
		r.MovedTo = m.Away.To
	}
	if m.From.Session != "" {
		r.From.Machine = cmp.Or(r.From.Machine, st.machine)
	}
	if m.State.Final() {
		r.Reply, r.BackgroundPending, r.SettledAt = bus.Text(m.Reply), m.Background, TimeOf(m.changedAt())
	}
	for i, step := range m.History {
		r.History[i] = bus.Change{At: TimeOf(step.At), State: step.State, Reason: step.Reason}
	}
	return r
}

// TimeOf converts a logged time.
func TimeOf(t events.Time) bus.Time { return bus.Time{Time: t.Std()} }

// SenderOf converts a logged party.
func SenderOf(p events.Party) bus.Sender {
	return bus.Sender{Name: bus.Text(p.Name), SessionID: p.Session, Machine: p.Machine}
}
