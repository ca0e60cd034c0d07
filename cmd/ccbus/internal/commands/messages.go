package commands

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func newReceiptsCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "receipts SESSION",
		Short:             "List what became of each input to a session",
		Long:              "List a session's receipts, oldest first: bus mail, the client's own messages, and typed prompts.",
		Example:           "  ccbus receipts worker",
		Args:              cli.Takes("SESSION"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			receipts, err := client.Receipts(ctx, args[0])
			if err != nil {
				return err
			}
			return cli.PrintList(a, receipts, "The session has had no input.", func(out *display.Screen) {
				render.ReceiptTable(out, receipts, time.Now())
			})
		}),
	}
}

func newUnansweredCmd(a *cli.App) *cobra.Command {
	var request bus.UnansweredRequest
	cmd := &cobra.Command{
		Use:   "unanswered",
		Short: "List instructions that were dropped",
		Long: `List the inputs that were nacked by nobody's choice, and neither resent nor
dismissed since, with how many commits in each session's folder are on no remote.`,
		Example: "  ccbus unanswered --since 12h",
		Args:    cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			dropped, err := client.Unanswered(ctx, request)
			if err != nil {
				return err
			}
			return cli.PrintList(a, dropped, "Nothing is unanswered.", func(out *display.Screen) {
				render.UnansweredTable(out, dropped, time.Now())
				a.Note("`ccbus resend ID` sends one again; `ccbus dismiss ID` strikes it off.")
			})
		}),
	}
	cli.DurationFlag(cmd, &request.Since, "since", "how far back to look (default 7d)")
	return cmd
}

func newResendCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "resend ID",
		Short: "Send an unanswered input again",
		Long: `Send a nacked input again as bus mail, and print the new receipt. The whole text
is read from the transcript; if it is no longer there, nothing is sent.`,
		Example:           "  ccbus resend 3f9c01ab",
		Args:              cli.Takes("ID"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteUnanswered),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			return printOutcome(a)(client.Resend(ctx, bus.MessageID(args[0])))
		}),
	}
}

func newDismissCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "dismiss ID",
		Short:             "Strike an input off the unanswered list",
		Example:           "  ccbus dismiss 3f9c01ab",
		Args:              cli.Takes("ID"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteUnanswered),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			receipt, err := client.Dismiss(ctx, bus.MessageID(args[0]))
			if err != nil {
				return err
			}
			return a.Print(receipt, func(out *display.Screen) { out.Printf("Dismissed %s.\n", receipt.MessageID) })
		}),
	}
}

func newCancelCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "Withdraw mail that no turn has taken",
		Long:    "Withdraw mail. Once the client has it and cannot give it back, this exits 5.",
		Example: "  ccbus cancel 3f9c01ab",
		Args:    cli.Takes("ID"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteMessages(func(r bus.Receipt) bool {
			return r.Source == bus.FromBus && !r.State.Final()
		})),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			return printOutcome(a)(client.Cancel(ctx, bus.MessageID(args[0])))
		}),
	}
}

func newAckCmd(a *cli.App) *cobra.Command {
	var request bus.AckRequest
	cmd := &cobra.Command{
		Use:   "ack ID",
		Short: "Say, as the receiving agent, that the work is done",
		Long: `Give the receiving agent's word that a message is dealt with. Only its session
can, while the message is processing. It counts when the turn completes.`,
		Example:           `  ccbus ack 3f9c01ab --reply "Merged as 4be1f07"`,
		Args:              cli.Takes("ID"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteProcessing),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.ID = bus.MessageID(args[0])
			return printOutcome(a)(client.Ack(ctx, request))
		}),
	}
	cli.TextFlag(cmd, &request.Reply, "reply", "the reply, in place of the turn's last text")
	return cmd
}

func newNackCmd(a *cli.App) *cobra.Command {
	var request bus.NackRequest
	cmd := &cobra.Command{
		Use:   "nack ID (--reason TEXT | --question TEXT)",
		Short: "Say, as the receiving agent, that it will not be done",
		Long: `Give the receiving agent's word that it will not do what a message asks. Only
its session can, while the message is processing. It is final at once.`,
		Example: `  ccbus nack 3f9c01ab --reason "That branch is frozen"
  ccbus nack 3f9c01ab --question "Which of the two migrations?"`,
		Args:              cli.Takes("ID"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteProcessing),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.ID = bus.MessageID(args[0])
			return printOutcome(a)(client.Nack(ctx, request))
		}),
	}
	cli.TextFlag(cmd, &request.Reason, "reason", "why not; the message ends declined")
	cli.TextFlag(cmd, &request.Question, "question", "what must be known first; the message ends needs_input")
	cmd.MarkFlagsOneRequired("reason", "question")
	cmd.MarkFlagsMutuallyExclusive("reason", "question")
	return cmd
}
