package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

var messageCommands = group{
	sendCommand, broadcastCommand, receiptCommand, receiptsCommand, unansweredCommand,
	resendCommand, moveCommand, wakeCommand, dismissCommand, cancelCommand, forgetCommand, ackCommand, nackCommand,
}

func sendCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "send SESSION [TEXT]"
	cmd.Short = "Send a message, and wait for its reply if you like"
	cmd.Long = `Store a message on disk, and print its receipt, whose "detail" says what it waits
for. The bus delivers it when the session is free. The text comes from stdin if
TEXT is - or left out.

With --await-ack, each change goes to stderr, and stdout has the reply or nothing;
in a pipe the reply is exact to the byte, with no line end added. Exit 0 means that
the turn which carried the message completed; 3 that it was nacked; 4 that it is
still pending. On 3 and 4 the receipt goes to stderr. JSON: the receipt, on
stdout even on those exits.`
	cmd.Example = `  ccbus send worker "Rebase on main"
  ccbus send worker "Run the tests" --await-ack --timeout 10m
  git diff | ccbus send reviewer --await-ack > review.md`

	var m bus.Message
	awaitFlags(cmd, &m.AwaitAck, &m.ReturnOnWaiting, &m.Timeout)
	sender := senderFlag(cmd)
	deliveryFlags(cmd, &m.ID, &m.TTL, &m.NoRetry, &m.Steer, &m.Notify)
	cmd.Flags().BoolVar(&m.ExplicitAck, "explicit-ack", false, "have the agent ack or nack the message itself")
	cmd.Flags().BoolVar(&m.Wake, "wake", false, "if the session is gone, resume it headlessly with your PATH, to take the message as a live session would; also for an --id that was sent without it. Another machine must grant this one tasks")
	agent := agentFlag(cmd)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := cli.OnlyWith("await-ack", "timeout", "return-on-waiting")(cmd, args); err != nil {
			return err
		}
		if err := cli.OnlyWith("wake", "agent")(cmd, args); err != nil {
			return err
		}
		m.To, m.Agent = args[0], *agent
		m.Body, err = a.Body(cmd.Context(), args[1:])
		return err
	}
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		if ctx = bus.WithSender(ctx, *sender); m.AwaitAck {
			return sendAndAwait(ctx, a, client, m)
		}
		receipt, err := client.Send(ctx, m)
		return cli.Show(a, receipt, err, render.ReceiptLine)
	})
}

func awaitFlags(cmd *cobra.Command, await, returnOnWaiting *bool, timeout *bus.Duration) {
	cmd.Flags().BoolVar(await, "await-ack", false, "wait until acked or nacked")
	cmd.Flags().BoolVar(returnOnWaiting, "return-on-waiting", false, "end --await-ack, with exit 4, when a person is needed")
	cli.TimeoutFlag(cmd, timeout, "--await-ack")
}

func deliveryFlags(cmd *cobra.Command, id *string, ttl *bus.Duration, noRetry, steer, notify *bool) {
	cli.TextFlag(cmd, id, "id", "send at most once for this `key`; the same key with another text or session exits 2")
	cli.DurationFlag(cmd, ttl, "ttl", "how long the bus keeps trying (default: the ttl setting)")
	cmd.Flags().BoolVar(noRetry, "no-retry", false, "make the first failure final")
	cmd.Flags().BoolVar(steer, "steer", false, "skip the line and join the running turn")
	cmd.Flags().BoolVar(notify, "notify", false, "give the sending session a notice of an ack too, with the reply")
}

func senderFlag(cmd *cobra.Command) *string {
	name := new(string)
	cli.TextFlag(cmd, name, "as", "send under this `name`, which receipts --from takes as name:NAME")
	return name
}

func broadcastCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "broadcast [TEXT]"
	cmd.Short = "Send one message to every session"
	cmd.Long = `Send a message to each session that is not gone, except the caller's own. The text
comes from stdin if TEXT is - or left out. A sealed or full inbox gives a receipt
that is already nacked, and exit 0 all the same. JSON: an array of receipts.`
	cmd.Example = `  ccbus broadcast "main has moved: rebase before you push" --repo .`

	var b bus.Broadcast
	cli.RepoFlag(cmd, &b.Repo)
	machineFlag(cmd, &b.Machine)
	sender := senderFlag(cmd)
	deliveryFlags(cmd, &b.ID, &b.TTL, &b.NoRetry, &b.Steer, &b.Notify)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		b.Body, err = a.Body(cmd.Context(), args)
		return err
	}
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) ([]bus.Receipt, error) {
		return client.Broadcast(bus.WithSender(ctx, *sender), b)
	}, cli.OrNote(a, render.ReceiptTable, "There is no session to send to."))
}

func unansweredCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "unanswered"
	cmd.Short = "List the messages that were dropped"
	cmd.Long = `List the messages that were nacked by nobody's choice, and neither resent nor
dismissed since, with how many commits in each session's folder are on no remote.
JSON: an array of receipts, each with "sessionName", "cwd" and "unpushedCommits".`
	cmd.Example = "  ccbus unanswered --since 12h"

	var request bus.UnansweredRequest
	cli.DurationFlag(cmd, &request.Since, "since", "how far back to look (default 7d)")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) ([]bus.Unanswered, error) {
		return client.Unanswered(ctx, request)
	}, cli.OrNote(a, func(out *display.Screen, dropped []bus.Unanswered) {
		render.UnansweredTable(out, dropped)
		a.Note("`ccbus resend ID` sends one again; `ccbus dismiss ID` strikes it off.")
	}, "Nothing is unanswered."))
}

func resendCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "resend ID"
	cmd.Short = "Send an unanswered message again"
	cmd.Long = `Send a nacked message again, as a bus message. If its whole text can no longer be
read, nothing is sent. A message that had --wake wakes the session again, with your
PATH and no --agent; on another machine that takes the grant of "ccbus accept --tasks".
With --to it goes to another session, on the terms of "ccbus move". JSON: the new receipt.`
	cmd.Example = `  ccbus resend 3f9c01ab
  ccbus resend 3f9c01ab --to spare`

	var request bus.ResendRequest
	cli.OtherSessionFlag(cmd, &request.To, "to", "send it to this `session` instead of its own")
	cmd.ValidArgsFunction = cli.CompleteUnanswered
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.Receipt, error) {
		request.ID = bus.MessageID(args[0])
		return client.ResendTo(ctx, request)
	}, render.ReceiptLine)
}

func dismissCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "dismiss ID"
	cmd.Short = "Strike a message off the unanswered list"
	cmd.Long = "Strike a message off the unanswered list, or close the question that it was nacked with. JSON: its receipt."
	cmd.Example = "  ccbus dismiss 3f9c01ab"
	cmd.ValidArgsFunction = cli.CompleteUnanswered
	cmd.RunE = cli.CallWithArg(a, (*bus.Client).Dismiss, func(out *display.Screen, r bus.Receipt) {
		out.Printf("Dismissed %s.\n", r.MessageID)
	})
}

func cancelCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "cancel ID"
	cmd.Short = "Withdraw a message that no turn has taken"
	cmd.Long = `Withdraw a bus message. Once the client has it and cannot give it back, this
exits 5. A message for another machine needs that machine to be in reach, unless
it has never left this one. JSON: the receipt.`
	cmd.Example = "  ccbus cancel 3f9c01ab"
	cmd.ValidArgsFunction = cli.CompleteMessages(func(r bus.Receipt) bool { return r.Source == bus.FromBus && !r.State.Final() })
	cmd.RunE = cli.CallWithArg(a, (*bus.Client).Cancel, render.ReceiptLine)
}

var completeProcessing = cli.CompleteMessages(func(r bus.Receipt) bool { return r.State == bus.Processing })

func ackCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "ack ID"
	cmd.Short = "Say, as the receiving agent, that the work is done"
	cmd.Long = `Say that a message is dealt with. Only the receiving session can, while the message
is "processing". The ack counts when the turn completes. JSON: the receipt.`
	cmd.Example = `  ccbus ack 3f9c01ab --reply "Merged as 4be1f07"`

	var request bus.AckRequest
	cli.TextFlag(cmd, &request.Reply, "reply", "the reply, in place of the turn's last text")
	cmd.ValidArgsFunction = completeProcessing
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.Receipt, error) {
		request.ID = bus.MessageID(args[0])
		return client.Ack(ctx, request)
	}, render.ReceiptLine)
}

func nackCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "nack ID (--reason TEXT | --question TEXT)"
	cmd.Short = "Say, as the receiving agent, that it will not be done"
	cmd.Long = `Say that what a message asks will not be done. Only the receiving session can, while
the message is "processing". The nack is final at once. JSON: the receipt.`
	cmd.Example = `  ccbus nack 3f9c01ab --reason "That branch is frozen"
  ccbus nack 3f9c01ab --question "Which of the two migrations?"`

	var request bus.NackRequest
	cli.TextFlag(cmd, &request.Reason, "reason", "why not; the message ends declined")
	cli.TextFlag(cmd, &request.Question, "question", "what must be known first; the message ends needs_input")
	cmd.MarkFlagsOneRequired("reason", "question")
	cmd.MarkFlagsMutuallyExclusive("reason", "question")
	cmd.ValidArgsFunction = completeProcessing
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.Receipt, error) {
		request.ID = bus.MessageID(args[0])
		return client.Nack(ctx, request)
	}, render.ReceiptLine)
}

// sendAndAwait is send with --await-ack.
func sendAndAwait(ctx context.Context, a *cli.App, client *bus.Client, m bus.Message) error {
	report := receiptProgress(a)
	receipt, err := client.Send(bus.WithProgress(ctx, report), m)
	if receipt.MessageID == "" {
		return err
	}
	report(bus.Progress{Receipt: &receipt})
	switch err = withWaitAdvice(err, receipt); {
	case a.JSON:
		return cmp.Or(err, a.Print(receipt, nil))
	case err != nil:
		if receipt.State == bus.Nacked {
			receipt.Detail = "" // The progress line and the error both show the detail already.
		}
		render.ReceiptFields(a.Stderr, receipt)
		return err
	case receipt.BackgroundPending:
		a.Note("The session still has background work running.")
	}
	return render.Reply(a.Stdout, string(receipt.Reply))
}

// receiptProgress is [cli.App.Progress], but also shows each change of the receipts that are waited for.
func receiptProgress(a *cli.App) func(bus.Progress) {
	others := a.Progress()
	shown := map[bus.MessageID]string{}
	return func(p bus.Progress) {
		others(p)
		r := p.Receipt
		if r == nil || a.JSON {
			return
		}
		if change := fmt.Sprint(r.State, r.Reason, r.Detail); shown[r.MessageID] != change {
			shown[r.MessageID] = change
			render.ReceiptStep(a.Stderr, *r)
		}
	}
}

// withWaitAdvice adds to the error of a wait that ended early the command that takes the wait up again.
func withWaitAdvice(err error, receipts ...bus.Receipt) error {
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
