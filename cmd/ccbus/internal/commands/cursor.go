package commands

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/config/paths"
)

// watchWithCursorFile is a watch that goes on from the cursor in a file, if there is one. It
// saves each update's cursor once that update has been dealt with.
func watchWithCursorFile(ctx context.Context, client *bus.Client, opts bus.WatchOptions, path string) iter.Seq2[bus.Update, error] {
	return func(yield func(bus.Update, error) bool) {
		saved, err := os.ReadFile(path)
		switch opts.Cursor = bus.Cursor(strings.TrimSpace(string(saved))); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			yield(bus.Update{}, err)
			return
		case err == nil && opts.Cursor == "":
			yield(bus.Update{}, cli.BadCall("%s has no cursor; delete it to watch from now on", path))
			return
		}
		for update, err := range client.Watch(ctx, opts) {
			// A signal may have cut the update's command short.
			if !yield(update, err) || err != nil || ctx.Err() != nil {
				return
			}
			if update.Cursor == "" {
				continue
			}
			if err := paths.WritePrivate(path, []byte(update.Cursor+"\n")); err != nil {
				yield(bus.Update{}, fmt.Errorf("save the cursor: %w", err))
				return
			}
		}
	}
}
