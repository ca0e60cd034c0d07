package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func newSendCmd(a *cli.App) *cobra.Command {
	var m bus.Message
	cmd := &cobra.Command{
		Use:   "send SESSION [TEXT]",
		Short: "Send a message, and wait for its reply if you like",
		Long: `Store a message for a session and print its receipt. The text comes from stdin
if TEXT is - or left out. The bus hands it over when the session is free.

With --await-ack, each change goes to stderr and the reply alone to stdout.
Exit 0 then means that the turn which carried the message completed; 3 that it
was nacked; 4 that it is still pending.`,
		Example: `  ccbus send worker "Rebase on main"
  ccbus send worker "Run the tests" --await-ack --timeout 10m
  git diff | ccbus send reviewer --await-ack > review.md`,
		Args:              cli.Takes("SESSION", "[TEXT]"),
		ValidArgsFunction: cli.FirstArg(cli.CompleteSessions),
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := cli.OnlyWith("await-ack", "timeout", "return-on-waiting")(cmd, args); err != nil {
				return err
			}
			m.To = args[0]
			m.Body, err = a.Body(cmd.Context(), args[1:])
			return err
		},
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			if m.AwaitAck {
				return sendAndAwait(ctx, a, client, m)
			}
			return printOutcome(a)(client.Send(ctx, m))
		}),
	}
	flags := cmd.Flags()
	awaitFlags(cmd, &m.AwaitAck, &m.ReturnOnWaiting, &m.Timeout)
	mailFlags(cmd, &m.ID, &m.TTL, &m.NoRetry, &m.Steer, &m.Notify)
	flags.BoolVar(&m.ExplicitAck, "explicit-ack", false, "have the agent ack or nack the message itself")
	flags.BoolVar(&m.Wake, "wake", false, "resume the session headlessly if it is gone")
	return cmd
}

func awaitFlags(cmd *cobra.Command, await, returnOnWaiting *bool, timeout *bus.Duration) {
	cmd.Flags().BoolVar(await, "await-ack", false, "wait until acked or nacked")
	cmd.Flags().BoolVar(returnOnWaiting, "return-on-waiting", false, "stop waiting, with exit 4, when a person is needed")
	cli.TimeoutFlag(cmd, timeout)
}

func mailFlags(cmd *cobra.Command, id *string, ttl *bus.Duration, noRetry, steer, notify *bool) {
	cli.TextFlag(cmd, id, "id", "send at most once for this `key`")
	cli.DurationFlag(cmd, ttl, "ttl", "give up after this long (default: the ttl setting)")
	cmd.Flags().BoolVar(noRetry, "no-retry", false, "make the first failure final")
	cmd.Flags().BoolVar(steer, "steer", false, "skip the line and join the running turn")
	cmd.Flags().BoolVar(notify, "notify", false, "tell the sending session of an ack too, with the reply")
}

func sendAndAwait(ctx context.Context, a *cli.App, client *bus.Client, m bus.Message) error {
	show := showChanges(a)
	receipt, err := client.Send(bus.WithProgress(ctx, show), m)
	if receipt.MessageID == "" {
		return err
	}
	show(bus.Progress{Receipt: &receipt})
	switch {
	case a.JSON:
		return cmp.Or(stillPending(err, receipt), cli.WriteJSON(a.Stdout, receipt))
	case err != nil:
		if receipt.State == bus.Nacked {
			receipt.Detail = "" // The line above and the error below both have it.
		}
		render.ReceiptFields(a.Stderr, receipt, time.Now())
		return stillPending(err, receipt)
	}
	if receipt.BackgroundPending {
		a.Note("The session still has background work running.")
	}
	return render.Reply(a.Stdout, string(receipt.Reply))
}

// stillPending adds the way on to the error of a wait that ended early.
func stillPending(err error, receipts ...bus.Receipt) error {
	var pending []string
	for _, r := range receipts {
		if !r.State.Final() {
			pending = append(pending, string(r.MessageID))
		}
	}
	if err == nil || len(pending) == 0 {
		return err
	}
	return fmt.Errorf("%w\nTo go on waiting: ccbus receipt %s --await-ack", err, strings.Join(pending, " "))
}

func newBroadcastCmd(a *cli.App) *cobra.Command {
	var b bus.Broadcast
	cmd := &cobra.Command{
		Use:   "broadcast [TEXT]",
		Short: "Send one message to every session",
		Long: `Send a message to each session that is not gone, but the caller's own. The text
comes from stdin if TEXT is - or left out. A sealed or full inbox gives a
receipt that is already nacked.`,
		Example: `  ccbus broadcast "main has moved: rebase before you push" --repo .`,
		Args:    cli.Takes("[TEXT]"),
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			b.Body, err = a.Body(cmd.Context(), args)
			return err
		},
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			receipts, err := client.Broadcast(ctx, b)
			if err != nil {
				return err
			}
			return cli.PrintList(a, receipts, "There is no session to send to.", func(out *display.Screen) {
				render.ReceiptTable(out, receipts, time.Now())
			})
		}),
	}
	cli.RepoFlag(cmd, &b.Repo)
	mailFlags(cmd, &b.ID, &b.TTL, &b.NoRetry, &b.Steer, &b.Notify)
	return cmd
}

func newReceiptCmd(a *cli.App) *cobra.Command {
	var request bus.ReceiptRequest
	cmd := &cobra.Command{
		Use:   "receipt ID...",
		Short: "Show how far messages have come, or wait for them",
		Long: `Show receipts. ID is a message id, a unique prefix of one, or the key of --id.

With --await-ack, exit 0 means that all are acked; 3 that one was nacked; 4 that
one is still pending.`,
		Example: `  ccbus receipt 3f9c01ab
  ccbus receipt 3f9c01ab 77d2e0c4 --await-ack --any`,
		Args:              cli.Takes("ID..."),
		ValidArgsFunction: cli.CompleteMessages(func(bus.Receipt) bool { return true }),
		PreRunE:           cli.OnlyWith("await-ack", "any", "timeout", "return-on-waiting"),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
			for _, id := range args {
				request.IDs = append(request.IDs, bus.MessageID(id))
			}
			if request.AwaitAck {
				ctx = bus.WithProgress(ctx, showChanges(a))
			}
			receipts, err := client.Lookup(ctx, request)
			if len(receipts) == 0 {
				return err
			}
			err = stillPending(err, receipts...)
			if len(args) == 1 || request.Any {
				r := receipts[0]
				return cmp.Or(err, a.Print(r, func(out *display.Screen) { render.ReceiptFields(out, r, time.Now()) }))
			}
			return cmp.Or(err, a.Print(receipts, func(out *display.Screen) { render.ReceiptTable(out, receipts, time.Now()) }))
		}),
	}
	awaitFlags(cmd, &request.AwaitAck, &request.ReturnOnWaiting, &request.Timeout)
	cmd.Flags().BoolVar(&request.Any, "any", false, "wait only for the first to settle, and print that one")
	return cmd
}

// printOutcome prints the receipt that a call returned, unless it failed.
func printOutcome(a *cli.App) func(bus.Receipt, error) error {
	return func(r bus.Receipt, err error) error {
		if err != nil {
			return err
		}
		return a.Print(r, func(out *display.Screen) { out.Line(render.ReceiptLine(r, time.Now())...) })
	}
}

// showChanges returns a reporter that also shows each change of the receipts waited for.
func showChanges(a *cli.App) func(bus.Progress) {
	others := a.Progress()
	shown := map[bus.MessageID]string{}
	return func(p bus.Progress) {
		others(p)
		if p.Receipt == nil || a.JSON {
			return
		}
		r := *p.Receipt
		if change := render.ReceiptState(r.State, r.Reason).Text + string(r.Detail); shown[r.MessageID] != change {
			shown[r.MessageID] = change
			a.Stderr.Line(display.Spaced(display.Dim.Of(time.Now().Format(time.TimeOnly)), display.Dim.Format("%.*s", render.ShortID, r.MessageID),
				render.ReceiptState(r.State, r.Reason), display.Text(render.ReceiptDetail(r, time.Now())))...)
		}
	}
}
