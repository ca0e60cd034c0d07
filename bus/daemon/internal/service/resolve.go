package service

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/daemon/internal/observer"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// uuidLength is the length of the session ids of every client so far.
const uuidLength = 36

// resolve returns the one session that a query means: one of this machine with its
// files just read, or one of another as it was last heard of. It waits for no more
// of a first scan than could change the answer. The session's machine is followed until the request ends.
func (r *request) resolve(ctx context.Context, query string) (bus.Session, error) {
	view, err := r.search(ctx, query)
	if hub := r.hub(ctx); err == nil && view.IsRemote && hub != nil {
		r.needs(ctx, view.Machine)
	}
	return view, err
}

// search follows every machine only for a query that neither names one nor is settled on this one.
func (r *request) search(ctx context.Context, query string) (bus.Session, error) {
	if err := projections.CheckQuery(query); err != nil {
		return bus.Session{}, err
	}
	id := events.SessionID(query)
	if query == bus.Self {
		if id = r.identify(ctx); id == "" {
			return bus.Session{}, projections.ErrNoOwnSession
		}
	}
	if _, known := r.view(id); known || len(id) == uuidLength && r.exists(ctx, id) {
		return r.fresh(ctx, id)
	}
	hub := r.hub(ctx)
	if member, named := r.memberIn(ctx, query); named && hub != nil {
		return r.resolveOn(ctx, hub, member, query)
	}
	if hub != nil {
		if owner, known := hub.OwnerOf(id); known {
			r.needs(ctx, owner)
		}
	}
	if err := r.sync(ctx, adapters.Live); err != nil {
		return bus.Session{}, err
	}
	found := r.matches(ctx, query)
	if engine.Query(r.Engine, func(st *projections.State) bool { return st.IsSureSession(query, found) }) {
		return found[0], nil
	}
	if r.Observer.Scan() != nil && r.exists(ctx, id) {
		return r.fresh(ctx, id)
	}
	if err := r.sync(ctx, adapters.All); err != nil {
		return bus.Session{}, err
	}
	if hub != nil && !r.staysHere(query) {
		defer hub.Follow(ctx)()
	}
	return r.only(ctx, query, r.matches(ctx, query))
}

// memberIn returns the other member whose name a query ends in.
func (r *request) memberIn(ctx context.Context, query string) (_ bus.Machine, named bool) {
	at, hub := strings.LastIndexByte(query, '@'), r.hub(ctx)
	return bus.Machine(query[at+1:]), at > 0 && hub != nil && hub.Knows(bus.Machine(query[at+1:]))
}

func (r *request) matchesHere(query string) []bus.Session {
	return engine.Query(r.Engine, func(st *projections.State) []bus.Session { return projections.Resolve(st.Views(), query) })
}

func (r *request) staysHere(query string) bool {
	return projections.StaysHere(query, r.machine(), r.matchesHere(query))
}

// resolveOn resolves a query that ends in the name of another member.
func (r *request) resolveOn(ctx context.Context, hub *link.Link, member bus.Machine, query string) (bus.Session, error) {
	defer hub.Follow(ctx, member)()
	found := hub.Matching(query)
	if !projections.IsSureRemoteSession(query, found) && hub.Reach(member) == nil {
		detail, err := remote{r.Service, member}.show(ctx, r, strings.TrimSuffix(query, "@"+string(member)))
		if !errors.Is(err, bus.ErrUnavailable) {
			return detail.Session, err
		}
	}
	if len(found) == 0 {
		return bus.Session{}, projections.NoneKnown(query, hub.Reach(member))
	}
	return r.only(ctx, query, r.withOutbox(found))
}

// hub returns the link through which a request sees the other machines, or nil. A
// request from one of them sees none, so that it is never passed on.
func (r *request) hub(ctx context.Context) *link.Link {
	l := r.link()
	if l == nil || r.member.Remote {
		return nil
	}
	l.Started(ctx)
	return l
}

func (s *Service) withOutbox(sessions []bus.Session) []bus.Session {
	s.Engine.Read(func(st *projections.State) {
		for i, v := range sessions {
			sessions[i] = st.WithOutbox(v)
		}
	})
	return sessions
}

// matches returns the sessions that best fit a query, among those that are known. A name outranks a task, a branch or a folder.
func (r *request) matches(ctx context.Context, query string) []bus.Session {
	found := r.matchesHere(query)
	if hub := r.hub(ctx); hub != nil && !projections.StaysHere(query, r.machine(), found) {
		found = projections.Nearest(query, found, r.withOutbox(hub.Matching(query)))
	}
	if len(found) > 0 {
		return found
	}
	if worker, isTask, err := r.workerOf(ctx, query); isTask && err == nil {
		return []bus.Session{worker}
	}
	found, _ = r.atWork(ctx, query)
	return found
}

// workerOf returns the session of the task that a query names, if it names one.
func (r *request) workerOf(ctx context.Context, query string) (worker bus.Session, isTask bool, err error) {
	name, isTask := projections.TaskNamedBy(query, r.machine())
	if !isTask {
		return worker, false, nil
	} else if r.member.Remote {
		return worker, true, projections.ErrTaskOfAnother
	}
	task, err := r.task(ctx, name)
	if err == nil {
		r.Engine.Read(func(st *projections.State) { worker, err = st.WorkerOf(task) })
	}
	if err == nil && worker.Machine != r.machine() {
		worker, err = r.resolve(ctx, projections.AddressOf(worker).String())
	}
	return worker, true, err
}

func (r *request) only(ctx context.Context, query string, found []bus.Session) (bus.Session, error) {
	var current []bus.Session
	var causes []string
	if len(found) == 0 {
		if worker, isTask, err := r.workerOf(ctx, query); isTask {
			if name, _ := projections.TaskNamedBy(query, r.machine()); errors.Is(err, bus.ErrUnknownTask) {
				if _, isLogged, absent := r.fleetTask(ctx, name); absent == nil && !isLogged {
					err = projections.ErrTaskOfAnother
				}
			}
			return worker, err
		}
		current, _ = r.sessions(ctx, bus.Filter{}, true) // The zero filter is never refused.
		_, causes = r.atWork(ctx, query)
	}
	return projections.OnlySession(query, found, current, append(causes, r.missed()...)...)
}

// missed says what the latest surveys could not read. Another machine is not told.
func (r *request) missed() (list []string) {
	for _, adapter := range r.Observer.Adapters() {
		if !r.member.Remote {
			list = append(list, r.Observer.Missed(adapter.Client())...)
		}
	}
	return list
}

// find returns the one receipt that an id, a prefix or a sender's key means, with its session's files just read.
func (r *request) find(ctx context.Context, id bus.MessageID) (bus.Receipt, error) {
	look := func() []bus.Receipt {
		return engine.Query(r.Engine, func(st *projections.State) []bus.Receipt { return st.Find(id, r.member.Remote) })
	}
	var err error
	switch found := look(); {
	case id == "":
		return projections.OnlyReceipt(id, nil)
	case !projections.IsSureReceipt(id, found):
		err = r.sync(ctx, adapters.All)
	case found[0].State.Final():
		return found[0], nil
	default:
		_, err = r.ownerOf(found[0].Machine).latest(ctx, found[0].SessionID)
		if errors.As(err, new(*bus.Error)) {
			err = nil // A remote message's receipt outlasts the hub's memory of its session.
		}
	}
	if err != nil {
		return bus.Receipt{}, err
	}
	found := look()
	if len(found) == 0 && r.hub(ctx) != nil {
		found = r.hub(ctx).Receipts(ctx, id)
	}
	return projections.OnlyReceipt(id, found)
}

func (s *Service) view(id events.SessionID) (view bus.Session, known bool) {
	s.Engine.Read(func(st *projections.State) { view, known = st.Session(id) })
	return view, known
}

// fresh returns a session's view once its files have been read to their end, or have turned out to be unreadable.
func (s *Service) fresh(ctx context.Context, id events.SessionID) (bus.Session, error) {
	err := s.Observer.Refresh(ctx, id)
	if errors.Is(err, observer.ErrUnread) {
		err = nil
	}
	view, _ := s.view(id)
	return view, err
}

// exists reports whether this machine has a session, looking for its files if the log lacks it.
func (s *Service) exists(ctx context.Context, id events.SessionID) bool {
	view, known := s.view(id)
	if !known && events.SubjectSafe(id) {
		view, _ = s.fresh(ctx, id)
	}
	return id != "" && view.SessionID == id
}

// identify returns the session that the caller runs in, or "". One client may run inside
// another, whose variables it inherits, so the nearest process counts first.
func (r *request) identify(ctx context.Context) events.SessionID {
	if r.exists(ctx, r.Caller.SessionID) {
		return r.Caller.SessionID
	}
	var candidates []adapters.Caller
	if pid := r.Caller.PID; pid > 0 {
		for _, pid := range append([]int{pid}, proc.Ancestors(pid)...) {
			candidates = append(candidates, adapters.Caller{Ancestors: []int{pid}})
		}
	}
	for _, candidate := range append(candidates, adapters.Caller{Env: r.Caller.Env}) {
		for _, adapter := range r.Observer.Adapters() {
			if id := adapter.Identify(candidate); r.exists(ctx, id) {
				return query(r.Service, (*projections.State).Current, id).SessionID
			}
		}
	}
	return ""
}

// sender says who the caller is: a session, a person, or a sender on another machine.
func (r *request) sender(ctx context.Context) events.Party {
	if r.member.Remote {
		return r.member
	}
	if r.party == nil {
		r.party = &events.Party{Session: r.identify(ctx), Machine: r.machine()}
		view, inSession := r.view(r.party.Session)
		switch as, name := events.Preview(r.Caller.As), events.Preview(r.Caller.Name); {
		case as != "" || name != "" && !inSession:
			r.party.Name, r.party.Named = cmp.Or(as, name), true
		case inSession:
			r.party.Name = string(view.Name)
		default:
			r.party.Name = r.User + "@" + string(r.party.Machine)
		}
	}
	return *r.party
}
