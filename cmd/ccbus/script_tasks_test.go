package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ccbus/ccbus/adapters/rigs/simworker"
)

// workers MAX makes the simulated worker the one agent profile, which is named sim.
func cmdWorkers(s *script, args []string) {
	settings := fmt.Sprintf("agents: [{name: sim, client: claude, command: simulated-claude, max: %d}]\n", s.number(args[0]))
	s.Check(os.MkdirAll(s.box.BusHome, 0o700))
	s.Check(os.WriteFile(filepath.Join(s.box.BusHome, "config.yaml"), []byte(settings), 0o600))
	s.Check(os.MkdirAll(s.box.Path(".claude"), 0o700))
}

// repo DIR makes a repository on the branch main, with one commit of all that is in the folder.
func cmdRepo(s *script, args []string) {
	s.Check(os.MkdirAll(s.MkAbs(args[0]), 0o700))
	for _, call := range []string{"init -q -b main", "config user.name test", "config user.email test@example.com", "add .", "commit -q --allow-empty -m first"} {
		s.Check(s.Exec("git", append([]string{"-C", args[0]}, strings.Fields(call)...)...))
	}
}

// turn TASK STEP... scripts the next turn of a task's simulated worker. A step is commit=FILE, which writes
// that file too; reply=TEXT; decline=TEXT; ask=TEXT; or await=FILE or permission=FILE, which last until the file exists.
func cmdTurn(s *script, args []string) {
	var turn simworker.Turn
	for _, word := range args[1:] {
		switch name, value, _ := strings.Cut(s.unescaped(word), "="); name {
		case "commit":
			turn = append(turn, simworker.Write(value, args[0]+"\n"), simworker.Commit("Add "+value))
		case "reply":
			turn = append(turn, simworker.Reply(value))
		case "decline":
			turn = append(turn, simworker.Decline(value))
		case "ask":
			turn = append(turn, simworker.Ask(value))
		case "await":
			turn = append(turn, simworker.Await(s.MkAbs(value)))
		case "permission":
			turn = append(turn, simworker.Permission(s.MkAbs(value)))
		default:
			s.Fatalf("there is no step %q", name)
		}
	}
	s.Check(simworker.Account(s.box.Path(".claude")).Script(args[0], turn))
}
