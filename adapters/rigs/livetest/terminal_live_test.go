//go:build live

package livetest_test

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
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

// tmux misses a program's end in a few kills of a hundred: those in which the program
// takes about as long to free its memory as the next tmux command takes to start.
func TestKillLeavesNoZombie(t *testing.T) {
	box := livetest.Sandbox(t)
	for megabytes := 1; megabytes <= 100; megabytes++ {
		t.Run(fmt.Sprint(megabytes, "MB"), func(t *testing.T) {
			term := livetest.StartTerminal(t, box, box.Home, box.Env(),
				"perl", "-e", `$held = "a" x (1e6 * shift); print "ready\n"; sleep`, strconv.Itoa(megabytes))
			term.WaitScreen("ready")
			program, err := os.FindProcess(term.PID())
			livetest.Must(t, err)
			term.Kill()
			if program.Signal(syscall.Signal(0)) == nil {
				t.Errorf("pid %d is still there", term.PID())
			}
		})
	}
}
