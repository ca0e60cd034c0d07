package service

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// elsewhere reports whether a view belongs to another machine.
func (s *Service) elsewhere(owner bus.Machine) bool { return owner != s.machine() }

// sees reports whether a call is about the other machines too. One that came from
// there is never passed on.
func (s *Service) sees(ctx context.Context, call Call) bool {
	l := s.link()
	if l == nil || call.Remote.Remote {
		return false
	}
	l.Started(ctx)
	return true
}

// remoteSessions returns the other machines' sessions, and with gone even those last known to be.
func (s *Service) remoteSessions(gone bool) []bus.Session {
	l := s.link()
	if l == nil {
		return nil
	}
	sessions := l.Sessions(gone)
	s.countOwnMail(sessions)
	return sessions
}

// countOwnMail adds to sessions of other machines the mail from here that their owners do not know of yet.
func (s *Service) countOwnMail(sessions []bus.Session) {
	waiting := map[events.Address]int{}
	s.Engine.Read(func(st *projections.State) {
		for p := range st.PendingPosts() {
			if p.Reported == 0 {
				waiting[p.To]++
			}
		}
	})
	for i := range sessions {
		if v := &sessions[i]; waiting[addressOf(*v)] > 0 {
			v.QueuedMessagesCount, v.IsDrained = v.QueuedMessagesCount+waiting[addressOf(*v)], false
		}
	}
}

// mirrored returns what is known of the session that goes on for one of another machine.
func (s *Service) mirrored(at events.Address) (bus.Session, error) {
	l, err := s.linked(at.Machine)
	if err != nil {
		return bus.Session{}, err
	}
	view, known := l.Current(at)
	if !known {
		return view, bus.Errorf(bus.CodeUnknownSession, "the session %s is no longer known on the hub", at)
	}
	return view, nil
}

// resolveThere resolves a query that ends in another member's name. named is false for any other.
func (s *Service) resolveThere(ctx context.Context, call Call, query string) (view bus.Session, named bool, _ error) {
	at := strings.LastIndexByte(query, '@')
	owner, l := bus.Machine(query[at+1:]), s.link()
	if at <= 0 || l == nil || !l.Knows(owner) {
		return view, false, nil
	}
	found := l.Matching(query)
	// What is not an id or a live name may mean a session that has only just started.
	if sure := len(found) == 1 && (found[0].ExecutionState.Alive() || found[0].Address() == query); !sure && l.Reach(owner) == nil {
		detail, err := s.showAtOwner(ctx, call, owner, query[:at])
		if !errors.Is(err, bus.ErrUnavailable) {
			return detail.Session, true, err
		}
	}
	if len(found) == 0 {
		return view, true, bus.Errorf(bus.CodeUnknownSession, "no session is known to match %q, and %v", query, l.Reach(owner))
	}
	view, err := s.only(ctx, call, query, found)
	return view, true, err
}

func (s *Service) showAtOwner(ctx context.Context, call Call, owner bus.Machine, query string) (bus.SessionDetail, error) {
	detail, err := ask[bus.SessionDetail](ctx, s, call, owner, wire.Show, bus.SessionRequest{Session: query})
	if err == nil {
		detail.Session, err = s.caughtUp(ctx, owner, detail.Session)
	}
	return detail, err
}

// caughtUp returns a view that its owner has given as it is shown here, once every later answer here is as new.
func (s *Service) caughtUp(ctx context.Context, owner bus.Machine, view bus.Session) (bus.Session, error) {
	l, err := s.linked(owner)
	if err != nil {
		return view, err
	}
	view.Machine = owner
	return l.CatchUp(ctx, view), nil
}

func (s *Service) inReach(owner bus.Machine) bool {
	l := s.link()
	return l != nil && l.Reach(owner) == nil
}

// askWithin is how long show waits for an owner that seems to be in reach.
const askWithin = bus.Duration(3 * time.Second)

// showThere is Show for a session of another machine. What was last heard stands in for an owner that does not answer.
func (s *Service) showThere(ctx context.Context, call Call, view bus.Session) bus.SessionDetail {
	detail := bus.SessionDetail{Session: view}
	if s.inReach(view.Machine) {
		patience, cancel := within(ctx, askWithin)
		defer cancel()
		if fresh, err := s.showAtOwner(patience, call, view.Machine, string(view.SessionID)); err == nil {
			detail = fresh
		}
	}
	one := []bus.Session{detail.Session}
	s.countOwnMail(one)
	detail.Session = one[0]
	return detail
}

// waitThere is Wait for a session of another machine. Only the owner's own answer ends it.
func (s *Service) waitThere(ctx context.Context, call Call, view bus.Session, until bus.Condition) (bus.Session, error) {
	at := addressOf(view)
	met := func() bool {
		return conditions[until](view) && (until != bus.UntilDrained || len(s.unconfirmed(at)) == 0)
	}
	for {
		var lost error
		err := s.Engine.Await(ctx, func() bool {
			view, lost = s.mirrored(at)
			return lost != nil || met()
		})
		if err == nil && lost == nil {
			var detail bus.SessionDetail
			if detail, err = s.showAtOwner(ctx, call, at.Machine, string(view.SessionID)); err == nil {
				if view = detail.Session; met() && view.SupersededBy == "" {
					return view, nil
				}
			}
		}
		switch {
		case lost != nil:
			return view, lost
		case ctx.Err() != nil:
			return view, timedOut(context.Cause(ctx), "%s is %s, and not %s", label(view), view.ExecutionState, until)
		case err != nil && !errors.Is(err, bus.ErrUnavailable):
			return view, err
		}
	}
}

// sealThere has an owner seal or unseal, after the mail from here that was sent before.
func (s *Service) sealThere(ctx context.Context, call Call, view bus.Session, verb wire.Verb) (bus.Session, error) {
	err := s.flush(ctx, view.Machine, s.unconfirmed(addressOf(view)))
	if err != nil {
		return view, err
	}
	answer, err := ask[bus.Session](ctx, s, call, view.Machine, verb, bus.SessionRequest{Session: string(view.SessionID)})
	if err != nil {
		return view, err
	}
	return s.caughtUp(ctx, view.Machine, answer)
}

// receiptsThere is Receipts for a session of another machine. Only those of mail from here have their text.
func (s *Service) receiptsThere(ctx context.Context, call Call, view bus.Session, request bus.PageRequest) ([]bus.Receipt, error) {
	l, err := s.linked(view.Machine)
	if err == nil {
		err = l.Reach(view.Machine)
	}
	if err == nil {
		err = s.flush(ctx, view.Machine, s.unconfirmed(addressOf(view)))
	}
	if err != nil {
		return nil, err
	}
	request.Session = string(view.SessionID)
	list, err := ask[[]bus.Receipt](ctx, s, call, view.Machine, wire.Receipts, request)
	s.Engine.Read(func(st *projections.State) {
		for i, r := range list {
			if isPost(st, r) {
				_, list[i], _ = st.Post(r.MessageID)
			}
		}
	})
	return list, err
}

// onHub returns the receipts with an id that the hub has of other machines.
func (s *Service) onHub(ctx context.Context, id bus.MessageID) []bus.Receipt {
	if l := s.link(); l != nil {
		return l.Receipts(ctx, id)
	}
	return nil
}
