package hub

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/config/paths"
)

// addressesFile has what the members are told of the hub's addresses. It is missing until those first change.
func (d Dir) addressesFile() string { return filepath.Join(string(d), "addresses") }

// updateAddresses saves what change makes of the addresses on disk, unless that is older, and returns those that stand.
func (d Dir) updateAddresses(id identity, change func(hubwire.SignedAddresses) hubwire.SignedAddresses) (hubwire.SignedAddresses, error) {
	lock := flock.New(d.membersLock())
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return "", err
	}
	data, err := os.ReadFile(d.addressesFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	saved := hubwire.SignedAddresses(data)
	serial := id.key().Addresses(saved).Serial
	if serial == 0 {
		saved = "" // A damaged file counts as none. The streams and the other nodes have copies.
	}
	if next := change(saved); id.key().Addresses(next).Serial > serial {
		return next, paths.WritePrivate(d.addressesFile(), []byte(next))
	}
	return saved, nil
}

// mergeAddresses returns the newer of the addresses on disk and those heard, and saves it.
func (d Dir) mergeAddresses(id identity, heard hubwire.SignedAddresses) (hubwire.SignedAddresses, error) {
	return d.updateAddresses(id, func(hubwire.SignedAddresses) hubwire.SignedAddresses { return heard })
}

// changeAddresses has the members told that the hub is at urls. Its tokens have held before.
func (d Dir) changeAddresses(id identity, before, urls []string) error {
	_, err := d.updateAddresses(id, func(saved hubwire.SignedAddresses) hubwire.SignedAddresses {
		return id.Secret.Keys().SignAddresses(id.key().Addresses(saved).Changed(before, urls, time.Now()))
	})
	return err
}

// saveIdentity writes the identity file. If that changes the hub's addresses, the members will be told.
func (d Dir) saveIdentity(id identity) error {
	if before, err := readIdentity(d.IdentityFile()); err == nil && !slices.Equal(before.Address.URLs, id.Address.URLs) {
		if err := d.changeAddresses(id, before.Address.URLs, id.Address.URLs); err != nil {
			return err
		}
	}
	return writeJSON(d.IdentityFile(), id)
}

// Announced says what the members have been told.
type Announced struct {
	// URLs are the hub's present addresses, and then the further ones.
	URLs []string `json:"urls"`
}

// Announce tells the members of addresses that the hub will have, beside its present ones. They replace those of an earlier call.
func (d Dir) Announce(ctx context.Context, further []string) (Announced, error) {
	if err := hubwire.CheckURLs(further); err != nil {
		return Announced{}, bus.Errorf(bus.CodeBadRequest, "%v", err)
	}
	a, err := d.administer(ctx)
	if err != nil {
		return Announced{}, err
	}
	if a.nc == nil {
		return Announced{}, bus.Errorf(bus.CodeUnavailable, "no member can be told while no node runs: %v", a.unreached)
	}
	defer a.nc.Close()
	// Another node may just have announced something, which this must outrank.
	_, held, _ := heldRoster(ctx, a.nc, a.identity)
	if _, err := d.mergeAddresses(a.identity, held); err != nil {
		return Announced{}, err
	}
	if err := d.changeAddresses(a.identity, a.Address.URLs, slices.Concat(a.Address.URLs, further)); err != nil {
		return Announced{}, err
	}
	saved, err := d.mergeAddresses(a.identity, "")
	if err == nil {
		err = d.provision(ctx, a.nc, a.identity, a.roster)
	}
	return Announced{a.key().Addresses(saved).URLs}, err
}
