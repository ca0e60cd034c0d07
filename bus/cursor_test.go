package bus_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// watchOnce returns the updates of a watch until it is current, and the last cursor.
func (r *clientRig) watchOnce(opts bus.WatchOptions) (updates []bus.Update, _ bus.Cursor, _ error) {
	opts.Receipts = true
	for update, err := range r.Watch(r.ctx, opts) {
		if err != nil {
			return nil, "", err
		}
		if updates = append(updates, update); update.Cursor == "" {
			r.t.Errorf("%+v has no cursor", update)
		}
		if update.Current {
			return updates, update.Cursor, nil
		}
	}
	return nil, "", r.ctx.Err()
}

// cursorNow returns a cursor that is past all that has happened. A first watch's may lie before views that are still being published.
func (r *clientRig) cursorNow() (cursor bus.Cursor) {
	r.t.Helper()
	for range 2 {
		var err error
		_, cursor, err = r.watchOnce(bus.WatchOptions{Cursor: cursor})
		livetest.Must(r.t, err)
	}
	return cursor
}

// wantAcksSince requires the acks that a watch gives from a cursor on, and returns its last cursor.
func (r *clientRig) wantAcksSince(cursor bus.Cursor, want ...bus.MessageID) bus.Cursor {
	r.t.Helper()
	updates, cursor, err := r.watchOnce(bus.WatchOptions{Cursor: cursor})
	livetest.Must(r.t, err)
	var acks []bus.MessageID
	for _, u := range updates {
		if u.Receipt != nil && u.Receipt.State == bus.Acked {
			acks = append(acks, u.Receipt.MessageID)
		}
	}
	if !slices.Equal(acks, want) {
		r.t.Errorf("the watch gave the acks %v, want %v", acks, want)
	}
	return cursor
}

func (r *clientRig) wantStale(opts bus.WatchOptions, words string) {
	r.t.Helper()
	if _, _, err := r.watchOnce(opts); !errors.Is(err, bus.ErrStaleCursor) || !strings.Contains(err.Error(), words) {
		r.t.Errorf("the watch ended with %v, want a stale cursor that %s", err, words)
	}
}

func (r *clientRig) job(body string) bus.MessageID {
	return r.daemon.Send(bus.Message{To: "worker", Body: body, AwaitAck: true}).MessageID
}

// expire restarts the daemon so that it erases all that has been logged.
func (r *clientRig) expire() {
	r.daemon.Stop()
	time.Sleep(5 * time.Millisecond)
	r.daemon.Options.Config.Retention = time.Millisecond
	r.daemon.Restart()
	r.daemon.Options.Config.Retention = time.Hour
	r.daemon.Restart()
}

func TestACursorMissesNoAck(t *testing.T) {
	r := newClientRig(t)
	r.job("before")
	for name, meanwhile := range map[string]func(bus.MessageID){
		"nothing": func(bus.MessageID) {},
		"restarts": func(bus.MessageID) {
			r.daemon.Restart()
			r.daemon.Restart()
		},
		"forget": func(id bus.MessageID) {
			_, err := r.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{id}})
			livetest.Must(t, err)
		},
		"rebuild": func(bus.MessageID) {
			_, err := r.Rebuild(r.ctx, bus.RebuildRequest{})
			livetest.Must(t, err)
		},
		"a new name": func(bus.MessageID) {
			r.daemon.Options.Config.Machine = "renamed"
			r.daemon.Restart()
		},
	} {
		t.Log("meanwhile:", name)
		cursor := r.cursorNow()
		id := r.job(name)
		meanwhile(id)
		r.wantAcksSince(r.wantAcksSince(cursor, id))
	}
}

func TestTheCursorOfEachUpdateGivesAllThatCameAfterIt(t *testing.T) {
	r := newClientRig(t)
	r.session("other")
	finish := r.slowTurn()
	first := r.daemon.Send(bus.Message{To: "worker", Body: "first"}).MessageID
	opening, _, err := r.watchOnce(bus.WatchOptions{})
	livetest.Must(t, err)
	// A watch that has died among its first views gives them again.
	if again, _, err := r.watchOnce(bus.WatchOptions{Cursor: opening[0].Cursor}); err != nil || len(again) < 4 {
		t.Errorf("got %+v, %v", again, err)
	}
	finish()
	second := r.job("second")
	for _, u := range opening {
		r.wantAcksSince(u.Cursor, first, second)
	}
	changes, _, err := r.watchOnce(bus.WatchOptions{Cursor: opening[len(opening)-1].Cursor})
	livetest.Must(t, err)
	left := []bus.MessageID{first, second}
	for _, u := range changes {
		if u.Receipt != nil && u.Receipt.State == bus.Acked {
			left = left[1:]
		}
		r.wantAcksSince(u.Cursor, left...)
	}
}

func TestACursorThatWouldLeaveAGapIsRefused(t *testing.T) {
	r := newClientRig(t)
	old := r.cursorNow()
	for _, bad := range []bus.Cursor{"7", "not a cursor", old[:len(old)-2], old + "AAAA", "B" + old[1:]} {
		_, _, err := r.watchOnce(bus.WatchOptions{Cursor: bad})
		wantErr(t, err, bus.ErrBadRequest)
	}

	_, narrow, err := r.watchOnce(bus.WatchOptions{Session: "worker"})
	livetest.Must(t, err)
	r.session("other")
	r.wantStale(bus.WatchOptions{Session: "other", Cursor: narrow}, r.worker.ID())

	r.job("pruned")
	r.expire()
	r.wantStale(bus.WatchOptions{Cursor: old}, "is older than the retention")
	young := r.cursorNow()
	r.wantAcksSince(young, r.job("kept"))

	r.daemon.Stop()
	livetest.Must(t, os.RemoveAll(r.daemon.Options.Paths.Store()))
	r.daemon.Restart()
	r.wantStale(bus.WatchOptions{Cursor: young}, "is from another store")
}

func TestACursorFromAfterABackupLeavesNoGapInTheRestoredStore(t *testing.T) {
	r := newClientRig(t)
	state, backup := r.daemon.Options.Paths.State, r.box.Path("backup")
	r.job("backed up")
	r.daemon.Stop()
	livetest.Must(t, os.CopyFS(backup, os.DirFS(r.daemon.Options.Paths.Store())))
	r.daemon.Restart()
	for range 20 {
		_, sealed := r.Seal(r.ctx, "worker")
		_, unsealed := r.Unseal(r.ctx, "worker")
		livetest.Must(t, errors.Join(sealed, unsealed))
	}
	cursor := r.cursorNow()

	r.daemon.Stop()
	store := r.daemon.Options.Paths.Store()
	livetest.Must(t, errors.Join(os.RemoveAll(store), os.Remove(state+"/store.marks"), os.Rename(backup, store)))
	r.daemon.Restart()
	r.wantStale(bus.WatchOptions{Cursor: cursor}, "is ahead of the store")
	// This ack gets a number that the cursor has passed.
	id := r.job("after the restore")
	for range 25 {
		_, sealed := r.Seal(r.ctx, "worker")
		_, unsealed := r.Unseal(r.ctx, "worker")
		livetest.Must(t, errors.Join(sealed, unsealed))
	}
	r.wantAcksSince(cursor, id)
}

func TestAWatcherThatFallsBehindTheRetentionIsTold(t *testing.T) {
	r := newClientRig(t)
	wantErr(t, r.lastError(r.Client, bus.WatchOptions{Receipts: true}, func() {
		r.daemon.Restart()
		r.job("pruned")
		r.expire()
	}), bus.ErrStaleCursor)
}

func TestAWatcherOfAQuietSessionOutlastsTheRetention(t *testing.T) {
	r := newClientRig(t)
	quiet := r.session("quiet")
	r.daemon.Options.Config.Retention = 2 * time.Second
	r.daemon.Restart()
	ended := make(chan error)
	go func() {
		for update, err := range r.Watch(r.ctx, bus.WatchOptions{Session: quiet.ID(), Receipts: true}) {
			if err != nil || update.Session != nil && update.Session.IsSealed {
				ended <- err
				return
			} else if update.Current {
				ended <- nil
			}
		}
		ended <- r.ctx.Err()
	}()
	livetest.Must(t, <-ended)
	// The second is pruned more than the retention after the watch has last had to go on.
	for _, body := range []string{"first", "second"} {
		id := r.job(body)
		livetest.Poll(t, 200*time.Millisecond, "the receipt to be pruned", func() bool {
			_, err := r.Receipt(r.ctx, id)
			return errors.Is(err, bus.ErrUnknownMessage)
		})
	}
	_, err := r.Seal(r.ctx, quiet.ID())
	livetest.Must(t, errors.Join(err, <-ended))
}

func TestAWatcherWhoseStoreIsReplacedMissesNoAckOfTheNewOne(t *testing.T) {
	r := newClientRig(t)
	until := r.pullWatch(bus.WatchOptions{Receipts: true})
	until(isCurrent)
	r.daemon.Stop()
	livetest.Must(t, os.RemoveAll(r.daemon.Options.Paths.Store()))
	r.daemon.Restart()
	id := r.job("in the new store")
	updates := until(isCurrent)
	if !slices.ContainsFunc(updates, func(u bus.Update) bool {
		return u.Receipt != nil && u.Receipt.MessageID == id && u.Receipt.State == bus.Acked
	}) {
		t.Errorf("the watch was current after %+v", updates)
	}
}
