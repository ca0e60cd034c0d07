package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newSendCmd(a *app) *cobra.Command {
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
		Args:              takes("SESSION", "[TEXT]"),
		ValidArgsFunction: firstArg(completeSessions),
		PreRunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := onlyWith("await-ack", "timeout", "return-on-waiting")(cmd, args); err != nil {
				return err
			}
			m.To = args[0]
			m.Body, err = a.body(cmd.Context(), args[1:])
			return err
		},
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			if m.AwaitAck {
				return a.sendAndAwait(ctx, client, m)
			}
			return a.printOutcome(client.Send(ctx, m))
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
	timeoutFlag(cmd, timeout)
}

func mailFlags(cmd *cobra.Command, id *string, ttl *bus.Duration, noRetry, steer, notify *bool) {
	textFlag(cmd, id, "id", "send at most once for this `key`")
	durationFlag(cmd, ttl, "ttl", "give up after this long (default: the ttl setting)")
	cmd.Flags().BoolVar(noRetry, "no-retry", false, "make the first failure final")
	cmd.Flags().BoolVar(steer, "steer", false, "skip the line and join the running turn")
	cmd.Flags().BoolVar(notify, "notify", false, "tell the sending session of an ack too, with the reply")
}

func (a *app) sendAndAwait(ctx context.Context, client *bus.Client, m bus.Message) error {
	show := a.showChanges()
	receipt, err := client.Send(bus.WithProgress(ctx, show), m)
	if receipt.MessageID == "" {
		return err
	}
	show(bus.Progress{Receipt: &receipt})
	switch {
	case a.json:
		return cmp.Or(stillPending(err, receipt), writeJSON(a.stdout, receipt))
	case err != nil:
		if receipt.State == bus.Nacked {
			receipt.Detail = "" // The line above and the error below both have it.
		}
		receiptFields(a.stderr, receipt, time.Now())
		return stillPending(err, receipt)
	}
	if receipt.BackgroundPending {
		a.note("The session still has background work running.")
	}
	return writeReply(a.stdout, string(receipt.Reply))
}

// writeReply gives a program the reply's very bytes, and a person a safe picture of them.
func writeReply(out *display.Screen, reply string) error {
	if !out.Terminal {
		_, err := io.WriteString(out.Raw, reply)
		return err
	}
	out.Printf("%s\n", strings.TrimSuffix(reply, "\n"))
	return nil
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
