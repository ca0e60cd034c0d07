package catalog

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude"
)

func TestAWorkerGetsNoOtherSessionsMarksKeysOrAccount(t *testing.T) {
	env := strings.Fields("PATH=/bare LANG=C CCBUS_HOME=~/bus NAMED=a OTHER_KEY=b CLAUDECODE=1 CLAUDE_CODE_CHILD_SESSION=1 CLAUDE_CONFIG_DIR=work CODEX_HOME=codex")
	h := Heritage{Env: env, Pass: []string{"NAMED", "CLAUDECODE"}, Home: "/home/bus"}
	all := Heritage{Env: env, Pass: []string{"CODEX_HOME"}}
	for want, got := range map[string]adapters.Environment{
		"LANG=C NAMED=a CCBUS_HOME=/home/bus PATH=/callers":            h.ForCommand("/callers"),
		"LANG=C CCBUS_HOME=/home/bus PATH=/callers NAMED=own MORE=yes": h.ForWorker(claude.Declaration, "main", "/callers", []string{"NAMED=own", "MORE=yes"}),
		"PATH=/bare LANG=C CLAUDE_CONFIG_DIR=work":                     all.ForWorker(claude.Declaration, "work", "", nil),
	} {
		if strings.Join(got, " ") != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
