package link_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/events"
)

// fakeMember is a member without a daemon, which says whatever its test has it say.
type fakeMember struct {
	*rig
	name       bus.Machine
	token      hubwire.Token
	keys       hubwire.Keys
	nc         *nats.Conn
	violations chan error
	voice
}

func (r *rig) fakeMember(name bus.Machine) *fakeMember {
	r.t.Helper()
	return r.fakeMemberWith(r.invite(name))
}

func (r *rig) fakeMemberWith(text string) *fakeMember {
	r.t.Helper()
	token, err := hubwire.ParseToken(text)
	r.must(err)
	p := &fakeMember{rig: r, name: token.Name, token: token, keys: token.Secret.Keys(), violations: make(chan error, 100)}
	p.nc, err = token.Address.Dial(r.ctx, p.keys, hubwire.Credentials{}, nats.CustomInboxPrefix(hubwire.InboxPrefix(p.name)),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { p.violations <- err }))
	r.must(err)
	r.t.Cleanup(p.nc.Close)
	return p
}

func (p *fakeMember) stored(stream, filter string) (list []hubwire.Stored) {
	p.t.Helper()
	for stored, err := range hubwire.Read(p.ctx, p.nc, stream, filter) {
		p.must(err)
		list = append(list, stored)
	}
	return list
}

func (p *fakeMember) channel(to bus.Machine) *hubwire.Channel {
	p.t.Helper()
	roster, err := p.token.Hub.Roster(p.stored(hubwire.ViewsStream, hubwire.RosterSubject)[0].Data)
	p.must(err)
	member, _ := roster.Find(to)
	return p.keys.Channel(member.Keys)
}

// listsAlive waits until the machine lists a session as alive. A wait would ask its owner, which a fake member does not answer.
func (m *machine) listsAlive(id bus.SessionID) {
	m.t.Helper()
	livetest.WaitFor(m.t, string(id)+" to be listed", func() bool {
		list, err := m.List(m.ctx, bus.Filter{All: true})
		m.must(err)
		return slices.ContainsFunc(list, func(s bus.Session) bool { return s.SessionID == id && s.ExecutionState.Alive() })
	})
}

// packet is an entry of a message stream.
type packet struct {
	Message  *link.Message `json:"letter,omitempty"`
	After    bus.MessageID `json:"after,omitempty"`
	Receipts []bus.Receipt `json:"receipts,omitempty"`
}

func (p *fakeMember) send(to bus.Machine, key string, content packet) {
	p.t.Helper()
	p.must(p.nc.PublishMsg(p.channel(to).Encrypt(hubwire.MessageSubject(to, p.name, key), link.Encode(content))))
}

func message(session, body string) *link.Message {
	return &link.Message{ID: events.DeriveID(body), Session: bus.SessionID(session), From: link.Sender{Name: "user@home"}, Body: body, TTL: time.Minute}
}

func (p *fakeMember) wantDenied(what string, err error) {
	p.t.Helper()
	p.must(err)
	select {
	case err := <-p.violations:
		if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), what) {
			p.t.Errorf("%s: %v", what, err)
		}
	case <-p.ctx.Done():
		p.t.Fatalf("%s was allowed", what)
	}
}

func TestTheHubKeepsAMemberToItsOwnSubjects(t *testing.T) {
	r := newRig(t)
	r.invite("home")
	r.invite("away")
	p, stream := r.fakeMember("mallory"), hubwire.MessageStream("away")
	for _, subject := range []string{
		hubwire.MessageSubject("away", "home", "1"), hubwire.CallSubject("away", "home"),
		wire.SessionSubject("away", "s"), wire.ReceiptSubject("away", "s", "m"), wire.TaskSubject("away", "t"), hubwire.HeartbeatSubject("away"), "ccbus.hub.sync",
		"$JS.API.DIRECT.GET." + stream, "$JS.API.STREAM.MSG.GET." + stream, "$JS.API.CONSUMER.CREATE." + stream, "$JS.API.STREAM.PURGE." + stream,
		"$JS.API.STREAM.PURGE." + hubwire.ViewsStream, "$JS.API.STREAM.CREATE.COPY", "$JS.API.STREAM.UPDATE." + hubwire.MessageStream("mallory"),
	} {
		p.wantDenied(subject, p.nc.Publish(subject, []byte("{}")))
	}
	for _, subject := range []string{hubwire.Below(hubwire.MessagePrefix, "away"), hubwire.Below(hubwire.CallPrefix, "away"), hubwire.InboxPrefix("away") + ".>", ">"} {
		_, err := p.nc.SubscribeSync(subject)
		p.wantDenied(subject, err)
	}
}

func TestAWaitingMessageIsEncrypted(t *testing.T) {
	home, away, _ := pair(t)
	away.daemon.Stop()
	home.send(bus.Message{To: "worker", Body: "a private word"})
	owner := away.fakeMemberWith(away.token)
	livetest.WaitFor(t, "the message to wait in the hub", func() bool {
		found := false
		for _, stored := range owner.stored(hubwire.MessageStream("away"), ">") {
			if bytes.Contains(stored.Data, []byte("private")) {
				t.Fatalf("the hub holds %q", stored.Data)
			}
			body, _ := owner.channel("home").Decrypt(stored.Msg)
			found = found || bytes.Contains(body, []byte("a private word"))
		}
		return found
	})
}

// steer has the server deliver a message of the fake member's making to a subject that it may not publish to.
func (p *fakeMember) steer(msg *nats.Msg, key string) {
	p.t.Helper()
	target := msg.Subject
	msg.Subject = hubwire.MessageSubject(p.name, p.name, key)
	_, err := p.nc.RequestMsgWithContext(p.ctx, msg)
	p.must(err)
	p.must(p.nc.PublishRequest("$JS.API.DIRECT.GET."+hubwire.MessageStream(p.name), target, fmt.Appendf(nil, `{"last_by_subj":%q}`, msg.Subject)))
}

func TestASteeredAnswerIsNotTakenForReal(t *testing.T) {
	home, away, worker := pair(t)
	p, subject := home.fakeMember("mallory"), wire.SessionSubject("away", bus.SessionID(worker.ID()))
	heard, err := p.nc.SubscribeSync(subject)
	p.must(err)
	idle := home.wait("worker", bus.UntilIdle)
	var old *nats.Msg
	livetest.WaitFor(t, "the hub to have the view", func() bool {
		for _, stored := range p.stored(hubwire.ViewsStream, subject) {
			old = stored.Msg
		}
		return old != nil
	})
	release := away.occupy(worker)
	pending := home.send(bus.Message{To: "worker", Body: "real"})
	livetest.WaitFor(t, "the worker to be seen running", func() bool {
		list, _ := home.List(home.ctx, bus.Filter{State: bus.Running})
		return len(list) == 1
	})

	gone, acked := idle, pending
	gone.ExecutionState, gone.Revision, gone.StateReason = bus.Gone, 1<<60, "forged"
	acked.State, acked.Revision, acked.History = bus.Acked, 1<<60, []bus.Change{{State: bus.Acked}}
	future := hubwire.Stamp(1 << 60)
	for i, msg := range []*nats.Msg{
		{Subject: subject, Data: old.Data, Header: nats.Header{hubwire.StampHeader: old.Header[hubwire.StampHeader], hubwire.SignatureHeader: old.Header[hubwire.SignatureHeader]}},
		p.keys.Sign(hubwire.Announcement{Subject: subject, Stamp: future, Body: link.Encode(gone)}),
		p.keys.Sign(hubwire.Announcement{Subject: hubwire.HeartbeatSubject("away"), Stamp: future, Body: []byte(`{"machine":"away","state":"left"}`)}),
		p.channel("away").Encrypt(hubwire.MessageSubject("away", "home", "1"), link.Encode(packet{Message: message(worker.ID(), "forged")})),
		{Subject: hubwire.MessageSubject("away", "home", "2"), Data: link.Encode(packet{Message: message(worker.ID(), "forged in the clear")})},
		p.channel("home").Encrypt(hubwire.MessageSubject("home", "away", "3"), link.Encode(packet{Receipts: []bus.Receipt{acked}})),
		{Subject: hubwire.RosterSubject, Data: p.keys.SignRoster(hubwire.Roster{{Name: "away", Revoked: true}})},
	} {
		if msg.Subject == hubwire.RosterSubject {
			// Once it is stored, a real list in its place is one that was put back.
			_, err := p.nc.RequestMsgWithContext(p.ctx, msg)
			p.must(err)
		} else {
			p.steer(msg, fmt.Sprint(i))
		}
	}
	// Under its own name it cannot settle another owner's message either.
	livetest.WaitFor(t, "the member list to be put back", func() bool {
		_, err := p.token.Hub.Roster(p.stored(hubwire.ViewsStream, hubwire.RosterSubject)[0].Data)
		return err == nil
	})
	p.send("home", "4", packet{Receipts: []bus.Receipt{acked}})
	acked.Machine = p.name
	p.send("home", "5", packet{Receipts: []bus.Receipt{acked}})

	// The server does deliver it, and the owner puts the real view back.
	for steered := false; ; {
		msg, err := heard.NextMsgWithContext(p.ctx)
		p.must(err)
		if forged := bytes.Contains(msg.Data, []byte("forged")); steered && !forged {
			break
		} else if forged {
			steered = true
		}
	}
	list, err := home.List(home.ctx, bus.Filter{})
	if r, _ := home.Receipt(home.ctx, pending.MessageID); err != nil || len(list) != 1 || list[0].ExecutionState != bus.Running || r.State != bus.Stored {
		t.Errorf("the sender has %+v and %+v, %v", list, r, err)
	}
	release()
	home.wantAck(pending.MessageID)
	if receipts, _ := away.Receipts(away.ctx, "worker"); len(receipts) != 2 {
		t.Errorf("the owner has %+v", receipts)
	}
}

func TestAMemberCannotPassForAnotherByName(t *testing.T) {
	r := newRig(t)
	away, p := r.member("away", "mallory"), r.fakeMember("mallory")
	worker := away.session("worker")
	away.sees("mallory", bus.MachineInvited)

	// The second comes first, as after a loss on the hub.
	first, second := message(worker.ID(), "first"), message(worker.ID(), "second")
	p.send("away", "2", packet{Message: second, After: first.ID})
	p.send("away", "1", packet{Message: first})
	p.send("away", "3", packet{Message: second, After: first.ID})
	p.send("away", "4", packet{Message: first})
	r.must(worker.WaitPrompts(r.ctx, 2))
	away.wait("worker", bus.UntilDrained)
	prompts := worker.Prompts()
	if len(prompts) != 2 || !strings.Contains(prompts[0].Text, "from user@home@mallory]\n") || !strings.Contains(prompts[0].Text, "\n\nfirst\n") {
		t.Errorf("the worker got %+v", prompts)
	}
	if r := away.wantAck(first.ID); r.From.Machine != "mallory" {
		t.Errorf("%+v", r)
	}
}

func TestOtherVersionsWorkOrSayWhyNot(t *testing.T) {
	r := newRig(t)
	p, home := r.fakeMember("newer"), r.member("home")
	p.beat(time.Now(), heartbeat{Version: "v2.0.0", Protocol: 3, OldestProtocol: 2, Connection: "1"})
	if m := home.sees("newer", bus.MachineOnline); m.Version != "v2.0.0" {
		t.Errorf("%+v", m)
	}
	p.beat(time.Now(), heartbeat{Version: "v3.0.0", Protocol: 4, OldestProtocol: 3, Connection: "2"})
	if m := home.sees("newer", bus.MachineIncompatible); !strings.Contains(string(m.Detail), "v3.0.0") || !strings.Contains(string(m.Detail), "upgrade home") {
		t.Errorf("%+v", m)
	}
}

func TestAClockAnHourOffChangesNoOutcome(t *testing.T) {
	r := newRig(t)
	p, home := r.fakeMember("skewed"), r.member("home", "skewed")
	worker := home.session("worker")
	packets, err := p.nc.SubscribeSync(hubwire.Below(hubwire.MessagePrefix, p.name))
	r.must(err)
	// Its clock is ahead, and after a restart behind.
	for i, skew := range []time.Duration{time.Hour, -time.Hour} {
		at, id := time.Now().Add(skew), bus.SessionID(fmt.Sprint("s", i))
		p.beat(at, speaking(string(id)))
		home.sees("skewed", bus.MachineOnline)
		view := link.Encode(bus.Session{SessionID: id, Machine: p.name, ExecutionState: bus.Idle, LastActivityAt: bus.Time{Time: at}})
		p.show(id, view, false)
		home.listsAlive(id)

		sent := home.send(bus.Message{To: string(id), Body: "hello", TTL: bus.Duration(10 * time.Minute)})
		var got packet
		for got.Message == nil || got.Message.ID != sent.MessageID {
			msg, err := packets.NextMsgWithContext(r.ctx)
			r.must(err)
			body, _ := p.channel("home").Decrypt(msg)
			r.must(json.Unmarshal(body, &got))
		}
		if ttl := got.Message.TTL; ttl > 10*time.Minute || ttl < 10*time.Minute-livetest.Timeout {
			t.Errorf("the message has %v to live", ttl)
		}
		sent.State, sent.History = bus.Acked, []bus.Change{{At: bus.Time{Time: at}, State: bus.Acked}}
		p.send("home", "receipt"+string(id), packet{Receipts: []bus.Receipt{sent}})
		home.wantAck(sent.MessageID)

		p.send("home", string(id), packet{Message: message(worker.ID(), string(id))})
		r.must(worker.WaitPrompts(r.ctx, i+1))

		p.show(id, view, true)
	}
}

func TestASilentMachineTurnsUnknown(t *testing.T) {
	r := newRig(t)
	p, home := r.fakeMember("silent"), r.member("home")
	p.beat(time.Now(), speaking("1"))
	home.sees("silent", bus.MachineOnline)
	p.show("s", link.Encode(bus.Session{SessionID: "s", Machine: p.name, ExecutionState: bus.Idle, IsDrained: true}), false)
	home.listsAlive("s")
	home.sees("silent", bus.MachineUnreachable)
	if view, err := home.Get(r.ctx, "s"); err != nil || view.ExecutionState != bus.Unknown || view.IsDrained {
		t.Errorf("%+v, %v", view, err)
	}
}
