package service

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("accounts", (*request).accounts) }

func (r *request) accounts(ctx context.Context, _ struct{}) ([]bus.Account, error) {
	if err := r.sync(ctx, adapters.All); err != nil {
		return nil, err
	}
	return query(r.Service, (*projections.State).Accounts, engine.Now()), nil
}

// accountsOf lists the config folders of each client.
func accountsOf(c *config.Config) (list []events.Account) {
	for _, client := range slices.Sorted(maps.Keys(c.Clients)) {
		for _, dir := range c.Dirs(client) {
			if account := (events.Account{Client: events.Client(client), Dir: filepath.Clean(dir)}); !slices.Contains(list, account) {
				list = append(list, account)
			}
		}
	}
	return list
}
