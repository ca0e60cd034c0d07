package main

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

var receiptStyles = map[bus.ReceiptState]display.Style{
	bus.Held: display.Yellow, bus.Queued: display.Cyan, bus.Processing: display.Cyan,
	bus.Retrying: display.Yellow, bus.Acked: display.Green, bus.Nacked: display.Red,
}

// receiptState reads "acked", or "nacked (usage_limited)".
func receiptState(state bus.ReceiptState, reason bus.Reason) display.Span {
	if reason == "" {
		return receiptStyles[state].Of(string(state))
	}
	return receiptStyles[state].Format("%s (%s)", state, reason)
}

// receiptDetail says what a message waits for, and until when.
func receiptDetail(r bus.Receipt, now time.Time) string {
	if r.RetryAt.After(now) {
		return joinWith("; ", string(r.Detail), "next try "+display.When(r.RetryAt.Time, now))
	}
	return string(r.Detail)
}

func senderLabel(r bus.Receipt) string {
	return cmp.Or(string(r.From.Name), string(r.From.SessionID), string(r.Source))
}

// receiptLine is a receipt on one line, to say what a command did to it.
func receiptLine(r bus.Receipt, now time.Time) []display.Span {
	return spaced(plain(r.MessageID), receiptState(r.State, r.Reason), display.Dim.Of(receiptDetail(r, now)))
}

// printOutcome prints the receipt that a call returned, unless it failed.
func (a *app) printOutcome(r bus.Receipt, err error) error {
	if err != nil {
		return err
	}
	return a.print(r, func(out *display.Screen) { out.Line(receiptLine(r, time.Now())...) })
}

// receiptFields is all of a receipt.
func receiptFields(out *display.Screen, r bus.Receipt, now time.Time) {
	var history []string
	for _, change := range r.History {
		history = append(history, change.At.Local().Format(time.TimeOnly)+" "+receiptState(change.State, change.Reason).Text)
	}
	var background string
	if r.BackgroundPending {
		background = "work was still running when it settled"
	}
	out.Fields(
		field("message", r.MessageID),
		display.Field{Label: "state", Value: receiptState(r.State, r.Reason)},
		field("detail", receiptDetail(r, now)),
		field("session", r.SessionID),
		field("from", senderLabel(r)),
		field("text", r.Preview),
		field("sent", display.When(r.SentAt.Time, now)),
		field("settled", display.When(r.SettledAt.Time, now)),
		field("attempts", countText(r.Attempts)),
		field("resent as", r.ResentAs),
		field("background", background),
		field("history", strings.Join(history, "\n")),
		field("said", strings.Join(r.Replies, "\n")),
		field("reply", r.Reply),
	)
}

func field[S ~string](label string, value S) display.Field {
	return display.Field{Label: label, Value: plain(value)}
}

// receiptTable shows the session only where the receipts have several.
func receiptTable(out *display.Screen, receipts []bus.Receipt, now time.Time) {
	id := abbreviator(out, receipts, func(r bus.Receipt) bus.MessageID { return r.MessageID })
	sessionID := abbreviator(out, receipts, func(r bus.Receipt) bus.SessionID { return r.SessionID })
	sessions := slices.ContainsFunc(receipts, func(r bus.Receipt) bool { return r.SessionID != receipts[0].SessionID })
	var rows [][]display.Span
	for _, r := range receipts {
		var session display.Span
		if sessions {
			session = plain(sessionID(r.SessionID))
		}
		rows = append(rows, []display.Span{
			display.Dim.Of(id(r.MessageID)), session, receiptState(r.State, r.Reason), plain(display.When(r.SentAt.Time, now)),
			plain(senderLabel(r)), plain(r.Preview), display.Dim.Of(receiptDetail(r, now)),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "SESSION"}, {Title: "STATE"}, {Title: "SENT", Spare: 1},
		{Title: "FROM", Min: 12, Spare: 2}, {Title: "TEXT", Min: 24}, {Title: "DETAIL", Min: 24, Spare: 3},
	}, rows)
}

// showChanges returns a reporter that also shows each change of the receipts waited for.
func (a *app) showChanges() func(bus.Progress) {
	others := a.progress()
	shown := map[bus.MessageID]string{}
	return func(p bus.Progress) {
		others(p)
		if p.Receipt == nil || a.json {
			return
		}
		r := *p.Receipt
		if change := receiptState(r.State, r.Reason).Text + string(r.Detail); shown[r.MessageID] != change {
			shown[r.MessageID] = change
			a.stderr.Line(spaced(display.Dim.Of(time.Now().Format(time.TimeOnly)), display.Dim.Format("%.*s", shortID, r.MessageID),
				receiptState(r.State, r.Reason), plain(receiptDetail(r, time.Now())))...)
		}
	}
}
