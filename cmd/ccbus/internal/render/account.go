package render

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

// AccountTable writes a row for each account, and a further row for each further window of its quota.
func AccountTable(out *display.Screen, accounts []bus.Account) {
	var rows [][]display.Span
	for _, a := range accounts {
		row := []display.Span{
			display.Bold.Of(a.Name), display.Text(a.Client), display.Text(display.ShortPath(a.Dir)), display.Text(strconv.Itoa(a.Sessions)), display.Red.Of(LimitText(a)),
		}
		if len(a.Quota) == 0 {
			rows = append(rows, row)
		}
		for _, q := range a.Quota {
			rows, row = append(rows, append(row, quotaSpan(q), display.Dim.Of(when(q.SeenAt)))), make([]display.Span, len(row))
		}
	}
	out.Table([]display.Column{
		{Title: "NAME", Min: 14}, {Title: "CLIENT", Spare: 3}, {Title: "FOLDER", Min: 14, Spare: 4, KeepEnd: true}, {Title: "ALIVE", Spare: 1},
		{Title: "LIMITED"}, {Title: "QUOTA USED", Min: 32}, {Title: "SEEN", Spare: 2},
	}, rows)
}

// LimitText says when an account's usage limit ends. It is empty if the account is at none.
func LimitText(a bus.Account) string {
	if a.LimitedUntil.IsZero() {
		return onlyIf(a.IsLimited(), "hit "+when(a.LimitedSince)+", no reset known")
	}
	return "resets " + when(a.LimitedUntil)
}

func quotaSpan(q bus.Quota) display.Span {
	switch used := fmt.Sprintf("%.0f%% of %s", q.UsedPercent, q.Window); {
	case q.ResetsAt.IsZero():
		return display.Text(used)
	case q.ResetsAt.Before(time.Now()):
		return display.Dim.Of(used + ", has reset since")
	default:
		return onlyIf(q.UsedPercent >= 90, display.Yellow).Of(used + ", resets " + when(q.ResetsAt))
	}
}

// hasSeveralAccounts reports whether sessions of one client are in different accounts.
func hasSeveralAccounts(sessions []bus.Session) bool {
	first := map[bus.ClientName]bus.Text{}
	return slices.ContainsFunc(sessions, func(s bus.Session) bool {
		if first[s.Client] == "" {
			first[s.Client] = s.Account
		}
		return s.Account != "" && s.Account != first[s.Client]
	})
}
