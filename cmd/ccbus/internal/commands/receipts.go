package commands

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func receiptsCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "receipts [SESSION]"
	cmd.Short = "List the messages to a session, or from a sender"
	cmd.Long = `List a session's receipts, oldest first: those of bus messages, of its client's own
messages and of typed prompts. JSON: an array of receipts.

With --from, list one sender's, to SESSION or to all. That is "me", a session, or
"name:NAME" for what was sent with --as NAME. A name that no session answers to
needs no "name:". Of another machine's messages, only those to this one are listed.`
	cmd.Example = `  ccbus receipts worker
  ccbus receipts --from name:nightly --pending`

	var request bus.SentRequest
	cli.TextFlag(cmd, &request.From, "from", "only the messages of this `sender`")
	cmd.Flags().BoolVar(&request.Pending, "pending", false, "only those that are not final")
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			request.Session = args[0]
		}
		if request.Session == "" && (len(args) > 0 || request.From == "") {
			return cli.BadCall("SESSION is missing; name one, or a sender with --from")
		}
		return nil
	}
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
		if request.From != "" {
			receipts, err := client.Sent(ctx, request)
			return cli.Show(a, receipts, err, cli.OrNote(a, render.ReceiptTable, "There is no such message from "+request.From+"."))
		}
		receipts, err := client.Receipts(ctx, request.Session)
		none := "The session has had no messages."
		if request.Pending {
			receipts, none = slices.DeleteFunc(receipts, func(r bus.Receipt) bool { return r.State.Final() }), "No message is pending."
		}
		return cli.Show(a, receipts, err, cli.OrNote(a, render.ReceiptTable, none))
	})
}

func receiptCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "receipt ID..."
	cmd.Short = "Show how far messages have come, or wait for them"
	cmd.Long = `Show receipts. ID is a message id, a unique prefix of one, or the key of --id.

With --await-ack, exit 0 means that all are acked; 3 that one was nacked; 4 that
one is still pending. JSON: a receipt for one ID or --any, else an array.

With --each, an ID that names no message is no error, and none is taken for a prefix.
JSON: an array of {key, status, receipt} in the order given. "status" is "found",
"none", or "ambiguous" for the key of a broadcast to several sessions.

With --body, print the whole text of one message; in a pipe it is exact to the byte.
Exit 5 means that the text is no longer to be had. JSON: {messageId, body}.`
	cmd.Example = `  ccbus receipt 3f9c01ab
  ccbus receipt 3f9c01ab 77d2e0c4 --await-ack --any
  ccbus receipt --each job-1 job-2 job-3 --json
  ccbus receipt 3f9c01ab --body > prompt.txt`

	var request bus.ReceiptRequest
	awaitFlags(cmd, &request.AwaitAck, &request.ReturnOnWaiting, &request.Timeout)
	cmd.Flags().BoolVar(&request.Any, "any", false, "end --await-ack when the first is final, and print that one")
	each := cmd.Flags().Bool("each", false, "answer for each ID, also if it names no message")
	body := cmd.Flags().Bool("body", false, "print the message's whole text")
	cmd.MarkFlagsMutuallyExclusive("await-ack", "each", "body")
	cmd.ValidArgsFunction = cli.CompleteMessages(func(bus.Receipt) bool { return true })
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if *body && len(args) > 1 {
			return cli.BadCall("--body takes one ID")
		}
		return cli.OnlyWith("await-ack", "any", "timeout", "return-on-waiting")(cmd, args)
	}
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
		switch {
		case *each:
			findings, err := client.Find(ctx, args...)
			return cli.Show(a, findings, err, render.FindingTable)
		case *body:
			return printBody(ctx, a, client, bus.MessageID(args[0]))
		}
		for _, id := range args {
			request.IDs = append(request.IDs, bus.MessageID(id))
		}
		return printReceipts(ctx, a, client, request)
	})
}

func printBody(ctx context.Context, a *cli.App, client *bus.Client, id bus.MessageID) error {
	body, err := client.Body(ctx, id)
	switch a.Stderr.ClearStatus(); {
	case err != nil:
		return err
	case a.JSON:
		return a.Print(body, nil)
	}
	return render.Reply(a.Stdout, body.Text)
}

func printReceipts(ctx context.Context, a *cli.App, client *bus.Client, request bus.ReceiptRequest) error {
	if request.AwaitAck {
		ctx = bus.WithProgress(ctx, receiptProgress(a))
	}
	receipts, err := client.Lookup(ctx, request)
	if len(receipts) == 0 {
		return err
	}
	err = withWaitAdvice(err, receipts...)
	if len(request.IDs) == 1 || request.Any {
		return cmp.Or(err, cli.Show(a, receipts[0], nil, render.ReceiptFields))
	}
	return cmp.Or(err, cli.Show(a, receipts, nil, render.ReceiptTable))
}
