package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"reflect"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Call is what a request brings besides its fields.
type Call struct {
	Caller bus.Caller
	// Key is the same for each repeat of the request. It may be empty.
	Key events.RequestKey
	// Report is told how a long request goes on. It may be nil.
	Report func(bus.Progress)

	// member stands in for Caller in a request from another machine, and awaited is as in events.BarrierTerms.
	member  events.Party
	awaited []events.MessageID
	// handBack is set in a member's move or resend that asks for its messages back.
	handBack *projections.HandBack
}

// request is one call of a verb.
type request struct {
	*Service
	Call
	verb *wire.Verb
	// fields points to a value of the verb's request type.
	fields any
	// session or receipt is the request's target, if its verb has one.
	session bus.Session
	receipt bus.Receipt
	// party is who calls, once sender has worked that out.
	party *events.Party
	// endWait undoes beginWait.
	endWait func()
	// abort ends the request's context with a cause.
	abort context.CancelCauseFunc
}

// Serve answers a request. fields points to a value of the verb's request type.
//
// It finds the session or the message that the request names, and has that one's owner
// serve the request: this machine, or through the hub another.
func (s *Service) Serve(ctx context.Context, verb *wire.Verb, call Call, fields any) (any, error) {
	// The digest bounds the key, and keeps apart the keys of different verbs and machines.
	call.Key = events.RequestKey(events.DeriveID(verb.Name, string(call.member.Machine), cmp.Or(string(call.Key), rand.Text())))
	s.Settings.Reload()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	r := &request{Service: s, Call: call, verb: verb, fields: fields, endWait: func() {}, abort: abort}
	var err error
	if verb.Session != nil && verb.Session(fields) != nil {
		r.session, err = r.resolve(ctx, *verb.Session(fields))
	} else if verb.Message != nil {
		r.receipt, err = r.find(ctx, *verb.Message(fields))
	}
	if err == nil && r.member.Remote && verb.Remote == wire.ForAccepted {
		s.Engine.Read(func(st *projections.State) { err = st.CheckHandsOffTask(r.member, r.session, r.receipt) })
	}
	if err != nil {
		return nil, err
	}
	answer, err := r.route().serve(ctx, r)
	r.endWait()
	if receipt, ok := answer.(bus.Receipt); ok && err == nil {
		r.seen(ctx, receipt)
	}
	return answer, err
}

// route returns the machine that serves the request.
func (r *request) route() owner {
	machine := cmp.Or(r.session.Machine, r.receipt.Machine)
	var here bool
	r.Engine.Read(func(st *projections.State) { here = st.DecidesHere(projections.Verb(r.verb.Name), r.receipt) })
	if here || machine == "" || r.verb.Remote == wire.ServedHere {
		return local{r.Service}
	}
	return r.ownerOf(machine)
}

// owner is the machine that a session belongs to. The rest of the package works through
// it, and so need not know whether that is this machine.
type owner interface {
	// serve answers a request whose target is one of its sessions or messages.
	serve(ctx context.Context, r *request) (any, error)
	// current returns what is last known of the session that goes on for id after any /clear.
	current(id events.SessionID) (bus.Session, error)
	// latest is current, after this machine has read the session's files if they are its own.
	latest(ctx context.Context, id events.SessionID) (bus.Session, error)
	// confirm is current, after the owner has read the session's files. It waits for another machine only until limited ends.
	confirm(ctx, limited context.Context, r *request, id events.SessionID) (bus.Session, error)
	// recipient returns one of its sessions as the recipient of a message.
	recipient(view bus.Session) projections.Recipient
}

// ownerOf is the one place that tells this machine from the others.
func (s *Service) ownerOf(machine bus.Machine) owner {
	if machine == s.machine() {
		return local{s}
	}
	return remote{s, machine}
}

// local is this machine as an owner.
type local struct{ *Service }

// handlers has the verbs that need more than one decision: they read files, ask git or wait.
// Any other verb is served by its rule in the projections alone.
var handlers = map[string]func(context.Context, *request) (any, error){}

// handle registers a verb's handler.
func handle[Request, Answer any](verb string, handler func(*request, context.Context, Request) (Answer, error)) {
	handlers[verb] = func(ctx context.Context, r *request) (any, error) { return handler(r, ctx, *r.fields.(*Request)) }
}

func (local) serve(ctx context.Context, r *request) (any, error) {
	if handler := handlers[r.verb.Name]; handler != nil {
		return handler(ctx, r)
	}
	return r.decide(ctx)
}

// decide has the verb's rule decide the request, and answer it.
func (r *request) decide(ctx context.Context) (any, error) {
	call := projections.Call{
		Verb: projections.Verb(r.verb.Name), Key: r.Key, By: r.sender(ctx),
		Session: r.session.SessionID, Receipt: r.receipt, Request: reflect.ValueOf(r.fields).Elem().Interface(),
	}
	if err := r.commit(call); err != nil {
		return nil, err
	}
	return query(r.Service, (*projections.State).Answer, call), nil
}

func (o local) current(id events.SessionID) (bus.Session, error) {
	return query(o.Service, (*projections.State).Current, id), nil
}

func (o local) confirm(ctx, _ context.Context, _ *request, id events.SessionID) (bus.Session, error) {
	return o.latest(ctx, id)
}

func (o local) latest(ctx context.Context, id events.SessionID) (bus.Session, error) {
	for {
		view, err := o.fresh(ctx, id)
		if err != nil || view.SupersededBy == "" {
			return view, err
		}
		id = view.SupersededBy
	}
}

func (local) recipient(view bus.Session) projections.Recipient {
	return projections.Recipient{Session: view}
}

func (r *request) report(p bus.Progress) {
	if r.Report != nil {
		r.Report(p)
	}
}

// sync returns once the log covers what the clients' files held at the call. With no client named, it waits for all.
func (r *request) sync(ctx context.Context, depth adapters.Depth, only ...events.Client) error {
	return r.Observer.Sync(ctx, depth, func(scan bus.Scan) { r.report(bus.Progress{Scan: &scan}) }, only...)
}
