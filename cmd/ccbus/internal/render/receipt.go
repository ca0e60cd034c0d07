package render

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// Reply writes a reply byte for byte to a pipe, and with its control characters made visible to a terminal.
func Reply(out *display.Screen, reply string) error {
	if !out.Terminal {
		_, err := io.WriteString(out.Raw, reply)
		return err
	}
	out.Printf("%s\n", strings.TrimSuffix(reply, "\n"))
	return nil
}

// UnansweredTable writes a row for each unanswered message.
func UnansweredTable(out *display.Screen, dropped []bus.Unanswered) {
	id := abbreviator(out, dropped, func(u bus.Unanswered) bus.MessageID { return u.MessageID })
	sessionID := abbreviator(out, dropped, func(u bus.Unanswered) bus.SessionID { return u.SessionID })
	var rows [][]display.Span
	for _, u := range dropped {
		rows = append(rows, []display.Span{
			display.Dim.Of(id(u.MessageID)), display.Bold.Of(cmp.Or(string(u.SessionName), sessionID(u.SessionID))),
			display.Red.Of(string(u.Reason)), display.Text(when(u.SentAt)), display.Text(senderLabel(u.Receipt)),
			unpushedSpan(u.UnpushedCommits), display.Text(display.ShortPath(u.Cwd)), display.Text(u.Preview),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "SESSION", Min: 12}, {Title: "WHY"}, {Title: "SENT", Spare: 3}, {Title: "FROM", Min: 10, Spare: 2},
		{Title: "UNPUSHED", Spare: 1}, {Title: "FOLDER", Min: 18, Spare: 4, KeepEnd: true}, {Title: "TEXT", Min: 16},
	}, rows)
}

var receiptStyles = map[bus.ReceiptState]display.Style{
	bus.Held: display.Yellow, bus.Queued: display.Cyan, bus.Processing: display.Cyan,
	bus.Retrying: display.Yellow, bus.Acked: display.Green, bus.Nacked: display.Red,
}

// stateWithReason reads "acked", or "nacked (usage_limited)".
func stateWithReason(state bus.ReceiptState, reason bus.Reason) display.Span {
	return receiptStyles[state].Of(string(state) + onlyIf(reason != "", " ("+string(reason)+")"))
}

// receiptDetail says what a message waits for, and until when.
func receiptDetail(r bus.Receipt) string {
	return display.Join("; ", string(r.Detail), onlyIf(r.RetryAt.After(time.Now()), "next try "+when(r.RetryAt)))
}

func senderLabel(r bus.Receipt) string {
	return cmp.Or(string(r.From.Name), string(r.From.SessionID), string(r.Source))
}

// ReceiptSpans describes a receipt in one line.
func ReceiptSpans(r bus.Receipt) []display.Span {
	return display.Spaced(display.Text(r.MessageID), stateWithReason(r.State, r.Reason), display.Dim.Of(receiptDetail(r)))
}

// ReceiptFields writes all of a receipt.
func ReceiptFields(out *display.Screen, r bus.Receipt) {
	var history []string
	for _, change := range r.History {
		history = append(history, change.At.Local().Format(time.TimeOnly)+" "+stateWithReason(change.State, change.Reason).Text)
	}
	out.Fields(
		display.Labelled("message", r.MessageID),
		display.Labelled("key", r.Key),
		display.Field{Label: "state", Value: stateWithReason(r.State, r.Reason)},
		display.Labelled("detail", receiptDetail(r)),
		display.Labelled("session", r.SessionID),
		display.Labelled("from", senderLabel(r)),
		display.Labelled("text", r.Preview),
		display.Labelled("sent", when(r.SentAt)),
		display.Labelled("settled", when(r.SettledAt)),
		display.Labelled("attempts", countText(r.Attempts)),
		display.Labelled("tokens", TokensText(r.Tokens)),
		display.Labelled("resent as", r.ResentAs),
		display.Labelled("moved to", r.MovedTo),
		display.Labelled("background", onlyIf(r.BackgroundPending, "work was still running when it settled")),
		display.Labelled("history", strings.Join(history, "\n")),
		display.Labelled("said", strings.Join(r.Replies, "\n")),
		display.Labelled("reply", r.Reply),
	)
}

// ReceiptTable writes a row for each receipt. The session is shown only if the receipts have several.
func ReceiptTable(out *display.Screen, receipts []bus.Receipt) {
	id := abbreviator(out, receipts, func(r bus.Receipt) bus.MessageID { return r.MessageID })
	sessionID := abbreviator(out, receipts, func(r bus.Receipt) bus.SessionID { return r.SessionID })
	sessions := slices.ContainsFunc(receipts, func(r bus.Receipt) bool { return r.SessionID != receipts[0].SessionID })
	var rows [][]display.Span
	for _, r := range receipts {
		rows = append(rows, []display.Span{
			display.Dim.Of(id(r.MessageID)), display.Text(r.Key), display.Text(onlyIf(sessions, sessionID(r.SessionID))), stateWithReason(r.State, r.Reason),
			display.Text(when(r.SentAt)), display.Text(senderLabel(r)), display.Text(r.Preview), display.Dim.Of(receiptDetail(r)),
		})
	}
	out.Table([]display.Column{
		{Title: "ID"}, {Title: "KEY", Min: 16}, {Title: "SESSION"}, {Title: "STATE"}, {Title: "SENT", Spare: 1},
		{Title: "FROM", Min: 12, Spare: 2}, {Title: "TEXT", Min: 24}, {Title: "DETAIL", Min: 24, Spare: 3},
	}, rows)
}

// ReceiptLine writes [ReceiptSpans].
func ReceiptLine(out *display.Screen, r bus.Receipt) { out.Line(ReceiptSpans(r)...) }

// ReceiptStep writes a change of a receipt, with the time of day, as the progress of a wait.
func ReceiptStep(out *display.Screen, r bus.Receipt) {
	out.Line(display.Spaced(display.Dim.Of(time.Now().Format(time.TimeOnly)), display.Dim.Format("%.*s", shortID, r.MessageID),
		stateWithReason(r.State, r.Reason), display.Text(receiptDetail(r)))...)
}
