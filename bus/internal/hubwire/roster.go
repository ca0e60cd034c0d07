package hubwire

import (
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ccbus/ccbus/events"
)

// Member is one invitation. It is never removed, only revoked.
type Member struct {
	Name      events.Machine `json:"name"`
	Keys      PublicKeys     `json:"keys"`
	InvitedAt time.Time      `json:"invitedAt"`
	// Observer says that the key only reads the views, and belongs to no machine.
	Observer bool `json:"observer,omitempty"`
	Revoked  bool `json:"revoked,omitempty"`
}

// Roster lists a hub's invitations, oldest first. It only grows, so copies that
// were changed separately merge to the same roster in any order.
type Roster []Member

// Version rises with every invitation and revocation.
func (r Roster) Version() int {
	version := len(r)
	for _, m := range r {
		if m.Revoked {
			version++
		}
	}
	return version
}

// Merge returns the invitations of both. A revocation in either stands.
func (r Roster) Merge(other Roster) Roster {
	byKey := map[string]Member{}
	for _, m := range slices.Concat(r, other) {
		m.Revoked = m.Revoked || byKey[m.Keys.Login].Revoked
		byKey[m.Keys.Login] = m
	}
	merged := slices.AppendSeq(Roster{}, maps.Values(byKey))
	slices.SortFunc(merged, func(a, b Member) int {
		return cmp.Or(a.InvitedAt.Compare(b.InvitedAt), strings.Compare(a.Keys.Login, b.Keys.Login))
	})
	return merged
}

// Active returns the members. If two nodes gave out the same name at once,
// the earlier invitation keeps the name.
func (r Roster) Active() []Member {
	var active []Member
	taken := map[string]bool{}
	for _, m := range r {
		if name := strings.ToLower(string(m.Name)); !m.Revoked && !taken[name] {
			taken[name] = true
			active = append(active, m)
		}
	}
	return active
}

// Find returns the member of that name. It ignores case, because the name is also
// part of a folder's name on the hub.
func (r Roster) Find(name events.Machine) (Member, bool) {
	for _, m := range r {
		if !m.Revoked && strings.EqualFold(string(m.Name), string(name)) {
			return m, true
		}
	}
	return Member{}, false
}

// HubKey verifies a hub's roster, and so identifies the hub.
type HubKey []byte

// Errors of HubKey.Roster.
var (
	ErrNoRoster = errors.New("not a member list, or a damaged one")
	ErrOtherHub = errors.New("the member list of another hub")
)

type signedRoster struct {
	Hub       HubKey          `json:"hub"`
	Members   json.RawMessage `json:"members"`
	Signature []byte          `json:"signature"`
}

// SignRoster returns r as it is stored and sent. It holds no secret.
func (k Keys) SignRoster(r Roster) []byte {
	members, _ := json.Marshal(r) // These types always encode.
	data, _ := json.Marshal(signedRoster{HubKey(k.Public().Sign), members, ed25519.Sign(k.sign, members)})
	return data
}

// Roster reads what the hub signed.
func (h HubKey) Roster(data []byte) (Roster, error) {
	var signed signedRoster
	var r Roster
	switch {
	case json.Unmarshal(data, &signed) != nil || !verify(ed25519.PublicKey(signed.Hub), signed.Members, signed.Signature):
		return nil, ErrNoRoster
	case !slices.Equal(signed.Hub, h):
		return nil, ErrOtherHub
	case json.Unmarshal(signed.Members, &r) != nil:
		return nil, ErrNoRoster
	}
	return r, nil
}
