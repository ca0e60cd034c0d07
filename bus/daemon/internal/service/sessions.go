package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/git"
	"github.com/ccbus/ccbus/projections"
)

func init() {
	handle("ls", (*request).list)
	handle("show", (*request).show)
	handle("wait", (*request).wait)
}

func (r *request) list(ctx context.Context, filter bus.Filter) ([]bus.Session, error) {
	if err := r.sync(ctx, adapters.All); err != nil {
		return nil, err
	}
	for _, warning := range r.missed() {
		r.report(bus.Progress{Step: warning})
	}
	list, err := r.sessions(ctx, filter, true)
	if err == nil {
		_ = r.warnIfOffHub(ctx, filter) // A partial list is still of use.
	}
	return list, err
}

// warnIfOffHub tells the caller if a filter covers other machines while the link is down, and returns that warning.
func (r *request) warnIfOffHub(ctx context.Context, filter bus.Filter) error {
	hub := r.hub(ctx)
	if hub == nil || filter.Repo != "" || filter.Machine == r.machine() {
		return nil
	}
	err := projections.CheckSessionsComplete(hub.Status())
	if err != nil {
		r.report(bus.Progress{Step: "Warning: " + err.Error()})
	}
	return err
}

// sessions returns the known sessions that a filter selects. Unless goneElsewhere is set, it leaves
// out those that other machines last called gone. A repository is taken for this machine's.
func (r *request) sessions(ctx context.Context, filter bus.Filter, goneElsewhere bool) ([]bus.Session, error) {
	selects, err := projections.Selection(filter, time.Now())
	hub := r.hub(ctx)
	if err := cmp.Or(err, projections.CheckMachineFilter(filter, r.machine(), hub != nil && hub.Knows(filter.Machine))); err != nil {
		return nil, err
	}
	list := []bus.Session{}
	r.Engine.Read(func(st *projections.State) {
		for v := range st.Views() {
			if selects(v) {
				list = append(list, *v)
			}
		}
	})
	if filter.Repo != "" {
		inRepo := git.Within(filter.Repo)
		list = slices.DeleteFunc(list, func(v bus.Session) bool { return !inRepo(string(v.Cwd)) })
	} else if hub != nil && filter.Machine != r.machine() {
		var named []bus.Machine
		if filter.Machine != "" {
			named = append(named, filter.Machine)
		}
		defer hub.Follow(ctx, named...)()
		list = append(list, slices.DeleteFunc(r.withOutbox(hub.Sessions(goneElsewhere)), func(v bus.Session) bool { return !selects(&v) })...)
	}
	projections.SortByRecency(list)
	if filter.Limit > 0 {
		list = list[:min(len(list), filter.Limit)]
	}
	return list, nil
}

func (r *request) show(ctx context.Context, _ bus.SessionRequest) (bus.SessionDetail, error) {
	return bus.SessionDetail{Session: r.session, UnpushedCommits: r.Git.Unpushed(ctx, string(r.session.Cwd))}, nil
}

// wait returns a session once its owner has confirmed that it meets a condition.
func (r *request) wait(ctx context.Context, request bus.WaitRequest) (bus.Session, error) {
	met, err := projections.Condition(request.Until)
	if err != nil {
		return bus.Session{}, err
	}
	limited, cancel := within(ctx, request.Timeout)
	defer cancel()
	if request.Until == bus.UntilAlive {
		for {
			view, err := r.waitUntilAlive(ctx, limited, request)
			if !view.IsRemote || err != nil && limited.Err() == nil {
				return view, err
			}
			if confirmed, err := r.ownerOf(view.Machine).confirm(ctx, limited, r, view.SessionID); err == nil && met(confirmed) {
				return confirmed, nil
			} else if limited.Err() != nil {
				return r.lastLook(ctx, limited, request, view)
			} else if err != nil && !errors.Is(err, bus.ErrUnavailable) {
				return view, err
			}
		}
	}
	view, err := r.resolve(ctx, request.Session)
	if err != nil {
		return view, err
	}
	owner, id := r.ownerOf(view.Machine), view.SessionID
	view, _ = owner.current(id) // The loop finds a session that is lost.
	if err := r.beginWait(ctx, view.SessionID); err != nil {
		return view, err
	}
	for {
		var lost error
		err := r.Engine.Await(limited, func() bool {
			view, lost = owner.current(id)
			return lost != nil || met(view)
		})
		if err == nil && lost == nil {
			var confirmed bus.Session
			if confirmed, err = owner.confirm(ctx, limited, r, view.SessionID); err == nil && met(confirmed) && confirmed.SupersededBy == "" {
				return confirmed, nil
			}
		}
		switch {
		case lost != nil:
			return view, lost
		case limited.Err() != nil:
			return r.lastLook(ctx, limited, request, view)
		case err != nil && !errors.Is(err, bus.ErrUnavailable):
			return view, err
		}
	}
}

// lastLook ends a wait whose time has run out. What it says of another machine's session must come from that machine.
func (r *request) lastLook(ctx, limited context.Context, request bus.WaitRequest, view bus.Session) (bus.Session, error) {
	if view.IsRemote && ctx.Err() == nil {
		r.session = view
		view = remote{r.Service, view.Machine}.showOrLastHeard(ctx, r).Session
		if met, _ := projections.Condition(request.Until); met(view) && view.SupersededBy == "" {
			return view, nil
		}
	}
	return view, timedOut(context.Cause(limited), projections.Unmet(request, view))
}

// waitUntilAlive resolves the name anew at each change, since it may be that of no session
// yet, or of a dead one as well as of the one that is starting. Only the first look reads old sessions' files.
func (r *request) waitUntilAlive(ctx, limited context.Context, request bus.WaitRequest) (bus.Session, error) {
	view, err := r.resolve(ctx, request.Session)
	if err != nil && (!errors.Is(err, bus.ErrUnknownSession) || request.Session == bus.Self) {
		return view, err
	}
	query := request.Session
	if query == bus.Self {
		query = view.Address()
	}
	if member, named := r.memberIn(ctx, query); named {
		r.needs(ctx, member)
	} else if string(view.SessionID) != query && !r.staysHere(query) {
		r.needs(ctx)
	}
	r.Observer.Expect(limited)
	waitErr := r.Engine.Await(limited, func() bool {
		found := r.matches(ctx, query)
		if len(found) == 0 {
			_, _, err = r.workerOf(ctx, query) // A task that has ended will have no worker.
			return errors.Is(err, bus.ErrBadRequest)
		}
		if view, err = r.only(ctx, query, found); err == nil {
			view, _ = r.ownerOf(view.Machine).current(view.SessionID) // A session that is lost is not alive.
		}
		return err != nil || view.ExecutionState.Alive()
	})
	if waitErr != nil {
		return view, timedOut(waitErr, projections.Unmet(request, view))
	}
	return view, err
}
