package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

// Change says how far a change of the member list has come. It is always saved in this folder.
type Change struct {
	Name bus.Machine `json:"name"`
	// Nkey is the public key that the member logs in with.
	Nkey string `json:"nkey"`
	// Team says that the hub is a team's cluster, whose own list of users the team must still edit.
	Team bool `json:"team"`
	// Warnings name what is not in force yet, and when it will be.
	Warnings []string `json:"warnings"`
}

// Permissions are the subjects that a member needs on a team's own cluster.
type Permissions hubwire.Permissions

// Invitation lets one machine or observer in.
type Invitation struct {
	Change
	// Token is a secret, and is not kept on the hub. An observer has none.
	Token       string      `json:"token,omitempty"`
	URLs        []string    `json:"urls"`
	Permissions Permissions `json:"permissions"`
	// NkeyFile and CAFile are what an observer connects with.
	NkeyFile string `json:"nkeyFile,omitempty"`
	CAFile   string `json:"caFile,omitempty"`
	// ServerName is in the certificate of every node that ccbus runs, at whatever address an observer reaches it.
	ServerName string `json:"serverName,omitempty"`
}

// UserEntry is the member as a nats-server configuration file lists it.
func (i Invitation) UserEntry() string {
	list := func(subjects []string) string { return "[\n    \"" + strings.Join(subjects, "\"\n    \"") + "\"\n  ]" }
	return fmt.Sprintf("{ nkey: %s, permissions: {\n  publish: %s\n  subscribe: %s\n} }", i.Nkey, list(i.Permissions.Publish), list(i.Permissions.Subscribe))
}

// Invite adds a machine to the member list, and returns its token.
func (d Dir) Invite(ctx context.Context, name bus.Machine) (Invitation, error) {
	secret := hubwire.NewSecret()
	invitation, id, err := d.invite(ctx, hubwire.Member{Name: name, Keys: secret.Keys().Public()})
	if err == nil {
		invitation.Token = hubwire.Token{Name: name, Secret: secret, Hub: id.key(), Address: id.Address}.Encode()
	}
	return invitation, err
}

// InviteObserver adds a key that only reads the views, and writes into folder what
// any NATS client needs to connect with it.
func (d Dir) InviteObserver(ctx context.Context, name bus.Machine, folder string) (Invitation, error) {
	folder, err := filepath.Abs(folder)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return Invitation{}, err
	}
	keys := hubwire.NewSecret().Keys()
	invitation, id, err := d.invite(ctx, hubwire.Member{Name: name, Keys: keys.Public(), Observer: true})
	if err != nil {
		return invitation, err
	}
	seed, err := keys.Login.Seed()
	invitation.NkeyFile = filepath.Join(folder, string(name)+".nk")
	err = errors.Join(err, paths.WritePrivate(invitation.NkeyFile, seed))
	if !id.Address.Team {
		invitation.ServerName = hubwire.ServerName
	}
	if id.Address.CA != "" {
		invitation.CAFile = filepath.Join(folder, string(name)+"-ca.pem")
		err = errors.Join(err, paths.WritePrivate(invitation.CAFile, []byte(id.Address.CA)))
	}
	return invitation, err
}

func (d Dir) invite(ctx context.Context, m hubwire.Member) (Invitation, identity, error) {
	if err := events.CheckMachineName(m.Name); err != nil {
		return Invitation{}, identity{}, bus.Errorf(bus.CodeBadRequest, "%v", err)
	}
	inUse := bus.Errorf(bus.CodeBadRequest, "the name %s is in use; pick another, or free it with `ccbus hub revoke %[1]s`", m.Name)
	a, err := d.administer(ctx)
	if err != nil {
		return Invitation{}, identity{}, err
	}
	defer a.nc.Close()
	if _, taken := a.roster.Find(m.Name); taken {
		return Invitation{}, a.identity, inUse
	}
	m.InvitedAt = time.Now().UTC()
	change, err := a.apply(ctx, m)
	if holder, _ := a.roster.Find(m.Name); err == nil && holder.Keys.Login != m.Keys.Login {
		m.Revoked = true
		_, err = a.apply(ctx, m)
		err = errors.Join(inUse, err)
	}
	return Invitation{Change: change, URLs: a.Address.URLs, Permissions: Permissions(m.Permissions())}, a.identity, err
}

// Revoke cuts a member off, and frees its name.
func (d Dir) Revoke(ctx context.Context, name bus.Machine) (Change, error) {
	a, err := d.administer(ctx)
	if err != nil {
		return Change{}, err
	}
	defer a.nc.Close()
	m, found := a.roster.Find(name)
	if !found {
		return Change{}, bus.Errorf(bus.CodeBadRequest, "the hub has no member named %.80q", name)
	}
	m.Revoked = true
	return a.apply(ctx, m)
}

// admin changes the member list.
type admin struct {
	identity
	dir    Dir
	roster hubwire.Roster
	// nc is nil if no node of a hub that ccbus runs could be reached. unreached then says why.
	nc        *nats.Conn
	unreached error
}

const (
	// startTimeout is how long a command waits for a node to come up, as right after `hub serve &`.
	startTimeout = 2 * time.Second
	// nodeTimeout is how long a node may take to answer.
	nodeTimeout = 3 * time.Second
)

// reach connects to the hub, if it is in reach.
func (d Dir) reach(ctx context.Context) (*admin, error) {
	a := &admin{dir: d}
	var err error
	for deadline := time.Now().Add(startTimeout); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if a.identity, err = readIdentity(d.IdentityFile()); err == nil {
			a.nc, a.unreached = a.dial(ctx)
		}
		if a.nc != nil || time.Now().After(deadline) {
			break
		}
	}
	switch {
	case ctx.Err() != nil:
		a.nc.Close()
		return nil, ctx.Err()
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no hub in %s; run this where `ccbus hub serve` or `ccbus hub attach` has run", d)
	case err != nil:
		return nil, err
	}
	return a, nil
}

// administer connects to the hub, and learns what other nodes have changed.
func (d Dir) administer(ctx context.Context) (*admin, error) {
	a, err := d.reach(ctx)
	switch {
	case err != nil:
		return nil, err
	case a.Address.Team && a.nc == nil:
		return nil, a.unreached
	}
	if a.roster, err = d.merge(a.identity, nil); err == nil && a.nc != nil {
		_, err = a.exchange(ctx, false)
	}
	if err != nil {
		a.nc.Close()
		return nil, err
	}
	return a, nil
}

// dial prefers the node on this machine, whose advertised address may not work from here.
func (a *admin) dial(ctx context.Context) (*nats.Conn, error) {
	address := a.Address
	if p, err := readJSON[endpoint](a.dir.nodeFile()); err == nil && paths.Locked(a.dir.serveLock()) {
		if host, port, _ := splitAddress(p.Listen); isWildcard(host) {
			p.Listen = fmt.Sprintf("localhost:%d", port)
		}
		address.URLs = []string{"tls://" + p.Listen}
	}
	inbox := adminInbox
	if address.Team {
		inbox = "_INBOX"
	}
	return address.Dial(ctx, a.Secret.Keys(), a.Credentials, nats.CustomInboxPrefix(inbox))
}

// apply saves an invitation or a revocation, and has every node in reach enforce the new list.
func (a *admin) apply(ctx context.Context, m hubwire.Member) (Change, error) {
	change := Change{Name: m.Name, Nkey: m.Keys.Login, Team: a.Address.Team, Warnings: []string{}}
	var err error
	if a.roster, err = a.dir.merge(a.identity, hubwire.Roster{m}); err != nil {
		return change, err
	}
	if a.nc == nil {
		change.Warnings = append(change.Warnings, fmt.Sprintf("no node is running (%v); this takes effect when this one starts", a.unreached))
		return change, nil
	}
	// The list is published first, because a revoked machine cannot hear of it once it is cut off.
	if m.Revoked {
		_ = a.publishRoster() // It is published again below.
	}
	silent, err := a.exchange(ctx, true)
	if err != nil {
		return change, err
	}
	for _, node := range silent {
		change.Warnings = append(change.Warnings, fmt.Sprintf("node %s did not answer; it gets the change when it is back with the others", node.Address))
	}
	// A plain publish reaches the members even when the streams have no leader.
	err = errors.Join(a.publishRoster(), a.nc.Flush())
	if err == nil && 2*len(silent) <= len(a.Nodes) {
		err = a.dir.provision(ctx, a.nc, a.identity, a.roster)
	}
	switch {
	case err != nil && a.Address.Team:
		change.Warnings = append(change.Warnings, fmt.Sprintf("%v; run `ccbus hub attach` to try again", err))
	case err != nil:
		change.Warnings = append(change.Warnings, fmt.Sprintf("%v; the hub keeps trying", err))
	}
	return change, nil
}

func (a *admin) publishRoster() error {
	addresses, err := a.dir.mergeAddresses(a.identity, "")
	return errors.Join(err, a.nc.PublishMsg(a.Secret.Keys().RosterMessage(a.roster, addresses)))
}

// exchange merges this copy of the list with the hub's. It waits for every node if
// all is set, or else for most of them, and returns the nodes that have not answered.
func (a *admin) exchange(ctx context.Context, all bool) (silent []Node, err error) {
	if a.Address.Team {
		// If the cluster's list is missing or damaged, this copy will replace it.
		held, addresses, _ := heldRoster(ctx, a.nc, a.identity)
		if _, err = a.dir.mergeAddresses(a.identity, addresses); err == nil {
			a.roster, err = a.dir.merge(a.identity, held)
		}
		return nil, err
	}
	answers := make(chan *nats.Msg, 64)
	inbox, err := a.nc.ChanSubscribe(a.nc.NewInbox(), answers)
	if err != nil {
		return nil, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only when the connection, and so the inbox, is gone.
	request, _ := json.Marshal(syncMessage{Roster: a.Secret.Keys().SignRoster(a.roster)})

	silent = slices.Clone(a.Nodes)
	deadline, again := time.After(nodeTimeout), time.After(0)
	for len(silent) > 0 && (all || 2*len(silent) >= len(a.Nodes)) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-deadline:
			return silent, nil
		case <-again:
			if err := a.nc.PublishRequest(syncSubject, inbox.Subject, request); err != nil {
				return nil, err
			}
			again = time.After(2 * retryEvery)
		case msg := <-answers:
			var answer syncMessage
			_ = json.Unmarshal(msg.Data, &answer) // An answer that does not parse fails the next check.
			roster, err := a.key().Roster(answer.Roster)
			if err != nil {
				continue
			}
			if a.roster, err = a.dir.merge(a.identity, roster); err != nil {
				return nil, err
			}
			silent = slices.DeleteFunc(silent, func(n Node) bool { return a.name(slices.Index(a.Nodes, n)) == answer.Node })
		}
	}
	return silent, nil
}
