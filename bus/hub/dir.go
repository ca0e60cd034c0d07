// Package hub runs and administers the JetStream deployment through which machines
// share their views and messages: ccbus's own, of one node or several, or a NATS
// cluster that a team already runs.
//
// It is not a stable API.
package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
)

// Dir is the folder of one node, or of the administrator of a team's cluster.
type Dir string

// DirIn returns the hub's folder among ccbus's own.
func DirIn(p paths.Paths) Dir { return Dir(filepath.Join(p.State, "hub")) }

// IdentityFile holds the hub's keys, its CA and its addresses. All nodes of a
// cluster have the same one. It cannot be made again.
func (d Dir) IdentityFile() string { return filepath.Join(string(d), "identity.json") }

// MembersFile holds the signed member list. It cannot be made again.
func (d Dir) MembersFile() string { return filepath.Join(string(d), "members.json") }

// Streams is the folder of the JetStream store, which the members can refill.
func (d Dir) Streams() string { return filepath.Join(string(d), "streams") }

func (d Dir) nodeFile() string    { return filepath.Join(string(d), "node.json") }
func (d Dir) serveLock() string   { return filepath.Join(string(d), "serve.lock") }
func (d Dir) membersLock() string { return filepath.Join(string(d), "members.lock") }

// identity is the content of IdentityFile.
type identity struct {
	Secret  hubwire.Secret  `json:"secret"`
	Address hubwire.Address `json:"address"`

	// CAKey and Nodes belong to a hub that ccbus runs.
	CAKey []byte `json:"caKey,omitempty"`
	Nodes []Node `json:"nodes,omitempty"`

	// Credentials and Replicas belong to a team's cluster.
	Credentials hubwire.Credentials `json:"credentials,omitzero"`
	Replicas    int                 `json:"replicas,omitempty"`
}

func (id identity) key() hubwire.HubKey { return hubwire.HubKey(id.Secret.Keys().Public().Sign) }

func (id identity) replicas() int {
	if id.Address.Team {
		return id.Replicas
	}
	return min(len(id.Nodes), 3)
}

func readIdentity(path string) (identity, error) {
	id, err := readJSON[identity](path)
	if err == nil && (len(id.Secret) == 0 || len(id.Address.URLs) == 0) {
		err = bus.Errorf(bus.CodeBadRequest, "%s is not a hub's identity file", path)
	}
	return id, err
}

// readText reads a file that a user may have saved with a byte-order mark.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

func readJSON[T any](path string) (T, error) {
	var value T
	data, err := readText(path)
	if err != nil {
		return value, err
	}
	if json.Unmarshal(data, &value) != nil {
		// The decoder's own error may quote a key.
		return value, fmt.Errorf("%s is damaged; restore it from a backup or from another node", path)
	}
	return value, nil
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return paths.WritePrivate(path, append(data, '\n'))
}

// merge adds changes to the member list on disk, and returns the whole list. A node
// and the commands on its machine may call it at the same time.
func (d Dir) merge(id identity, changes hubwire.Roster) (hubwire.Roster, error) {
	lock := flock.New(d.membersLock())
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	var roster hubwire.Roster
	data, err := os.ReadFile(d.MembersFile())
	if err == nil {
		roster, err = id.key().Roster(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w; restore it from a backup or from another node", d.MembersFile(), err)
	}
	merged := roster.Merge(changes)
	if merged.Version() == roster.Version() {
		return roster, nil
	}
	return merged, paths.WritePrivate(d.MembersFile(), id.Secret.Keys().SignRoster(merged))
}
