package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newShowCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "show SESSION",
		Short: "Show one session, and the evidence for its state",
		Long: `Show one session, the evidence for its state, and its unpushed commits.

SESSION is an id, a unique id prefix, an alias or a name, with @machine where
needed. "self" is the session that the command runs in.`,
		Example: `  ccbus show worker
  ccbus show self --json`,
		Args:              takes("SESSION"),
		ValidArgsFunction: firstArg(completeSessions),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			s, err := client.Get(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(s, func(out *display.Screen) { sessionFields(out, s, time.Now()) })
		}),
	}
}

func sessionFields(out *display.Screen, s bus.SessionDetail, now time.Time) {
	when := func(t bus.Time) string { return display.When(t.Time, now) }
	warning := func(label, text string) display.Field {
		return display.Field{Label: label, Value: display.Yellow.Of(text)}
	}
	var waiting, pid, unanswered, sealed, background string
	if w := s.WaitingFor; w != nil {
		waiting = joinWith(", asked ", waitingText(*w), when(w.Since))
	}
	if s.PID != nil {
		pid = "pid " + strconv.Itoa(*s.PID)
	}
	if s.UnansweredCount > 0 {
		unanswered = display.Count(s.UnansweredCount, "message") + "; see `ccbus unanswered`"
	}
	if s.IsSealed {
		sealed = "until `ccbus unseal`"
	}
	if s.BackgroundPending {
		background = "work is running, and will wake it"
	}
	out.Fields(
		display.Field{Label: "name", Value: display.Bold.Of(string(s.Name))},
		field("title", s.Title),
		field("id", s.SessionID),
		field("aliases", strings.Join(s.Aliases, ", ")),
		field("replaced by", s.SupersededBy),
		display.Field{Label: "state", Value: stateSpan(s.ExecutionState)},
		field("evidence", s.StateReason),
		warning("attention", string(s.Attention)),
		warning("waiting for", waiting),
		display.Field{Label: "last turn", Value: outcomeSpan(s.LastTurnOutcome)},
		field("error", s.LastTurnError),
		field("resets", when(s.ResetsAt)),
		field("last active", when(s.LastActivityAt)),
		field("last completed", when(s.LastCompletedAt)),
		field("background", background),
		field("queue", queueText(s.Session)),
		warning("sealed", sealed),
		warning("unanswered", unanswered),
		warning("inbox", string(s.InboxProblem)),
		field("client", joinWith(", ", joinWith(" ", string(s.Client), string(s.ClientVersion)), string(s.Entrypoint), pid)),
		field("model", joinWith(", ", string(s.Model), string(s.Effort))),
		field("machine", s.Machine),
		field("folder", shortPath(s.Cwd)),
		field("worktree", s.WorktreeName),
		field("branch", joinWith(", from ", string(s.Branch), string(s.SourceBranch))),
		unpushedField(s.UnpushedCommits),
	)
}

func queueText(s bus.Session) string {
	count := display.Count(s.QueuedMessagesCount, "message")
	if !s.QueueIsExact {
		count += " or more"
	}
	if s.IsDrained {
		return fmt.Sprintf("%s, drained at generation %d", count, s.DrainedGeneration)
	}
	return fmt.Sprintf("%s, generation %d, not drained", count, s.QueueGeneration)
}

func unpushedField(commits *int) display.Field {
	f := display.Field{Label: "unpushed"}
	if commits != nil {
		if f.Value = plain(display.Count(*commits, "commit")); *commits > 0 {
			f.Value.Style = display.Yellow
		}
	}
	return f
}
