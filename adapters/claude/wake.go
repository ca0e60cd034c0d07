package claude

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/events"
)

// Wake resumes the session with -p, in the default permission mode.
func (a *Adapter) Wake(ctx context.Context, letter events.Letter, stored events.Cursor) error {
	c, err := decodeCursor(stored)
	path := a.transcripts.locate(letter.To, c.Path).path
	if err != nil || path == "" {
		return adapters.NotDelivered(cmp.Or(err, errors.New("the session has no transcript to resume")))
	}
	run := adapters.Headless{
		Command: a.opts.Command, Args: []string{"-p", "--resume", string(letter.To)},
		Dir: c.Track.Facts.Cwd, Env: a.opts.Env, Stdin: adapters.Compose(letter),
	}
	// Naming the default folder would move the client's state file into it.
	home, _ := os.UserHomeDir()
	if dir := filepath.Dir(filepath.Dir(filepath.Dir(path))); dir != filepath.Join(home, ".claude") {
		run.Set = []string{"CLAUDE_CONFIG_DIR=" + dir}
	}
	return run.Run(ctx)
}
