package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/projections"
)

// Status describes a hub's health and its members.
type Status = projections.HubReport

const (
	// statusTimeout is longer than a cluster takes to give up on a stream without a leader, which is 4 s.
	statusTimeout = 6 * time.Second
	// replicaSilence is how long a replica that is not current may go unheard. A leader calls each one every second.
	replicaSilence = 5 * time.Second
)

// Status asks the hub how it and its members stand. It needs no membership. A hub that is
// out of reach is no error, but a status that says so. version is that of this program.
func (d Dir) Status(ctx context.Context, version string) (Status, error) {
	a, err := d.reach(ctx)
	if err != nil {
		return Status{}, err
	}
	defer a.nc.Close()
	if a.roster, err = d.merge(a.identity, nil); err != nil {
		return Status{}, err
	}
	return a.examine(ctx, version).Report(), ctx.Err()
}

// examine gathers the facts that the hub's health follows from.
func (a *admin) examine(ctx context.Context, version string) projections.HubFacts {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	facts := projections.HubFacts{Version: version, Unread: a.unreached}
	var present map[string]*jetstream.StreamInfo
	var heartbeats map[string]hubwire.Stored
	var reading sync.WaitGroup
	if a.nc != nil {
		reading.Go(func() {
			var listErr, readErr error
			heartbeats, readErr = readHeartbeats(ctx, a.nc)
			present, listErr = listStreams(ctx, a.nc)
			facts.Unread = cmp.Or(listErr, readErr)
		})
	}
	nodes := a.callNodes(ctx)
	reading.Wait()
	facts.Nodes = nodes

	// Ages go by the hub's clock, which need not be this machine's.
	now := time.Now()
	if views := present[hubwire.ViewsStream]; views != nil && !views.TimeStamp.IsZero() {
		now = views.TimeStamp
	}
	owners := map[string]hubwire.Member{}
	for _, m := range a.roster.Active() {
		owners[hubwire.MessageStream(m.Name)] = m
		invited := projections.InvitedFacts{Name: m.Name, Observer: m.Observer}
		if stored, found := heartbeats[hubwire.HeartbeatSubject(m.Name)]; found {
			if heartbeat, signed := m.Keys.Verify(stored.Msg); signed {
				_ = json.Unmarshal(heartbeat.Body, &invited.Last) // Another protocol may give a field another type. The others still decode.
				invited.Heard, invited.Silence = stored.At, now.Sub(stored.At)
			}
		}
		facts.Members = append(facts.Members, invited)
	}
	for _, config := range streamsFor(a.roster) {
		stream := describeStream(present[config.Name])
		stream.Name, stream.For = config.Name, owners[config.Name].Name
		facts.Streams = append(facts.Streams, stream)
	}
	return facts
}

// callNodes finds out which nodes are up. Of a team's cluster it knows only those that its URLs name.
func (a *admin) callNodes(ctx context.Context) []projections.HubNode {
	nodes := make([]projections.HubNode, len(a.Address.URLs))
	var silent []Node
	var err error
	if a.nc != nil {
		silent, err = a.exchange(ctx, true)
	}
	var dialling sync.WaitGroup
	for i, url := range a.Address.URLs {
		nodes[i].Address = url
		if !a.Address.Team {
			nodes[i].IsUp = a.nc != nil && err == nil && !slices.ContainsFunc(silent, func(n Node) bool { return n.url() == url })
			continue
		}
		dialling.Go(func() {
			address := a.Address
			address.URLs = []string{url}
			nc, err := address.Dial(ctx, a.Secret.Keys(), a.Credentials)
			nodes[i].IsUp = err == nil
			nc.Close()
		})
	}
	dialling.Wait()
	return nodes
}

func readHeartbeats(ctx context.Context, nc *nats.Conn) (map[string]hubwire.Stored, error) {
	bySubject := map[string]hubwire.Stored{}
	for stored, err := range hubwire.Read(ctx, nc, hubwire.ViewsStream, hubwire.HeartbeatPrefix+"*") {
		if err != nil {
			return nil, err
		}
		bySubject[stored.Subject] = stored
	}
	return bySubject, nil
}

func listStreams(ctx context.Context, nc *nats.Conn) (map[string]*jetstream.StreamInfo, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	byName, streams := map[string]*jetstream.StreamInfo{}, js.ListStreams(ctx)
	for info := range streams.Info() {
		byName[info.Config.Name] = info
	}
	if err := streams.Err(); err != nil {
		return nil, fmt.Errorf("listing the hub's streams: %w", err)
	}
	return byName, nil
}

// describeStream takes nil for a stream that is missing.
func describeStream(info *jetstream.StreamInfo) (s projections.StreamFacts) {
	if info == nil || info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return s
	}
	s = projections.StreamFacts{
		Served: true, Messages: info.State.Msgs, Bytes: info.State.Bytes, Oldest: info.TimeStamp.Sub(info.State.FirstTime),
		IsFull: info.Config.MaxMsgs > 0 && info.State.Msgs >= uint64(info.Config.MaxMsgs),
	}
	if info.Cluster != nil {
		for _, replica := range info.Cluster.Replicas {
			if replica.Offline || !replica.Current && (replica.Active == 0 || replica.Active > replicaSilence) {
				s.Behind++
			}
		}
	}
	return s
}

// measure returns the hub's metrics and health as this node sees them.
func (n *node) measure(ctx context.Context, nc *nats.Conn) projections.Measurement {
	a := &admin{identity: n.identity, dir: n.dir, roster: n.current(), nc: nc}
	return a.examine(ctx, "").Measure()
}
