//go:build unix

package codex_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestAWorkersServerHasItsAccountAndNoOtherSessionsMarks(t *testing.T) {
	job := jobIn(t, "")
	// The shell takes the server's first argument for a script. A line of Codex's log may quote the conversation.
	livetest.Put(t, filepath.Join(job.Dir, "app-server"), `echo "$CODEX_HOME,$CODEX_THREAD_ID,$CODEX_SANDBOX" >variables
		echo "2026-01-02T03:04:05Z ERROR private words" >&2; echo "Error: bad key $KEY" >&2; exit 3`)
	job.Command, job.Env = "/bin/sh", adapters.Environment{"CODEX_HOME=/other", "CODEX_THREAD_ID=other", "CODEX_SANDBOX=seatbelt", "KEY=a-secret-value", "PATH=" + os.Getenv("PATH")}
	err := codex.New(adapters.Options{}).Work(t.Context(), job)
	if err == nil || errors.Is(err, adapters.ErrCannotWork) || !strings.HasSuffix(err.Error(), "(exit status 3): Error: bad key $KEY") {
		t.Errorf("after its server's end, Work returned %v", err)
	}
	if got := livetest.Read(t, filepath.Join(job.Dir, "variables")); got != job.Account+",,\n" {
		t.Errorf("the server had %q", got)
	}
}
