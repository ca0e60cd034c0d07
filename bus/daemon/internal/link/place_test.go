package link_test

import (
	"path/filepath"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

func TestAnotherMachinesPlaceNeedsItsNameAndIsNeverWoken(t *testing.T) {
	home, away, theirs := pair(t)
	folder := theirs.Entry().Cwd
	if view, err := home.Get(home.ctx, folder+"/@away"); err != nil || string(view.SessionID) != theirs.ID() || !view.IsRemote {
		t.Errorf("%+v, %v", view, err)
	}
	for _, query := range []string{folder, ".@away", "branch:none@away"} {
		_, err := home.Get(bus.WithCaller(home.ctx, bus.Caller{Env: map[string]string{"PWD": folder}}), query)
		home.wantError(err, bus.ErrUnknownSession)
	}
	_, err := home.Wake(home.ctx, folder+"@away")
	home.wantError(err, bus.ErrConflict)

	later, found := filepath.Join(folder, "later"), make(chan bus.Session, 1)
	go func() {
		view, _ := home.Wait(home.ctx, bus.WaitRequest{Session: later + "@away", Until: bus.UntilAlive})
		found <- view
	}()
	_, err = home.Get(home.ctx, later+"@away")
	home.wantError(err, bus.ErrUnknownSession)
	fresh, err := claudesim.Start(away.box, claudesim.Options{Name: "fresh", Cwd: later})
	away.must(err)
	defer fresh.Close()
	if view := <-found; string(view.SessionID) != fresh.ID() {
		t.Errorf("the wait ends with %+v", view)
	}
}
