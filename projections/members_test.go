package projections_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

var heardAt = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func secondsLater(n time.Duration) bus.Time { return bus.Time{Time: heardAt.Add(n * time.Second)} }

func connectedLink(urls ...string) *projections.HubLink {
	link := &projections.HubLink{HubStatus: bus.HubStatus{Machine: "home", URLs: urls}, Version: "v1"}
	link.Connected(secondsLater(0))
	return link
}

func heartbeatSaying(state projections.HeartbeatState) projections.Heartbeat {
	return projections.Heartbeat{State: state, Protocol: projections.HubProtocol, OldestProtocol: projections.OldestHubProtocol}
}

// wantCoded requires an error with a code and some words, or none if want is nil.
func wantCoded(t *testing.T, what string, err, want error, words string) {
	t.Helper()
	if !errors.Is(err, want) || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %v with %q", what, err, want, words)
	}
}

func TestAMembersStateDecidesWhatCanReachIt(t *testing.T) {
	up, down := connectedLink(), connectedLink()
	down.Disconnected(errors.New("no route"), false, secondsLater(1))
	running := heartbeatSaying(projections.HeartbeatUp)
	newer := projections.Heartbeat{State: projections.HeartbeatUp, Version: "v3", Protocol: 4, OldestProtocol: 3}
	for _, c := range []struct {
		link   *projections.HubLink
		facts  projections.MemberFacts
		state  bus.MachineState
		detail string
		stores bool
	}{
		{up, projections.MemberFacts{Last: running, Live: true, InReach: true}, bus.MachineOnline, "", true},
		{up, projections.MemberFacts{Last: running, Live: true}, bus.MachineUnreachable, "its views are still being read", true},
		{up, projections.MemberFacts{Last: running}, bus.MachineUnreachable, "it has gone silent", true},
		{up, projections.MemberFacts{Sessions: 1}, bus.MachineUnreachable, "it has gone silent", true},
		{up, projections.MemberFacts{}, bus.MachineInvited, "it has not been heard from", true},
		{up, projections.MemberFacts{Last: heartbeatSaying(projections.HeartbeatStopped)}, bus.MachineStopped, "its daemon was stopped", true},
		{up, projections.MemberFacts{Last: newer}, bus.MachineIncompatible, `it runs ccbus "v3", which shares no protocol with v1 here; upgrade home`, true},
		{up, projections.MemberFacts{Last: projections.Heartbeat{State: projections.HeartbeatUp, Version: "v0"}}, bus.MachineIncompatible, `it runs ccbus "v0", which shares no protocol with v1 here; upgrade away`, true},
		{down, projections.MemberFacts{Last: running}, bus.MachineUnreachable, "this machine is not on the hub: no route", true},
		{down, projections.MemberFacts{Last: heartbeatSaying(projections.HeartbeatLeft)}, bus.MachineLeft, "it has left the hub", false},
	} {
		c.facts.Name = "away"
		if m := c.link.Members([]*projections.MemberFacts{&c.facts}, nil)[0]; m.State != c.state || string(m.Detail) != c.detail {
			t.Errorf("%+v is %s (%s), want %s (%s)", c.facts, m.State, m.Detail, c.state, c.detail)
		}
		var unreachable, unstorable error
		if c.state != bus.MachineOnline {
			unreachable = bus.ErrUnavailable
		}
		if !c.stores {
			unstorable = bus.ErrUnavailable
		}
		wantCoded(t, "reach", c.link.CheckReach("away", &c.facts), unreachable, c.detail)
		wantCoded(t, "recipient", c.link.CheckRecipient("away", &c.facts), unstorable, c.detail)
	}
	wantCoded(t, "reach", up.CheckReach("nowhere", nil), bus.ErrUnavailable, "it is no member of the hub")
	wantCoded(t, "recipient", up.CheckRecipient("nowhere", nil), bus.ErrUnknownSession, `no machine named "nowhere"`)
}

func TestMembersAreListedByNameWithTheMessagesThatWaitForEach(t *testing.T) {
	link := connectedLink()
	online := &projections.MemberFacts{Name: "zeta", InReach: true, Heard: heardAt, Since: secondsLater(-9), Sessions: 3}
	online.Last = projections.Heartbeat{Version: "v2", AcceptFrom: []bus.Machine{"home"}, TasksFrom: []bus.Machine{"home"}, Waiting: map[bus.Machine]int{"away": 2, "home": 5}}
	online.Last.Workload = projections.Workload{Workers: []bus.WorkerRoom{{Profile: "main", Max: 2, Busy: 2}}, Tasks: map[bus.Machine]int{"home": 1, "zeta": 2}}
	silent := &projections.MemberFacts{Name: "away", Last: heartbeatSaying(projections.HeartbeatUp), Heard: secondsLater(-20).Time, Since: secondsLater(-5)}
	want := []bus.Member{
		{Machine: "away", State: bus.MachineUnreachable, Detail: "it has gone silent", Since: secondsLater(-20), WaitingMail: 3, AcceptFrom: []bus.Machine{}, TasksFrom: []bus.Machine{},
			Workers: []bus.WorkerRoom{}},
		{Machine: "home", IsSelf: true, State: bus.MachineOnline, Since: secondsLater(0), Version: "v1", WaitingMail: 5},
		{Machine: "zeta", State: bus.MachineOnline, Since: secondsLater(-9), Version: "v2", Sessions: 3, AcceptFrom: []bus.Machine{"home"}, TasksFrom: []bus.Machine{"home"},
			Tasks: 3, Workers: online.Last.Workers},
	}
	if got := link.Members([]*projections.MemberFacts{online, silent}, map[bus.Machine]int{"away": 1}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	link.Disconnected(errors.New("no route"), false, secondsLater(1))
	link.Disconnected(errors.New("timed out"), false, secondsLater(2))
	if self := link.Members(nil, nil)[0]; self.State != bus.MachineUnreachable || self.Detail != "timed out" || self.Since != secondsLater(1) {
		t.Errorf("off the hub, this machine is %+v", self)
	}
}

func TestNoMessageIsStoredOnceTheHubIsSureToRefuseThisMachine(t *testing.T) {
	denied := projections.LoginDenied("home", false, errors.New("not allowed"))
	one, cluster := []string{"a"}, []string{"a", "b"}
	for name, c := range map[string]struct {
		urls    []string
		cause   error
		revoked bool
		link    bus.LinkState
		want    error
	}{
		"a lost connection":              {one, errors.New("lost"), false, bus.LinkDown, nil},
		"the only node denies the key":   {one, denied, false, bus.LinkRefused, bus.ErrUnavailable},
		"a node of a cluster denies it":  {cluster, denied, false, bus.LinkRefused, nil},
		"and the roster says revoked":    {cluster, denied, true, bus.LinkRefused, bus.ErrUnavailable},
		"a second copy of its own store": {cluster, projections.ErrSecondCopy, false, bus.LinkRefused, bus.ErrUnavailable},
	} {
		link := connectedLink(c.urls...)
		if link.Disconnected(c.cause, c.revoked, secondsLater(1)); link.Link != c.link {
			t.Errorf("%s: the link is %s", name, link.Link)
		}
		wantCoded(t, name, link.CheckRecipient("away", &projections.MemberFacts{}), c.want, c.cause.Error())
		link.Connected(secondsLater(2))
		wantCoded(t, name+", and back", link.CheckRecipient("away", &projections.MemberFacts{}), nil, "")
	}
}

func TestAViewForOtherMachinesClaimsNothingThatIsNotKnown(t *testing.T) {
	waiting := bus.Session{
		Machine: "away", Revision: 4, Title: "secret", ExecutionState: bus.Waiting, Attention: bus.AttentionWaiting, IsRunning: new(true), IsProcessing: new(true),
		WaitingFor: &bus.WaitingFor{Kind: "permission", Tool: "Bash", Preview: "secret", Since: secondsLater(0)}, IsDrained: true, QueueIsExact: true,
	}
	public := waiting
	public.Title, public.WaitingFor = "", &bus.WaitingFor{Kind: "permission", Tool: "Bash", Since: secondsLater(0)}
	for name, c := range map[string]struct{ got, want bus.Session }{
		"out of reach": {projections.OutOfReach(waiting, heardAt), bus.Session{
			Machine: "away", Revision: 4, Title: "secret", ExecutionState: bus.Unknown,
			StateReason: "machine away is out of reach; the session was waiting when that was last heard, at 2026-03-01T12:00:00Z",
		}},
		"gone, and never heard": {projections.OutOfReach(bus.Session{Machine: "away", ExecutionState: bus.Gone}, time.Time{}), bus.Session{
			Machine: "away", ExecutionState: bus.Unknown, StateReason: "machine away is out of reach; the session was gone when that was last heard",
		}},
		"forgotten": {projections.Forgotten(bus.Session{ExecutionState: bus.Idle, IsRunning: new(true), IsDrained: true}), bus.Session{
			Revision: 1, ExecutionState: bus.Unknown, StateReason: "its machine no longer has a record of it",
		}},
		"stalled, and out of reach": {
			projections.OutOfReach(bus.Session{Machine: "away", ExecutionState: bus.Gone, Attention: bus.AttentionStalled, Stall: &bus.Stall{}}, time.Time{}),
			projections.OutOfReach(bus.Session{Machine: "away", ExecutionState: bus.Gone}, time.Time{}),
		},
		"a question": {
			projections.PublicSession(bus.Session{Question: &bus.Question{MessageID: "m", Preview: "secret"}}), bus.Session{Question: &bus.Question{MessageID: "m"}},
		},
		"a forgotten question": {
			projections.Forgotten(bus.Session{ExecutionState: bus.Gone, Attention: bus.AttentionQuestion, Question: &bus.Question{}}), bus.Session{Revision: 1, ExecutionState: bus.Gone},
		},
		"gone and forgotten": {projections.Forgotten(bus.Session{ExecutionState: bus.Gone}), bus.Session{Revision: 1, ExecutionState: bus.Gone}},
		"public":             {projections.PublicSession(waiting), public},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %+v\nwant %+v", name, c.got, c.want)
		}
	}
	if waiting.WaitingFor.Preview != "secret" {
		t.Error("the owner's own view lost its text")
	}
}

func TestAPublicReceiptHasNoText(t *testing.T) {
	got := projections.New("here").PublicReceipt(bus.Receipt{MessageID: "m", State: bus.Acked, Preview: "a", Detail: "b", Reply: "c", Replies: []string{"d"}})
	if !reflect.DeepEqual(got, bus.Receipt{MessageID: "m", State: bus.Acked}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnAbandonedMessageNamesItsCauseAndOwner(t *testing.T) {
	for cause, want := range map[projections.AbandonCause]string{
		projections.OwnerForgot:   "machine away took it",
		projections.OwnerLeft:     "machine away is no longer a member",
		projections.SenderRevoked: "was revoked before machine away",
		projections.SenderLeft:    "left the hub before machine away",
	} {
		if got := cause.Detail("away"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
