package simulation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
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

// daemon is the thin shell around the tracker and the folds. Only its log outlives a crash.
type daemon struct {
	*world
	log [][]byte
	// state is nil while it is down.
	state *projections.State
	again events.Time
}

type cursor struct {
	Lines    int
	Track    track.State
	Reported driver.Reported
}

func (d *daemon) commit(frame events.Frame) {
	frame.Session, frame.Seq, frame.At = session, d.state.Seq(session)+1, d.now
	data, err := frame.Encode()
	d.must(err)
	d.log = append(d.log, data)
	before, _ := d.state.Session(session)
	changes, err := d.state.Apply(frame)
	d.must(err)
	d.checkChanges(before, changes)
}

func (d *daemon) logEvents(list ...events.Event) { d.commit(events.Frame{Events: list}) }

func (d *daemon) replayed() *projections.State {
	st := projections.New("here")
	for i, data := range d.log {
		frame, err := events.Decode(data)
		d.must(err)
		_, err = st.Apply(frame)
		d.must(err)
		if i == len(d.log)/2 {
			snapshot, err := st.Snapshot()
			d.must(err)
			st, err = projections.Restore("here", snapshot)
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
		d.state = d.replayed()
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

// Record takes a line's number, from 1, for its offset.
func (d *daemon) Record(offset int64) *record.Record {
	var r record.Record
	r.Parse(d.client.disk[offset-1])
	return &r
}

func (d *daemon) observe() {
	var c cursor
	_, stored := d.state.Cursor(session)
	d.must(events.Unmarshal(stored, &c))
	client := d.client
	t := track.Tracker{State: &c.Track, Session: session, Lookup: d, Now: d.now, Zone: time.UTC, Damage: &events.Damage{}}
	if client.alive {
		t.Started = client.started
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
	if t.Advanced {
		t.Events = append(t.Events, events.Active{At: t.Latest})
	}
	if list := c.Reported.Present(t.Events, &p, 0); len(list) > 0 {
		next, err := events.Marshal(&c)
		d.must(err)
		d.commit(events.Frame{Client: events.Claude, Cursor: next, Events: list})
	}
}

// mishap is what goes wrong with a hand-over.
type mishap int

const (
	smoothly mishap = iota
	crashBeforeWrite
	crashAfterWrite
	droppedInSilence
)

// work does one thing that is due, and returns whether there was any, or else when there will be.
func (d *daemon) work(how mishap) (worked bool, next events.Time) {
	work, next := d.state.Due(session, d.now)
	if work != nil && d.bug != resendWithoutReading {
		d.observe()
		work, next = d.state.Due(session, d.now)
	}
	if work == nil {
		return false, next
	}
	if work.Letter != nil {
		d.checkHandOver(*work.Letter)
	}
	if d.logEvents(work.Events...); work.Letter == nil {
		return true, 0
	}
	switch letter := *work.Letter; {
	case how == crashBeforeWrite || how == droppedInSilence:
		d.client.suffered[letter.ID] = append(d.client.suffered[letter.ID], events.ReasonDropped, events.ReasonSessionExited)
	case !d.client.alive:
		d.logEvents(events.DeliveryFailed{ID: letter.ID, Detail: "no process"})
	default:
		const from = "uds:/run/ccbus-0.sock"
		in := claudesim.Peer(from, string(letter.ID), envelope.Envelope{From: from, Body: adapters.Compose(letter)}.String())
		if !letter.Steer {
			in.Priority = claudesim.Later
		}
		d.client.receive(in)
	}
	if how == crashBeforeWrite || how == crashAfterWrite {
		d.crash()
	}
	return true, 0
}

func (d *daemon) send(mail events.BusMessage) {
	mail.ID = events.DeriveID(fmt.Sprint(len(d.accepted)))
	mail.Body = fmt.Sprint("message ", len(d.accepted))
	d.accepted = append(d.accepted, mail)
	d.logEvents(events.MessageStored{Message: mail})
}

func (d *daemon) cancel() {
	for _, mail := range slices.Backward(d.accepted) {
		if letter, _ := d.state.Mail(mail.ID); letter.InBus {
			d.observe()
			if letter, _ = d.state.Mail(mail.ID); letter.InBus {
				d.logEvents(events.Nacked{ID: mail.ID, Reason: events.ReasonCancelled})
			}
			return
		}
	}
}
