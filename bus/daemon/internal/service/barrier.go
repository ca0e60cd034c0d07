package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// concludeWithin is how long input that may yet be refused can keep a barrier from ending.
const concludeWithin = bus.Duration(15 * time.Second)

// barrier is one run of a barrier.
type barrier struct {
	*Service
	request barrierOrder
	session events.SessionID
	by      events.Party
	terms   projections.BarrierTerms
}

// Barrier answers barrier.
func (s *Service) Barrier(ctx context.Context, call Call, request bus.BarrierRequest) (bus.BarrierResult, error) {
	request.ID = cmp.Or(request.ID, bus.BarrierID(rand.Text()))
	view, err := s.checkBarrier(ctx, call, request)
	switch {
	case err != nil:
		return bus.BarrierResult{}, err
	case s.elsewhere(view.Machine):
		return s.barrierThere(ctx, call, view, request)
	}
	return s.runBarrier(ctx, call, view.SessionID, barrierOrder{BarrierRequest: request})
}

// barrierHere answers another machine's barrier.
func (s *Service) barrierHere(ctx context.Context, call Call, order barrierOrder) (bus.BarrierResult, error) {
	view, err := s.checkBarrier(ctx, call, order.BarrierRequest)
	if err != nil {
		return bus.BarrierResult{}, err
	}
	return s.runBarrier(ctx, call, view.SessionID, order)
}

// checkBarrier returns the session of a request that is in order.
func (s *Service) checkBarrier(ctx context.Context, call Call, request bus.BarrierRequest) (bus.Session, error) {
	switch {
	case len(request.ID) > maxName:
		return bus.Session{}, badRequest("a barrier's id has at most %d bytes", maxName)
	case request.Expect != "" && (request.Final == "" || strings.Contains(request.Expect, "\n")):
		return bus.Session{}, badRequest("expect is one line of the reply to final, and needs that")
	case request.Final != "":
		if err := bus.CheckBody(request.Final); err != nil {
			return bus.Session{}, err
		}
	}
	return s.resolve(ctx, call, request.Session)
}

func (s *Service) runBarrier(ctx context.Context, call Call, session events.SessionID, request barrierOrder) (bus.BarrierResult, error) {
	ctx, ran := s.runs.begin(ctx, request.ID)
	defer ran()
	b := barrier{Service: s, request: request, by: s.sender(ctx, call), terms: projections.BarrierTerms{Expect: request.Expect}}
	view, err := s.freshCurrent(ctx, session)
	if err != nil {
		return bus.BarrierResult{}, err
	}
	if b.session = view.SessionID; request.Final != "" {
		b.terms.Final = finalOf(request.ID)
	}
	done, err := s.waits.begin(s.identify(ctx, call.Caller), b.session)
	if err != nil {
		return bus.BarrierResult{}, err
	}
	defer done()
	if err := b.raise(call.Caller.PID); err != nil {
		return bus.BarrierResult{}, err
	}
	result, err := b.run(ctx, call.stepper())
	if cause := context.Cause(ctx); !result.OK && !errors.Is(cause, ErrStopping) && !errors.Is(cause, errTakenOver) {
		err = errors.Join(err, s.lift(b.session, request.ID))
	}
	if request.Final != "" {
		s.told(b.by.Session, s.mailReceipt(b.terms.Final))
	}
	return result, err
}

func finalOf(id events.BarrierID) events.MessageID { return events.DeriveID("barrier", string(id)) }

// raise seals the session, unless this very barrier has before a restart.
func (b *barrier) raise(pid int) error {
	caller, _ := proc.Identify(pid) // Without a process, it ends with its request.
	defer b.callers.Add(caller)
	return b.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
		switch standing, up := st.Barrier(b.session); {
		case !up:
			return frames(st.Successor(b.session), events.BarrierRaised{ID: b.request.ID, By: b.by, Caller: events.Process(caller)}), nil
		case standing.ID != b.request.ID:
			return nil, bus.Errorf(bus.CodeSealed, "another barrier is in progress on %s; wait for it, or end it with `ccbus unseal %[1]s`", standing.Session)
		}
		return nil, nil
	})
}

func (b *barrier) judge(st *projections.State) projections.BarrierVerdict {
	v := st.JudgeBarrier(b.session, b.request.ID, b.terms)
	for _, id := range b.request.Awaited {
		letter, _ := st.Mail(id)
		if r := letter.Receipt; r.State == bus.Nacked && (v.Step == projections.BarrierPasses || v.Step == projections.BarrierSendsFinal) {
			v.Step, v.Fault = projections.BarrierFails, projections.FaultMailNacked
			v.Detail = fmt.Sprintf("message %s was nacked (%s): %s", id, r.Reason, r.Detail)
		}
	}
	return v
}

// run waits until the barrier passes or fails. What it acts on, it judges again with the files just read.
func (b *barrier) run(ctx context.Context, step func(string)) (bus.BarrierResult, error) {
	limited, cancel := within(ctx, b.request.Timeout)
	defer cancel()
	sealed := time.Now()
	for {
		var v projections.BarrierVerdict
		err := b.Engine.Await(limited, func() bool {
			if v = engine.Query(b.Engine, b.judge); v.Step == projections.BarrierWaits {
				step(v.Detail)
			}
			return v.Step != projections.BarrierWaits
		})
		if err == nil && v.Step != projections.BarrierFails {
			if err = awaitRecords(limited, v.Session, sealed); err != nil {
				v.Detail = "input from just before the seal may not have shown yet"
			}
		}
		if errors.Is(err, errTimedOut) {
			return failed(resultOf(b.request.ID, v), bus.BarrierTimeout, v.Detail), nil
		}
		var head, unpushed string
		if err == nil && v.Step == projections.BarrierPasses {
			head, unpushed = b.inspect(ctx, string(v.Session.Cwd))
		}
		if err == nil {
			_, err = b.freshCurrent(ctx, b.session)
		}
		if err != nil {
			return bus.BarrierResult{}, err
		}
		inspected := v
		err = b.Engine.Commit(func(st *projections.State, now events.Time) ([]events.Frame, error) {
			if v = b.judge(st); v.Step != inspected.Step || v.Session.QueueGeneration != inspected.Session.QueueGeneration {
				v.Step = projections.BarrierWaits
			}
			return b.advance(v, unpushed == "", now)
		})
		result := resultOf(b.request.ID, v)
		switch result.Head = bus.Text(head); {
		case err != nil:
			return bus.BarrierResult{}, err
		case v.Step == projections.BarrierPasses && unpushed != "":
			return failed(result, bus.BarrierUnpushed, unpushed), nil
		case v.Step == projections.BarrierPasses, v.Step == projections.BarrierFails:
			return result, nil
		}
	}
}

// awaitRecords returns once the files of a session must show the input that it took
// before some time. A model can be at work on a prompt that has left no trace yet.
func awaitRecords(ctx context.Context, view bus.Session, before time.Time) error {
	left := time.Until(before.Add(projections.QuietPeriod))
	if left <= 0 || !view.ExecutionState.Alive() {
		return nil
	}
	select {
	case <-time.After(left):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// advance returns what a verdict has the barrier log.
func (b *barrier) advance(v projections.BarrierVerdict, pushed bool, now events.Time) ([]events.Frame, error) {
	id, session := b.request.ID, v.Session.SessionID
	switch {
	case v.Step == projections.BarrierSendsFinal:
		mail := events.BusMessage{ID: b.terms.Final, From: b.by, Body: b.request.Final, ExpiresAt: now.Add(b.TTL)}
		return frames(session, events.MessageStored{Message: mail}), b.checkRoom(len(mail.Body))
	case v.Step != projections.BarrierPasses || !pushed:
		return nil, nil
	case b.request.Hold:
		return frames(session, events.BarrierPassed{ID: id, Generation: v.Session.QueueGeneration}), nil
	}
	return frames(session, events.BarrierPassed{ID: id, Generation: v.Session.QueueGeneration}, events.BarrierEnded{ID: id, Held: true}), nil
}

// inspect returns the commit in a folder, and why it does not count as pushed if that is required.
func (b *barrier) inspect(ctx context.Context, dir string) (head, unpushed string) {
	if head = b.Git.Head(ctx, dir); !b.request.RequirePushed {
		return head, ""
	}
	switch count := b.Git.Unpushed(ctx, dir); {
	case count == nil:
		return head, fmt.Sprintf("git cannot say whether the commits in %q are pushed", dir)
	case *count > 0:
		return head, fmt.Sprintf("%s has commits that are on no remote: %d", dir, *count)
	}
	return head, ""
}

func resultOf(id events.BarrierID, v projections.BarrierVerdict) bus.BarrierResult {
	return bus.BarrierResult{
		OK: v.Step == projections.BarrierPasses, Reason: bus.BarrierReason(v.Fault), Detail: bus.Text(v.Detail),
		ID: id, SessionID: v.Session.SessionID, Machine: v.Session.Machine, Generation: v.Session.QueueGeneration,
		Enforced: v.Enforced, QueueIsExact: v.Session.QueueIsExact, Reply: bus.Text(v.Reply),
	}
}

func failed(result bus.BarrierResult, reason bus.BarrierReason, detail string) bus.BarrierResult {
	result.OK, result.Reason, result.Detail = false, reason, bus.Text(detail)
	return result
}

// lift ends a barrier that has failed, and takes back its final message if the bus still has that.
func (s *Service) lift(session events.SessionID, id events.BarrierID) error {
	return s.Engine.Commit(func(st *projections.State, _ events.Time) (list []events.Frame, _ error) {
		if final, _ := st.Mail(finalOf(id)); final.InBus {
			cancelled := events.Nacked{ID: final.Mail.ID, Reason: events.ReasonCancelled, Detail: "its barrier has ended"}
			list = frames(final.Receipt.SessionID, cancelled, events.NoticeSettled{ID: final.Mail.ID})
		}
		if standing, up := st.Barrier(session); up && standing.ID == id {
			list = append(list, engine.Frame(standing.Session, events.BarrierEnded{ID: id}))
		}
		return list, nil
	})
}

func (s *Service) callerEnded(caller proc.ID) {
	for _, b := range engine.Query(s.Engine, (*projections.State).Barriers) {
		if proc.ID(b.Caller) == caller {
			_ = s.lift(b.Session, b.ID) // If the log is broken, the next start does it.
		}
	}
	for _, b := range s.askedBarriers() {
		if proc.ID(b.Caller) == caller {
			_ = s.endAsked(context.Background(), Call{}, b.On, b.ID, false) // As above.
		}
	}
}

// Conclude ends a barrier that was held up for its caller's command.
func (s *Service) Conclude(ctx context.Context, call Call, request bus.ConcludeRequest) (bus.BarrierResult, error) {
	view, err := s.resolve(ctx, call, request.Session)
	if err != nil {
		return bus.BarrierResult{}, err
	}
	if s.elsewhere(view.Machine) {
		return s.concludeThere(ctx, call, view, request)
	}
	var v projections.BarrierVerdict
	judge := func(st *projections.State) { v = st.JudgeBreach(view.SessionID, request.ID) }
	if s.Engine.Read(judge); request.Failed {
		return failed(resultOf(request.ID, v), bus.BarrierCommandFailed, "its caller gave it up"), s.lift(view.SessionID, request.ID)
	}
	if v.Step != projections.BarrierFails {
		if err := awaitRecords(ctx, v.Session, time.Now()); err != nil {
			return bus.BarrierResult{}, err
		}
	}
	limited, cancel := within(ctx, concludeWithin)
	defer cancel()
	for v.Step = projections.BarrierWaits; v.Step == projections.BarrierWaits; {
		if _, err := s.freshCurrent(ctx, view.SessionID); err != nil {
			return bus.BarrierResult{}, err
		}
		err := s.Engine.Commit(func(st *projections.State, _ events.Time) ([]events.Frame, error) {
			if judge(st); v.Step != projections.BarrierPasses {
				return nil, nil
			}
			return frames(v.Session.SessionID, events.BarrierEnded{ID: request.ID, Held: true}), nil
		})
		if err == nil && v.Step == projections.BarrierWaits {
			err = s.Engine.Await(limited, func() bool {
				return engine.Query(s.Engine, func(st *projections.State) bool { return st.JudgeBreach(view.SessionID, request.ID).Step != v.Step })
			})
		}
		if errors.Is(err, errTimedOut) {
			v.Step, v.Fault, v.Detail = projections.BarrierFails, projections.FaultBreached, "the session is no longer drained: "+v.Detail
		} else if err != nil {
			return bus.BarrierResult{}, err
		}
	}
	if v.Step == projections.BarrierFails {
		err = s.lift(view.SessionID, request.ID)
	}
	return resultOf(request.ID, v), err
}
