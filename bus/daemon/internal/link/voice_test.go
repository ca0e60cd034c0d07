package link_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

// heartbeat is as protocol 2 has it, with a field of some later version.
type heartbeat struct {
	Machine        bus.Machine `json:"machine"`
	State          string      `json:"state"`
	Version        string      `json:"version"`
	Protocol       int         `json:"protocol"`
	OldestProtocol int         `json:"oldestProtocol"`
	Connection     string      `json:"connection"`
	Digest         uint64      `json:"digest,string"`
	Later          bool        `json:"addedLater"`
}

func speaking(connection string) heartbeat {
	return heartbeat{Protocol: 2, OldestProtocol: 2, Connection: connection}
}

// voice is what a fake member has said of itself.
type voice struct {
	mu    sync.Mutex
	last  heartbeat
	stamp hubwire.Stamp
	// greeters has the machine behind each greeting, by its nonce.
	greeters map[string]bus.Machine
	// replay, if set, is sent in place of each answer to a greeting. answered is the last real one.
	replay, answered *nats.Msg
}

// beat publishes a heartbeat by a clock that shows a time. From then on the fake member answers greetings.
func (p *fakeMember) beat(at time.Time, h heartbeat) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.greeters == nil {
		p.greeters = map[string]bus.Machine{}
		_, err := p.nc.Subscribe(hubwire.Below(hubwire.CallPrefix, p.name), p.welcome)
		p.must(err)
	}
	h.Machine, h.State, h.Digest = p.name, "up", p.last.Digest
	p.last, p.stamp = h, hubwire.Stamp(at.UnixMicro())
	p.say(hubwire.Announcement{Subject: hubwire.HeartbeatSubject(p.name), Body: link.Encode(h)})
}

// keepBeating repeats the last heartbeat until the test ends.
func (p *fakeMember) keepBeating() {
	for ticks := time.Tick(time.Second); p.ctx.Err() == nil; <-ticks {
		p.mu.Lock()
		p.stamp++
		_ = p.nc.PublishMsg(p.keys.Sign(hubwire.Announcement{Subject: hubwire.HeartbeatSubject(p.name), Stamp: p.stamp, Body: link.Encode(p.last)}))
		p.mu.Unlock()
	}
}

// show publishes the first view of a session, or the same view as forgotten.
func (p *fakeMember) show(id bus.SessionID, view []byte, forgotten bool) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	sum := sha256.Sum256(view)
	if digest := binary.BigEndian.Uint64(sum[:]); forgotten {
		p.last.Digest -= digest
	} else {
		p.last.Digest += digest
	}
	p.say(hubwire.Announcement{Subject: wire.SessionSubject(p.name, id), Forgotten: forgotten, Body: view})
}

// say returns once the hub has stored an announcement. The caller holds mu.
func (p *fakeMember) say(a hubwire.Announcement) {
	p.t.Helper()
	p.stamp++
	a.Stamp = p.stamp
	_, err := p.nc.RequestMsgWithContext(p.ctx, p.keys.Sign(a))
	p.must(err)
}

func (p *fakeMember) welcome(msg *nats.Msg) {
	from := hubwire.Author(msg.Subject)
	var channel *hubwire.Channel
	for stored, err := range hubwire.Read(p.ctx, p.nc, hubwire.ViewsStream, hubwire.RosterSubject) {
		if err != nil {
			return // The test has ended.
		}
		roster, _ := p.token.Hub.Roster(stored.Data)
		member, _ := roster.Find(from)
		channel = p.keys.Channel(member.Keys)
	}
	var call struct{ Kind, ID string }
	if body, _ := channel.Decrypt(msg); json.Unmarshal(body, &call) != nil || call.Kind != "greeting" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.greeters[call.ID] = from
	p.stamp++
	answer := p.replay
	if answer == nil {
		answer = channel.Encrypt(hubwire.CallSubject(from, p.name),
			link.Encode(map[string]any{"kind": "welcome", "id": call.ID, "body": map[string]any{"heartbeat": p.last, "stamp": p.stamp}}))
		p.answered = answer
	}
	_ = p.nc.PublishMsg(answer) // It fails once the test has ended.
}

func (p *fakeMember) greetingsOfHome() (count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, greeter := range p.greeters {
		if greeter == "home" {
			count++
		}
	}
	return count
}
