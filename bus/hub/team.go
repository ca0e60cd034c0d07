package hub

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

// Team describes a NATS cluster that ccbus does not run. A field that is left empty
// keeps its value from the last Attach.
type Team struct {
	URLs []string
	// CredsFile or NkeyFile names the file of a user who may manage streams.
	CredsFile, NkeyFile string
	// CAFile is the authority of the servers' certificates. Default: the system's.
	CAFile string
	// Replicas is the number of copies of each stream. Default: 3 in a cluster, else 1.
	Replicas int
}

// Attached describes a team's cluster that is ready to be the hub.
type Attached struct {
	URLs     []string `json:"urls"`
	Streams  []string `json:"streams"`
	Replicas int      `json:"replicas"`
	Dir      Dir      `json:"dir"`
	// Users are the members and observers, with the permissions that this version needs.
	Users []User `json:"users"`
}

// User is a member or an observer as a team's cluster must know it.
type User struct {
	Name        bus.Machine `json:"name"`
	Nkey        string      `json:"nkey"`
	Permissions Permissions `json:"permissions"`
}

// Entry is the user as a nats-server configuration file lists it.
func (u User) Entry() string {
	return Invitation{Change: Change{Nkey: u.Nkey}, Permissions: u.Permissions}.UserEntry()
}

// Attach makes a team's cluster the hub, and creates the streams that it lacks.
// Run it again after the cluster has lost them.
func (d Dir) Attach(ctx context.Context, team Team) (Attached, error) {
	id, err := readIdentity(d.IdentityFile())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		id = identity{Secret: hubwire.NewSecret(), Address: hubwire.Address{Team: true}}
	case err != nil:
		return Attached{}, err
	case !id.Address.Team:
		return Attached{}, bus.Errorf(bus.CodeBadRequest, "%s holds a hub that ccbus runs itself; use another folder", d)
	}
	if err := team.applyTo(&id); err != nil {
		return Attached{}, bus.Errorf(bus.CodeBadRequest, "%v", err)
	}
	nc, err := id.Address.Dial(ctx, id.Secret.Keys(), id.Credentials)
	if err != nil {
		return Attached{}, err
	}
	defer nc.Close()
	var major, minor int
	if _, err := fmt.Sscanf(nc.ConnectedServerVersion(), "%d.%d", &major, &minor); err == nil && major == 2 && minor < 11 {
		return Attached{}, fmt.Errorf("the cluster runs nats-server %s; ccbus needs 2.11 or later", nc.ConnectedServerVersion())
	}
	if id.Replicas == 0 {
		if id.Replicas = 1; nc.ConnectedClusterName() != "" {
			id.Replicas = 3
		}
	}
	held, _, err := heldRoster(ctx, nc, id)
	if errors.Is(err, hubwire.ErrOtherHub) {
		return Attached{}, bus.Errorf(bus.CodeConflict, "this NATS account is already another ccbus hub; copy that hub's folder to %s, or use another account", d)
	}

	if err := errors.Join(os.MkdirAll(string(d), 0o700), d.saveIdentity(id)); err != nil {
		return Attached{}, err
	}
	roster, err := d.merge(id, held)
	if err != nil {
		return Attached{}, err
	}
	attached := Attached{URLs: id.Address.URLs, Replicas: id.Replicas, Dir: d, Users: []User{}}
	for _, m := range roster.Active() {
		attached.Users = append(attached.Users, User{m.Name, m.Keys.Login, Permissions(m.Permissions())})
	}
	for _, stream := range streamsFor(roster) {
		attached.Streams = append(attached.Streams, stream.Name)
	}
	return attached, d.provision(ctx, nc, id, roster)
}

func (t Team) applyTo(id *identity) error {
	if len(t.URLs) > 0 {
		id.Address.URLs = t.URLs
	}
	if t.Replicas != 0 {
		id.Replicas = t.Replicas
	}
	var err error
	switch {
	case len(id.Address.URLs) == 0:
		return errors.New("give the cluster's URLs")
	case id.Replicas < 0 || id.Replicas > 5:
		return fmt.Errorf("a stream has 1 to 5 replicas, not %d", id.Replicas)
	case t.CredsFile != "" && t.NkeyFile != "":
		return errors.New("give --creds or --nkey, not both")
	case t.CredsFile != "":
		id.Credentials = hubwire.Credentials{}
		id.Credentials.CredsFile, err = filepath.Abs(t.CredsFile)
	case t.NkeyFile != "":
		id.Credentials = hubwire.Credentials{}
		id.Credentials.NkeyFile, err = filepath.Abs(t.NkeyFile)
	case id.Credentials == hubwire.Credentials{}:
		return errors.New("give --creds or --nkey: the file of a user who may manage streams")
	}
	if err == nil && t.CAFile != "" {
		var ca []byte
		ca, err = readText(t.CAFile)
		if id.Address.CA = certificatesIn(ca); err == nil && (id.Address.CA == "" || len(id.Address.CA) > hubwire.MaxToken/2) {
			err = fmt.Errorf("%s is not a CA's certificate in PEM, of 32 KiB at most", t.CAFile)
		}
	}
	return errors.Join(err, hubwire.CheckURLs(id.Address.URLs))
}

// certificatesIn returns the certificates of a PEM file without any key in it, because the result goes into tokens.
func certificatesIn(file []byte) string {
	var certificates []byte
	for block, rest := pem.Decode(file); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return string(certificates)
}
