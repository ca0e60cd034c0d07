package commands

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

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
