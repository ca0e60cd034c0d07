package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/service"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/projections"
)

const (
	// watchEvery is how soon an idle daemon finds that its files have gone. Each write finds that at once.
	watchEvery = 500 * time.Millisecond
	// checkpointFrames bounds what a start after a crash has to replay.
	checkpointFrames = 10_000
	compactEvery     = 6 * time.Hour
	// quickStore is the largest store that is compacted before the daemon serves, and not just after.
	quickStore = 32 << 20
	// startGrace lets the command that has started the daemon have its answer before a larger store is compacted.
	startGrace = 5 * time.Second
)

// keeper keeps the state folder whole, and within the retention.
type keeper struct {
	svc      *service.Service
	home     *home
	settings *reloader
	// compacted is by the wall clock, which goes on while the machine sleeps.
	compacted time.Time
}

// begin compacts a small store at once.
func (k *keeper) begin(ctx context.Context) {
	if k.svc.Store.Size() <= quickStore {
		k.warn(ctx, k.compact(ctx))
	}
}

// compact erases what is older than the retention, unless that may come from a file that is half written.
func (k *keeper) compact(ctx context.Context) error {
	settings, now := k.settings.reload(), engine.Now()
	if settings.Provisional {
		return nil
	}
	retention := settings.Config.Retention
	err := errors.Join(k.svc.Engine.Compact(ctx, now, retention), k.svc.EraseCopies(now.Add(-retention)))
	if err == nil {
		k.compacted = now.Std()
	}
	return err
}

func (k *keeper) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		k.svc.Logger.Warn("cannot compact the store", "cause", err)
	}
}

// compactInTurn writes checkpoints, prunes the runs, and compacts the store and checks each of its bytes, until ctx ends.
func (k *keeper) compactInTurn(ctx context.Context) {
	if k.compacted.IsZero() {
		select {
		case <-ctx.Done():
		case <-time.After(startGrace):
		}
		k.warn(ctx, k.compact(context.WithoutCancel(ctx)))
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.settings.changed:
		case <-time.After(min(k.svc.Config().Retention, 30*time.Second)):
		}
		k.warn(ctx, errors.Join(k.svc.Engine.Checkpoint(checkpointFrames), k.svc.Engine.Erase(), k.svc.PruneRuns(ctx)))
		if now := k.settings.reload(); !now.Provisional && time.Since(k.compacted).Abs() >= min(now.Config.Retention, compactEvery) {
			k.warn(ctx, errors.Join(k.svc.Engine.Mend(store.EveryByte), k.compact(ctx)))
		}
	}
}

// watch puts back what is deleted from the state folder or damaged in it, and follows the settings,
// until ctx ends or another daemon has the folder.
func (k *keeper) watch(ctx context.Context) error {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		err := k.home.hold()
		if errors.Is(err, errDisplaced) {
			return err
		}
		if err == nil {
			err = errors.Join(k.home.restore(), k.svc.RestoreMembership(), k.svc.SaveAddresses(), k.svc.Engine.Mend(store.WithViews))
		}
		if err != nil && !failing {
			k.svc.Logger.Warn("cannot keep the state folder whole", "cause", err)
		}
		failing = err != nil
		k.settings.reload()
	}
}

// reportDisplaced tells the daemon that has taken the state folder what this one takes with it.
func reportDisplaced(st *store.Store, eng *engine.Engine) error {
	pending := engine.Query(eng, (*projections.State).PendingBusMessages)
	return st.Report.Add("the state folder was deleted, and another daemon started in it before the running one could write it again; "+
		"all earlier bus messages, seals and claims are lost, and %d of those messages were pending %s", len(pending), store.Named(pending))
}
