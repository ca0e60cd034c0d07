package commands

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

// stream passes each view to handle, and tells the user when the daemon is lost and when it is back.
func stream(a *cli.App, updates iter.Seq2[bus.Update, error], handle func(bus.Update) error) error {
	lost := false
	for update, err := range updates {
		switch {
		case err != nil:
		case update.Lost:
			lost = true
			a.Note("Lost the daemon. No change will be missed.")
		case update.Current && lost:
			lost = false
			a.Note("The daemon is back.")
		case !update.Current:
			err = handle(update)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// viewOf returns the receipt or the session that an update carries.
func viewOf(update bus.Update) any {
	if update.Receipt != nil {
		return update.Receipt
	}
	return update.Session
}

// changePrinter prints a line per change. As text, it leaves out a line that
// would repeat the previous line of the same session.
func changePrinter(a *cli.App) func(bus.Update) error {
	shown := map[sessionKey][]display.Span{}
	return func(update bus.Update) error {
		return a.Print(viewOf(update), func(out *display.Screen) {
			clock := display.Dim.Of(time.Now().Format(time.TimeOnly) + "  ")
			if r := update.Receipt; r != nil {
				out.Line(append([]display.Span{clock, display.Text("message ")}, render.ReceiptSpans(*r)...)...)
				return
			}
			if key, line := keyOf(*update.Session), render.SessionSpans(*update.Session); !slices.Equal(line, shown[key]) {
				shown[key] = line
				out.Line(append([]display.Span{clock}, line...)...)
			}
		})
	}
}

// onAttention calls handle once each time that a session comes to need a person,
// however often the session's view changes meanwhile.
func onAttention(handle func(bus.Update) error) func(bus.Update) error {
	type need struct {
		attention    bus.Attention
		waitingSince int64
		unanswered   int
	}
	needs := map[sessionKey]need{}
	return func(update bus.Update) error {
		s := *update.Session
		was, now := needs[keyOf(s)], need{attention: s.Attention, unanswered: s.UnansweredCount}
		if s.WaitingFor != nil {
			now.waitingSince = s.WaitingFor.Since.UnixMilli()
		}
		needs[keyOf(s)] = now
		if now.attention == "" || now.attention == was.attention && now.waitingSince == was.waitingSince && now.unanswered <= was.unanswered {
			return nil
		}
		return handle(update)
	}
}

// runOnUpdate runs the user's command with the update on stdin. A command that fails
// is reported, and does not end the watch.
func runOnUpdate(ctx context.Context, a *cli.App, update bus.Update, command []string) error {
	line, err := cli.JSONLine(viewOf(update))
	if err != nil {
		return err
	}
	child := a.Child(ctx, command)
	child.Stdin = bytes.NewReader(line)
	if err := child.Run(); err != nil && ctx.Err() == nil {
		a.Report(bus.Errorf(bus.CodeFailed, "%s: %v", command[0], err))
	}
	return nil
}
