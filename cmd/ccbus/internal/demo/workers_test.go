package demo

import (
	"os/exec"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// Without an address of its own, git commits nothing on a host whose name has no domain.
func TestTheUnpushedCommitsAreTheDemosOwn(t *testing.T) {
	d := &Demo{box: livetest.Sandbox(t)}
	livetest.Must(t, d.commitWithoutPushing(t.Context(), "billing"))
	git := exec.Command("git", "log", "--format=%ae")
	git.Dir, git.Env = d.box.Path("billing"), d.box.Env()
	if authors, err := git.CombinedOutput(); string(authors) != "demo@localhost\ndemo@localhost\n" {
		t.Errorf("the authors are %q (%v)", authors, err)
	}
}
