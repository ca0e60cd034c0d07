package daemon_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// The first release wrote testdata/misread/store from the transcripts beside it, and from
// one that has been deleted since. It wrongly acked "failed", and wrongly nacked "answered".
func TestAnUpgradeCorrectsWhatWasMisreadAndNothingElse(t *testing.T) {
	r := newRig(t, func(c *config.Config) { c.Retention, c.AdoptPeerMessages = forever, true })
	r.Stop()
	livetest.Must(t, errors.Join(
		os.RemoveAll(r.storePath()), os.CopyFS(r.storePath(), os.DirFS("testdata/misread/store")),
		os.CopyFS(r.box.Path(".claude", "projects"), os.DirFS("testdata/misread/projects")),
	))
	want := []string{
		"answered 1 acked  false", "deleted since 1 nacked error true", "dismissed 1 nacked error false", "done 3 acked  false",
		"failed 2 nacked error true", "lost 1 nacked error true", "news 3 acked  false", "typed 2 acked  false", "waiting 4 stored  false",
	}
	check := func(when string) {
		t.Helper()
		p := r.picture()
		var got []string
		for _, each := range p.Receipts {
			got = append(got, fmt.Sprint(each.Preview, " ", each.Generation, " ", each.State, " ", each.Reason, " ", each.IsUnanswered))
		}
		if slices.Sort(got); !slices.Equal(got, want) || len(p.Claims) != 1 {
			t.Errorf("%s the receipts are\n%q, want\n%q; claims: %+v", when, got, want, p.Claims)
		}
	}
	r.Restart()
	check("after the upgrade")
	frames := r.status().Store.Frames
	r.Restart()
	if check("after a restart"); r.status().Store.Frames != frames {
		t.Errorf("a second start took the log from %d frames to %d", frames, r.status().Store.Frames)
	}
	_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{})
	livetest.Must(t, err)
	check("after a rebuild")
}
