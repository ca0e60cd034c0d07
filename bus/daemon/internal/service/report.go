package service

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("report", (*request).morningReport) }

func (r *request) morningReport(ctx context.Context, request bus.ReportRequest) (page bus.Report, err error) {
	if err := errors.Join(r.sync(ctx, adapters.All), r.checkCallers()); err != nil {
		return page, err
	}
	for _, warning := range r.missed() {
		r.report(bus.Progress{Step: warning})
	}
	var folders []bus.Folder
	fleet, release := r.wholeFleet(ctx)
	defer release()
	r.Engine.Read(func(st *projections.State) { page, folders = st.Report(request, fleet, engine.Now()) })
	for _, list := range [][]bus.ReportItem{page.NeedsPerson, page.Failed, page.Pending, page.Done} {
		for i, item := range list {
			list[i].SessionName = r.nameOf(item.Machine, item.SessionID)
		}
	}
	folders = byCheckout(slices.DeleteFunc(folders, r.isRemovedWorktree))
	page.AtRisk = projections.AtRisk(folders, r.inspectAll(ctx, folders))
	return page, context.Cause(ctx)
}

// nameOf returns the name of a session of any machine, as far as this one knows it.
func (s *Service) nameOf(machine bus.Machine, id bus.SessionID) bus.Text {
	view, known := s.view(id)
	if !known {
		view = s.lastKnown(machine, id)
	}
	return view.Name
}

func (s *Service) isRemovedWorktree(f bus.Folder) bool {
	_, err := os.Stat(f.Cwd)
	return errors.Is(err, fs.ErrNotExist) && query(s, (*projections.State).WasWorker, f.Sessions[0])
}

// byCheckout makes one folder of all that are in the same checkout.
func byCheckout(folders []bus.Folder) (merged []bus.Folder) {
	places := map[string]int{}
	for _, f := range folders {
		f.Cwd = git.Top(f.Cwd)
		if i, known := places[f.Cwd]; known {
			merged[i].Sessions = append(merged[i].Sessions, f.Sessions...)
		} else {
			places[f.Cwd], merged = len(merged), append(merged, f)
		}
	}
	return merged
}

// inspectAll asks git about several folders at once. However many of them hang, it returns in half a minute.
func (s *Service) inspectAll(ctx context.Context, folders []bus.Folder) []projections.Checkout {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	checkouts := make([]projections.Checkout, len(folders))
	var asking errgroup.Group
	asking.SetLimit(8)
	for i, f := range folders {
		asking.Go(func() error {
			c, err := s.Git.Inspect(ctx, f.Cwd, git.Counts{Unpushed: true, Dirty: true})
			checkouts[i] = projections.Checkout{Unpushed: c.Unpushed, Dirty: c.Dirty, Failure: err}
			return nil
		})
	}
	_ = asking.Wait() // Each failure is in its checkout.
	return checkouts
}
