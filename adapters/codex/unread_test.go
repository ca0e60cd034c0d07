package codex_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestAThreadIsNotIdleWhileItsSubagentCannotBeRead(t *testing.T) {
	d, th, box := start(t)
	child := codexsim.New(t, box)
	child.Load()
	child.Meta(codex.Version, fmt.Sprintf(`"session_id":%[1]q,"parent_thread_id":%[1]q`, th.ID))
	child.Type("a part of the work")
	d.WantState(th.ID, bus.Running, "subagent")

	d.Stop()
	aside := box.Path("aside")
	livetest.Must(t, errors.Join(os.Rename(child.Path, aside), os.Symlink(child.Path, child.Path)))
	d.Restart()
	d.WantState(th.ID, bus.Unknown, child.Path)
	livetest.Must(t, os.Rename(aside, child.Path))
	d.WantState(th.ID, bus.Running, "subagent")
	if all, err := d.Client.List(t.Context(), bus.Filter{All: true}); len(all) != 1 {
		t.Errorf("listed %+v: %v", all, err)
	}
}

func TestAFolderOfAnotherYearThatCannotBeReadConcernsNoThread(t *testing.T) {
	d, th, box := start(t)
	year := box.Path(".codex", "sessions", "2001")
	livetest.Must(t, os.Symlink(year, year))
	d.Restart()
	d.WantState(th.ID, bus.Idle, "")
}
