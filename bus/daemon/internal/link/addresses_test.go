package link_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/link"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/projections"
)

func (r *rig) url() string { return "tls://" + r.address }

// moveHub stops the hub, and serves it at another address.
func (r *rig) moveHub(address string) {
	r.t.Helper()
	r.stopHub()
	r.address = address
	r.serveHub()
}

// saves waits until this machine's membership file has these addresses.
func (m *machine) saves(urls ...string) {
	m.t.Helper()
	livetest.WaitFor(m.t, "the addresses "+strings.Join(urls, " "), func() bool {
		saved, err := link.Load(m.daemon.Options.Paths)
		m.must(err)
		return slices.Equal(saved.Address.URLs, urls)
	})
}

func TestAMemberRejoinsAtAnAddressOfItsOwnHubAlone(t *testing.T) {
	r := newRig(t)
	home, other := r.alone(), startHub(t)
	_, err := home.Rejoin(r.ctx, r.url())
	r.wantError(err, projections.ErrNoMember)
	home.join("home", "away")
	old := r.url()
	r.moveHub(livetest.FreeAddress())

	for _, c := range []struct {
		urls  []string
		want  error
		cause string
	}{
		{nil, bus.ErrBadRequest, "give the hub's address"},
		{[]string{r.address}, bus.ErrBadRequest, "not a NATS URL"},
		{[]string{r.url(), other.url()}, bus.ErrBadRequest, "another authority"},
		{[]string{old, r.url()}, bus.ErrUnavailable, "nothing answers"},
	} {
		_, err := home.Rejoin(r.ctx, c.urls...)
		if r.wantError(err, c.want); !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q: %v", c.urls, err)
		}
		home.saves(old)
	}
	status, err := home.Rejoin(r.ctx, r.url())
	if err != nil || status.Machine != "home" || !slices.Equal(status.AcceptFrom, []bus.Machine{"away"}) {
		t.Fatalf("%+v, %v", status, err)
	}
	home.saves(r.url())
	home.sees("home", bus.MachineOnline)
}

func TestMembersFollowAHubThatHasAnnouncedItsMove(t *testing.T) {
	r := newRig(t)
	home, asleep := r.member("home"), r.member("asleep")
	old, next := r.url(), livetest.FreeAddress()
	asleep.daemon.Stop()
	_, err := r.dir.Announce(r.ctx, []string{next})
	r.wantError(err, bus.ErrBadRequest)
	_, err = r.dir.Announce(r.ctx, []string{"tls://" + next})
	r.must(err)
	home.saves(old, "tls://"+next)
	r.invite("later") // A new member list must not displace the addresses.
	asleep.daemon.Restart()
	asleep.saves(old, "tls://"+next)

	r.moveHub(next)
	home.saves(r.url())
	asleep.saves(r.url())
	home.sees("asleep", bus.MachineOnline)
	r.stopHub()
	_, err = r.dir.Announce(r.ctx, nil)
	r.wantError(err, bus.ErrUnavailable)
}

func TestOnlyTheHubsNewestAddressesCount(t *testing.T) {
	r := newRig(t)
	p, home := r.fakeMember("other"), r.member("home")
	announce := func() (url string) {
		url = "tls://" + livetest.FreeAddress()
		_, err := r.dir.Announce(r.ctx, []string{url})
		r.must(err)
		return url
	}
	home.saves(r.url(), announce())
	earlier := p.stored(hubwire.ViewsStream, hubwire.RosterSubject)[0]
	newest := announce()
	home.saves(r.url(), newest)
	home.daemon.Restart()
	home.sees("home", bus.MachineOnline)

	// Neither counts, or it would leave its address among the member's, or outrank the hub's next word.
	stray := "tls://" + livetest.FreeAddress()
	for _, signed := range []hubwire.SignedAddresses{
		hubwire.AddressesIn(earlier.Msg),
		p.keys.SignAddresses(projections.HubAddresses{Serial: 1 << 62, URLs: []string{r.url(), stray}}),
	} {
		_, err := p.nc.RequestMsg(&nats.Msg{Subject: hubwire.RosterSubject, Data: earlier.Data, Header: nats.Header{hubwire.AddressesHeader: {string(signed)}}}, livetest.Timeout)
		r.must(err)
		livetest.WaitFor(t, "the hub to put its addresses back", func() bool {
			status, err := home.Status(r.ctx)
			if r.must(err); !slices.Equal(status.Hub.URLs, []string{r.url(), newest}) {
				t.Fatalf("the member has %q", status.Hub.URLs)
			}
			return hubwire.AddressesIn(p.stored(hubwire.ViewsStream, hubwire.RosterSubject)[0].Msg) != signed
		})
	}
	home.saves(r.url(), announce())
}

func TestATeamsClusterGivesNewAddressesAndItsStatus(t *testing.T) {
	team := newTeam(t)
	_, err := team.dir.Attach(team.ctx, hub.Team{URLs: []string{team.url}, CredsFile: team.creds(hubwire.Permissions{})})
	team.must(err)
	invitation, err := team.dir.Invite(team.ctx, "home")
	team.must(err)
	home := team.alone()
	_, err = home.Join(team.ctx, bus.JoinRequest{Token: invitation.Token, CredsFile: team.creds(hubwire.Permissions(invitation.Permissions))})
	team.must(err)
	if status := team.hubSees("home", bus.MachineOnline); status.Health != projections.HubHealthy {
		t.Errorf("%+v", status)
	}

	down := "nats://" + livetest.FreeAddress()
	_, err = team.dir.Attach(team.ctx, hub.Team{URLs: []string{team.url, down}})
	team.must(err)
	home.saves(team.url, down)
	if status := team.hubSees("home", bus.MachineOnline); status.Health != projections.HubDegraded || !strings.Contains(status.Problems[0], down) {
		t.Errorf("%+v", status)
	}

	// The cluster lets the member in, and is another hub by now.
	nc, err := nats.Connect(team.url, nats.UserCredentials(team.creds(hubwire.Permissions{})))
	team.must(err)
	defer nc.Close()
	home.daemon.Stop()
	_, err = nc.Request(hubwire.RosterSubject, hubwire.NewSecret().Keys().SignRoster(nil), livetest.Timeout)
	team.must(err)
	saved, err := link.Load(home.daemon.Options.Paths)
	team.must(err)
	if _, err := saved.At(team.ctx, []string{team.url}); err == nil || !strings.Contains(err.Error(), "another hub") {
		t.Errorf("got %v", err)
	}
}
