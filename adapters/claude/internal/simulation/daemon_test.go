package simulation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/dispatcher"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// bug is a fault that is planted to show that the simulation finds it.
type bug int

const (
	noBug bug = iota
	// ackOnStopReason takes end_turn for the end of a turn.
	ackOnStopReason
	// resendWithoutReading does what is due without reading the files first.
	resendWithoutReading
)

// daemon is the real dispatcher and the real rules, around the real tracker. It is the
// dispatcher's Log and World. Only its store outlives a crash.
type daemon struct {
	*world
	// base is the snapshot that the log goes on from, if the store has been written again.
	base []byte
	log  [][]byte
	// state is nil while it is down.
	state      *projections.State
	dispatcher *dispatcher.Dispatcher
	again      events.Time
	// mishap is what goes wrong with the next delivery.
	mishap mishap
	calls  int
}

type cursor struct {
	Lines    int
	Track    track.State
	Reported driver.Reported
}

var errDown = errors.New("the daemon is down")

func (d *daemon) Now() events.Time { return d.now }

func (d *daemon) Read(read func(*projections.State)) {
	if d.state != nil {
		read(d.state)
	}
}

func (d *daemon) Commit(c projections.Command) ([]events.Frame, error) {
	if d.state == nil {
		return nil, errDown
	}
	frames, err := d.state.Decide(c, d.now)
	for _, frame := range frames {
		data, err := frame.Encode()
		d.must(err)
		d.log = append(d.log, data)
		before, _ := d.state.Session(session)
		changes, err := d.state.Apply(frame)
		d.must(err)
		d.checkChanges(before, changes)
		d.checkBarrier(frame)
		for f := range faultsThat[checker](d.world) {
			f.check(d.world, frame)
		}
		d.dispatcher.Touch(changes.Touched...)
	}
	return frames, err
}

func (d *daemon) Refresh(context.Context, events.SessionID) error {
	if d.state != nil && d.bug != resendWithoutReading {
		return d.read()
	}
	return nil
}

func (d *daemon) replayed() *projections.State {
	st := projections.New("here")
	if d.base != nil {
		var err error
		st, err = projections.Restore("here", bytes.NewReader(d.base))
		d.must(err)
	}
	for i, data := range d.log {
		frame, err := events.Decode(data)
		d.must(err)
		_, err = st.Apply(frame)
		d.must(err)
		if i == len(d.log)/2 {
			var snapshot bytes.Buffer
			err := st.Snapshot(&snapshot)
			d.must(err)
			st, err = projections.Restore("here", &snapshot)
			d.must(err)
		}
	}
	return st
}

func views(st *projections.State) []byte {
	view, _ := st.Session(session)
	list, _ := json.Marshal(st.Receipts(session))
	data, _ := json.Marshal(view)
	return append(data, list...)
}

func (d *daemon) crash() {
	if d.state != nil && !bytes.Equal(views(d.state), views(d.replayed())) {
		d.failf("a replay gives\n%s\nand not\n%s", views(d.replayed()), views(d.state))
	}
	d.state = nil
}

func (d *daemon) start() {
	if d.state == nil {
		for f := range faultsThat[starter](d.world) {
			f.starting(d.world)
		}
		d.state, d.dispatcher = d.replayed(), dispatcher.New(d, d, slog.New(slog.DiscardHandler))
		d.request(projections.Restarted{})
	}
}

func (*daemon) Repeats([]byte, int64, bool) bool             { return false }
func (*daemon) Session(string, events.Time) events.SessionID { return "" }

func (d *daemon) Where(uuid []byte, before int64) (int64, bool) {
	for offset := before - 1; offset > 0; offset-- {
		if bytes.Equal(d.Record(offset).UUID, uuid) {
			return offset, true
		}
	}
	return 0, false
}

func (*daemon) DenialsOf(string) track.Denials { return track.Denials{} }

// Record takes a line's number, from 1, for its offset.
func (d *daemon) Record(offset int64) *record.Record {
	var r record.Record
	r.Parse(d.client.disk[offset-1])
	return &r
}

// observe reads for a request or a file event. The log has any failure.
func (d *daemon) observe() { _ = d.read() }

func (d *daemon) read() error {
	for f := range faultsThat[blinder](d.world) {
		if err := f.observe(d.world); err != nil {
			return err
		}
	}
	var c cursor
	_, stored := d.state.Cursor(session)
	d.must(events.Unmarshal(stored, &c))
	client := d.client
	t := track.Tracker{State: &c.Track, Session: session, Lookup: d, Now: d.now, Damage: &events.Damage{}}
	if client.alive {
		t.Started, t.MayOweRecords = client.started, d.frozen
	}
	for c.Lines < len(client.disk) {
		c.Lines++
		r := d.Record(int64(c.Lines))
		if t.Read(r, int64(c.Lines)); d.bug == ackOnStopReason && r.Message.StopReason.Is("end_turn") {
			t.Settle(track.Idle, 0)
		}
	}
	p := events.Presence{Liveness: events.Ended}
	if d.again = 0; client.alive {
		t.EndEarlierProcesses()
		d.again = t.Settle(client.status, min(client.modifiedAt, d.now))
		p = events.Presence{Liveness: events.Alive, PID: 1, Started: client.started, Activity: events.Activity(client.status), Queued: len(t.Queue)}
	} else {
		var busySince events.Time
		if client.status == track.Busy {
			busySince = t.Now
		}
		t.Exited(max(d.now, t.Newest)+1, busySince)
	}
	for f := range faultsThat[presenter](d.world) {
		f.present(d.world, &p)
	}
	if t.Advanced {
		t.Events = append(t.Events, events.Active{At: t.Latest})
	}
	if list := c.Reported.Present(t.Events, &p, 0); len(list) > 0 || d.state.UnreadCause(session) != "" {
		next, err := events.Marshal(&c)
		d.must(err)
		d.request(projections.Observe{{From: stored, Frame: events.Frame{Session: session, Client: events.Claude, Cursor: next, Events: list}}})
	}
	return nil
}

// mishap is what goes wrong with a delivery.
type mishap int

const (
	smoothly mishap = iota
	crashBeforeWrite
	crashAfterWrite
	droppedInSilence
)

// work has the dispatcher take the steps that are due. It returns whether there were any, or else when there will be.
func (d *daemon) work(how mishap) (worked bool, next events.Time) {
	d.mishap = how
	due, next := d.dispatcher.Claim()
	slices.SortFunc(due, func(a, b projections.Entity) int { return cmp.Compare(a.Key(), b.Key()) })
	for _, e := range due {
		d.dispatcher.Step(context.Background(), e)
		if d.broken != nil {
			panic(violation{d.broken}) // The dispatcher keeps an effect's panic to itself.
		}
	}
	return len(due) > 0, next
}

func (d *daemon) Do(_ context.Context, effect projections.Effect) projections.Command {
	switch e := effect.(type) {
	case projections.Deliver:
		return d.deliver(e.Delivery)
	case projections.Ping:
		return d.ping()
	case projections.Inspect:
		if d.mishap == crashAfterWrite {
			d.crash()
		}
		return projections.Inspected{Inspect: e}
	}
	d.failf("%+v is due", effect)
	return nil
}

func (d *daemon) deliver(delivery events.Delivery) (result projections.Command) {
	d.checkDelivery(delivery)
	switch {
	case d.mishap == crashBeforeWrite || d.mishap == droppedInSilence:
		d.client.suffered[delivery.ID] = append(d.client.suffered[delivery.ID], events.ReasonDropped, events.ReasonSessionExited)
	case !d.client.alive:
		result = projections.NotDelivered{Delivery: delivery, Cause: errors.New("no process")}
	default:
		const from = "uds:/run/ccbus-0.sock"
		in := claudesim.Peer(from, string(delivery.ID), envelope.Envelope{From: from, Body: adapters.Compose(delivery)}.String())
		if !delivery.Steer {
			in.Priority = claudesim.Later
		}
		if !anyFault(d.world, func(f interceptor) bool { return f.intercept(d.world, in) }) {
			d.client.receive(in)
		}
	}
	if d.mishap == crashBeforeWrite || d.mishap == crashAfterWrite {
		d.crash()
	}
	return result
}

// request commits a command, and reports whether it was carried out. Only the given refusals are expected.
func (d *daemon) request(c projections.Command, refusals ...error) bool {
	_, err := d.Commit(c)
	if !slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		d.must(err)
	}
	return err == nil
}

func (d *daemon) call(verb projections.Verb, receipt bus.Receipt, request any) {
	d.calls++
	d.request(projections.Call{Verb: verb, Key: events.RequestKey(fmt.Sprint(d.calls)), Session: session, Receipt: receipt, Request: request}, bus.ErrConflict)
}

func (d *daemon) send(m bus.Message) {
	m.Body = fmt.Sprint("message ", len(d.accepted))
	id := events.DeriveID(fmt.Sprint(len(d.accepted)))
	if d.request(projections.Send{ID: id, Message: m, To: projections.Recipient{Session: d.state.Current(session)}}, bus.ErrSealed) {
		d.accepted = append(d.accepted, events.BusMessage{ID: id, Body: m.Body})
	}
}

// cancel asks for the latest message that is not final to be cancelled, wherever that is.
func (d *daemon) cancel() {
	d.observe()
	for _, m := range slices.Backward(d.accepted) {
		if receipt, known := d.state.Receipt(m.ID); known && !receipt.State.Final() {
			d.call("cancel", receipt, bus.MessageRequest{ID: m.ID})
			return
		}
	}
}

// barrier raises the one barrier, or repeats its request.
func (d *daemon) barrier() {
	d.observe()
	d.request(projections.RaiseBarrier{Session: session, Run: "run", Request: bus.BarrierRequest{ID: "barrier", Timeout: bus.Duration(time.Minute)}})
}
