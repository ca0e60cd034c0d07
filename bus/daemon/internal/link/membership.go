package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// Membership is what a machine keeps of having joined a hub.
type Membership struct {
	Name        bus.Machine         `json:"name"`
	Secret      hubwire.Secret      `json:"secret"`
	Hub         hubwire.HubKey      `json:"hub"`
	Address     hubwire.Address     `json:"address"`
	Credentials hubwire.Credentials `json:"credentials,omitzero"`
	// AddressSerial is that of the last addresses that the hub has sent.
	AddressSerial int64 `json:"addressSerial,omitempty"`
	// Home tells this machine from another that is given the same token.
	Home string `json:"home"`
	projections.Trust
}

func membershipFile(p paths.Paths) string { return filepath.Join(p.State, "membership.json") }

// Load returns the machine's membership, or nil if it has none.
func Load(p paths.Paths) (*Membership, error) {
	data, err := os.ReadFile(membershipFile(p))
	m := Membership{Trust: projections.Trust{TasksFrom: []bus.Machine{}}}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case json.Unmarshal(data, &m) != nil || events.CheckMachineName(m.Name) != nil || len(m.Secret) == 0 || len(m.Address.URLs) == 0:
		return nil, fmt.Errorf("%s is damaged; run `ccbus leave`, and join the hub with a new invitation", membershipFile(p))
	}
	return &m, nil
}

// Restore saves the membership if its file has gone.
func (m *Membership) Restore(p paths.Paths) error {
	if _, err := os.Stat(membershipFile(p)); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return m.Save(p)
}

// Save puts the membership on disk, in a file that only the user can read.
func (m *Membership) Save(p paths.Paths) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return paths.WritePrivate(membershipFile(p), append(data, '\n'))
}

// Erase deletes the membership, and what was known of the other machines.
func Erase(p paths.Paths) error {
	return errors.Join(os.RemoveAll(cacheFile(p)), os.RemoveAll(peersDir(p)), os.RemoveAll(membershipFile(p)))
}

// Join checks a request against the hub that it names, and returns the membership
// that it would give. current may be nil.
func Join(ctx context.Context, request bus.JoinRequest, current *Membership) (*Membership, error) {
	m, err := requested(request, current)
	if err != nil {
		return nil, projections.JoinFailure(projections.HubRefusal{Cause: err})
	}
	nc, err := m.dial(ctx, nats.ErrorHandler(func(nc *nats.Conn, _ *nats.Subscription, _ error) { nc.Close() }))
	if err == nil {
		defer nc.Close()
		if err = m.checkToken(ctx, nc); errors.Is(nc.LastError(), nats.ErrPermissionViolation) {
			err = projections.PermissionsDenied(m.Name, nc.LastError())
		}
	}
	if err != nil {
		return nil, projections.JoinFailure(err)
	}
	return m, nil
}

func requested(request bus.JoinRequest, current *Membership) (*Membership, error) {
	token, err := hubwire.ParseToken(request.Token)
	if err != nil {
		return nil, err
	}
	m := &Membership{
		Name: token.Name, Secret: token.Secret, Hub: token.Hub, Address: token.Address, Home: rand.Text(),
		Credentials: hubwire.Credentials{CredsFile: request.CredsFile, NkeyFile: request.NkeyFile},
	}
	if len(request.URLs) > 0 {
		m.Address.URLs = request.URLs
	}
	var memberAs bus.Machine
	if current != nil {
		if !slices.Equal(current.Secret, m.Secret) {
			memberAs = current.Name
		}
		if m.Home, m.Trust = current.Home, current.Trust; request.AcceptFrom == nil {
			request.AcceptFrom = current.AcceptFrom
		}
	}
	m.Trust, err = m.Changed(bus.AcceptRequest{AcceptFrom: request.AcceptFrom})
	return m, cmp.Or(projections.CheckJoin(request, m.Address.Team, memberAs), errors.Join(err, hubwire.CheckURLs(m.Address.URLs)))
}

func (m *Membership) dial(ctx context.Context, options ...nats.Option) (*nats.Conn, error) {
	options = append(options, nats.Name("ccbus "+string(m.Name)), nats.CustomInboxPrefix(hubwire.InboxPrefix(m.Name)))
	nc, err := m.Address.Dial(ctx, m.Secret.Keys(), m.Credentials, options...)
	switch {
	case errors.Is(err, hubwire.ErrNotAllowed):
		err = projections.LoginDenied(m.Name, m.Address.Team, err)
	case errors.Is(err, hubwire.ErrWrongHub):
		err = projections.HubRefusal{Cause: err}
	}
	return nc, err
}

// checkToken makes sure that this is the token's hub, and that the token is neither revoked nor in use.
func (m *Membership) checkToken(ctx context.Context, nc *nats.Conn) error {
	signed, err := readRoster(ctx, nc)
	if err != nil {
		return err
	}
	own, subject := m.Secret.Keys().Public(), hubwire.HeartbeatSubject(m.Name)
	if roster, err := m.Hub.Roster(signed); errors.Is(err, hubwire.ErrOtherHub) {
		return projections.ErrOtherHub
	} else if isRevoked(roster, own.Login) {
		return projections.TokenRevoked(m.Name)
	}
	stored, err := readSigned(ctx, nc, hubwire.ViewsStream, subject, own)
	last, _ := heartbeatIn(stored[subject].Announcement)
	return cmp.Or(err, projections.CheckNameFree(m.Name, m.Home, last.Heartbeat))
}

// adoptRoster takes a roster that the hub has signed, if it is newer than the link's. It reports
// whether the roster is the hub's and at least as new. The caller holds mu.
func (l *Link) adoptRoster(signed []byte) bool {
	roster, err := l.Membership.Hub.Roster(signed)
	if err != nil || roster.Version() <= l.roster.Version() {
		return err == nil && roster.Version() == l.roster.Version()
	}
	l.roster, l.signedRoster, l.unsaved = roster, signed, true
	l.others = nil
	for _, m := range roster.Active() {
		if !m.Observer && m.Name != l.name {
			l.others = append(l.others, m.Name)
		}
	}
	slices.Sort(l.others)
	for _, p := range l.known {
		if m, _ := roster.Find(p.Name); m.Keys.Login != p.Keys.Login {
			l.setDepth(p, unfollowed)
			l.drop(p)
		}
	}
	l.tendDue.raise()
	l.saveDue.raise()
	l.changed.Broadcast()
	return true
}

// hearRoster takes what is on the roster's subject. If that is stale or forged, it publishes
// the newest roster again.
func (c *connection) hearRoster(signed []byte) {
	if err := c.enforceRoster(signed); err != nil {
		c.end(err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.adoptRoster(signed) {
		c.rosterHeard = true
	} else if c.signedRoster != nil {
		_ = c.nc.Publish(hubwire.RosterSubject, c.signedRoster) // If this is lost, the other members and the next connection do the same.
	}
	if isRevoked(c.roster, c.public.Login) {
		c.end(projections.TokenRevoked(c.name))
	}
	c.sweepDue.raise()
}

// readRoster returns what the hub's stream has on the roster's subject.
func readRoster(ctx context.Context, nc *nats.Conn) (signed []byte, _ error) {
	for stored, err := range hubwire.Read(ctx, nc, hubwire.ViewsStream, hubwire.RosterSubject) {
		if err != nil {
			return nil, err
		}
		signed = stored.Data
	}
	return signed, nil
}

func isRevoked(roster hubwire.Roster, nkey string) bool {
	return slices.ContainsFunc(roster, func(m hubwire.Member) bool { return m.Revoked && m.Keys.Login == nkey })
}
