//go:build unix

package git_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
)

func TestAGitThatGivesNoAnswerIsAnError(t *testing.T) {
	for name, c := range map[string]struct{ script, want string }{
		"fails":            {"echo 'dubious ownership' >&2; exit 128", "dubious ownership"},
		"fails quietly":    {"exit 1", "exit status 1"},
		"prints nothing":   {"exit 0", `gave "" as a commit`},
		"cannot count":     {`[ "$4" = rev-parse ] && echo ` + strings.Repeat("a", 40), "git rev-list"},
		"has no status":    {`case $4 in rev-parse) echo ` + strings.Repeat("a", 40) + `;; rev-list) echo 0;; *) exit 128;; esac`, "git status"},
		"hangs":            {`echo > started; PATH=/usr/bin:/bin; sleep 5; :`, "context canceled"},
		"is not installed": {"", "not found"},
	} {
		t.Run(name, func(t *testing.T) {
			bin, repository := t.TempDir(), t.TempDir()
			t.Setenv("PATH", bin)
			livetest.Must(t, os.MkdirAll(filepath.Join(repository, ".git", "refs"), 0o700))
			if c.script != "" {
				livetest.Must(t, os.WriteFile(filepath.Join(bin, "git"), []byte("#!/bin/sh\n"+c.script), 0o700))
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				for _, err := os.Stat(filepath.Join(repository, "started")); err != nil && ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
					_, err = os.Stat(filepath.Join(repository, "started"))
				}
				cancel()
			}()
			if checkout, err := (git.Git{Env: []string{}}).Inspect(ctx, repository, git.Counts{Unpushed: true, Dirty: true}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %+v, %v, want an error with %q", checkout, err, c.want)
			}
		})
	}
}

// Codex's sandbox leaves an empty .git in the folders that it may write, /tmp among them, when it is killed.
func TestAnEmptyGitFolderAboveIsNoRepository(t *testing.T) {
	above := t.TempDir()
	dir := filepath.Join(above, "plain")
	livetest.Must(t, errors.Join(os.Mkdir(filepath.Join(above, ".git"), 0o700), os.Mkdir(dir, 0o700)))
	if checkout, err := (git.Git{Env: []string{}}).Inspect(t.Context(), dir, git.Counts{}); err != nil || checkout.Head != "" || git.Top(dir) != dir {
		t.Errorf("got %+v, %v and the top %s", checkout, err, git.Top(dir))
	}
}
