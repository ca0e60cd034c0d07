package link

import (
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
	// Home tells this machine from another that is given the same token.
	Home       string        `json:"home"`
	AcceptFrom []bus.Machine `json:"acceptFrom"`
}

func membershipFile(p paths.Paths) string { return filepath.Join(p.State, "membership.json") }
func cacheFile(p paths.Paths) string      { return filepath.Join(p.State, "machines.cache") }

// Load returns the machine's membership, or nil if it has none.
func Load(p paths.Paths) (*Membership, error) {
	data, err := os.ReadFile(membershipFile(p))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var m Membership
	if err == nil && (json.Unmarshal(data, &m) != nil || events.CheckMachineName(m.Name) != nil || len(m.Secret) == 0 || len(m.Address.URLs) == 0) {
		err = fmt.Errorf("%s is damaged; run `ccbus leave`, and join the hub with a new invitation", membershipFile(p))
	}
	if err != nil {
		return nil, err
	}
	return &m, nil
}

// Save puts the membership on disk, for the user's eyes alone.
func (m *Membership) Save(p paths.Paths) error {
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return paths.WritePrivate(membershipFile(p), append(data, '\n'))
}

// Erase deletes the membership, and what was known of the other machines.
func Erase(p paths.Paths) error {
	return errors.Join(os.RemoveAll(cacheFile(p)), os.RemoveAll(membershipFile(p)))
}

// Join checks a request against the hub that it names, and returns the membership
// that it would give. current may be nil.
func Join(ctx context.Context, request bus.JoinRequest, current *Membership) (*Membership, error) {
	m, err := requested(request, current)
	if err != nil {
		return nil, bus.Errorf(bus.CodeBadRequest, "%v", err)
	}
	nc, err := m.dial(ctx, nats.ErrorHandler(func(nc *nats.Conn, _ *nats.Subscription, _ error) { nc.Close() }))
	var refused refusal
	if err == nil {
		defer nc.Close()
		if err = m.checkPlace(ctx, nc); errors.Is(nc.LastError(), nats.ErrPermissionViolation) {
			err = refusal{fmt.Errorf("the cluster does not give %s the permissions that `ccbus hub invite` printed: %w", m.Name, nc.LastError())}
		}
	}
	switch {
	case errors.As(err, &refused):
		return nil, bus.Errorf(bus.CodeBadRequest, "%v", err)
	case err != nil:
		return nil, bus.Errorf(bus.CodeUnavailable, "%v", err)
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
	if current != nil {
		if !slices.Equal(current.Secret, m.Secret) {
			return nil, fmt.Errorf("this machine is already a member of a hub, as %s; run `ccbus leave` first", current.Name)
		}
		if m.Home = current.Home; request.AcceptFrom == nil {
			request.AcceptFrom = current.AcceptFrom
		}
	}
	switch file := request.CredsFile + request.NkeyFile; {
	case request.CredsFile != "" && request.NkeyFile != "":
		return nil, errors.New("give --creds or --nkey, not both")
	case file != "" && !m.Address.Team:
		return nil, errors.New("--creds and --nkey are for a team's own NATS cluster; this token has the key for its hub")
	case file != "" && !filepath.IsAbs(file):
		return nil, fmt.Errorf("%s is not an absolute path", file)
	}
	m.AcceptFrom, err = projections.AcceptList(request.AcceptFrom)
	return m, errors.Join(err, hubwire.CheckURLs(m.Address.URLs))
}

// refusal is a failure to link that only a person can mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func (m *Membership) revoked() error {
	return refusal{fmt.Errorf("the token of %s was revoked; get a new one with `ccbus hub invite %[1]s`", m.Name)}
}

func (m *Membership) dial(ctx context.Context, options ...nats.Option) (*nats.Conn, error) {
	options = append(options, nats.Name("ccbus "+string(m.Name)), nats.CustomInboxPrefix(hubwire.InboxPrefix(m.Name)))
	keys := m.Secret.Keys()
	nc, err := m.Address.Dial(ctx, keys, m.Credentials, options...)
	switch {
	case errors.Is(err, hubwire.ErrNotAllowed) && m.Address.Team:
		err = refusal{fmt.Errorf("%w; have its administrator add the user that `ccbus hub invite` printed, or give --creds or --nkey", err)}
	case errors.Is(err, hubwire.ErrNotAllowed):
		err = refusal{fmt.Errorf("%w: the token of %s was revoked, or that node has not met the rest of its cluster yet", err, m.Name)}
	case errors.Is(err, hubwire.ErrWrongHub):
		err = refusal{err}
	}
	return nc, err
}

// checkPlace makes sure that this is the token's hub, and that no other machine has used the token.
func (m *Membership) checkPlace(ctx context.Context, nc *nats.Conn) error {
	own := m.Secret.Keys().Public()
	for stored, err := range hubwire.Read(ctx, nc, hubwire.ViewsStream, hubwire.RosterSubject) {
		if err != nil {
			return err
		}
		roster, err := m.Hub.Roster(stored.Data)
		if errors.Is(err, hubwire.ErrOtherHub) {
			return refusal{errors.New("the token was made for another hub than the one at that address")}
		}
		if isRevoked(roster, own.Login) {
			return m.revoked()
		}
	}
	last, err := lastCard(ctx, nc, m.Name, own)
	if err == nil && last.Home != "" && last.Home != m.Home && last.State != left {
		return refusal{fmt.Errorf("the name %s is in use: another machine has joined with this token; "+
			"run `ccbus leave` there, or `ccbus hub revoke %[1]s` and invite it again", m.Name)}
	}
	return err
}

func isRevoked(roster hubwire.Roster, nkey string) bool {
	return slices.ContainsFunc(roster, func(m hubwire.Member) bool { return m.Revoked && m.Keys.Login == nkey })
}
