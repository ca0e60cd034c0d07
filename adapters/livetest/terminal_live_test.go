//go:build live

package livetest_test

import (
	"testing"

	"github.com/ccbus/ccbus/adapters/livetest"
)

func TestTerminalPassesTextUnchanged(t *testing.T) {
	box := livetest.Sandbox(t)
	term := livetest.StartTerminal(t, box, box.Home, append(box.Env(), "WORD=a b;"),
		"sh", "-c", `echo ready; read -r line; echo "[$WORD|$line|$TMUX]"; exec cat`)
	term.WaitScreen("ready")
	term.Type("-l Enter $HOME;")
	term.WaitScreen("[a b;|-l Enter $HOME;|]")
	term.Kill()
}
