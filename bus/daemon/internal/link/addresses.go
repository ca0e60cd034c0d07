package link

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/projections"
)

// At returns the membership with other addresses, once its own hub has answered at each.
func (m *Membership) At(ctx context.Context, urls []string) (*Membership, error) {
	if len(urls) == 0 {
		return nil, projections.ErrNoAddress
	}
	if err := hubwire.CheckURLs(urls); err != nil {
		return nil, projections.JoinFailure(projections.HubRefusal{Cause: err})
	}
	moved := *m
	for _, url := range urls {
		moved.Address.URLs = []string{url}
		if err := moved.checkHub(ctx); err != nil {
			return nil, projections.JoinFailure(err)
		}
	}
	moved.Address.URLs = urls
	return &moved, nil
}

// checkHub makes sure that the server has a member list that this machine's hub has signed. On a
// team's cluster nothing else proves it, since other clusters may have the same CA and users.
func (m *Membership) checkHub(ctx context.Context) error {
	nc, err := m.dial(ctx)
	if err != nil {
		return err
	}
	defer nc.Close()
	signed, err := readRoster(ctx, nc)
	if err == nil {
		_, err = m.Hub.Roster(signed)
	}
	switch {
	case errors.Is(err, hubwire.ErrOtherHub):
		return projections.ErrOtherHub
	case err != nil:
		return fmt.Errorf("%s does not show this hub's member list: %w", m.Address.URLs[0], err)
	}
	return nil
}

// followAddresses takes the addresses that the hub sends with its roster, until the connection ends.
func (c *connection) followAddresses() {
	rosters := make(chan *nats.Msg, window)
	if _, err := c.nc.ChanSubscribe(hubwire.RosterSubject, rosters); err != nil {
		return // The connection is ending.
	}
	for c.readAddresses() != nil && c.ctx.Err() == nil {
		sleep(c.ctx, retryPause)
	}
	c.each(rosters, c.hearAddresses)
}

func (c *connection) readAddresses() error {
	for stored, err := range hubwire.Read(c.ctx, c.nc, hubwire.ViewsStream, hubwire.RosterSubject) {
		if err != nil {
			return err
		}
		c.hearAddresses(stored.Msg)
	}
	return nil
}

func (c *connection) hearAddresses(msg *nats.Msg) {
	addresses, connected := c.Membership.Hub.Addresses(hubwire.AddressesIn(msg)), c.nc.ConnectedUrl()
	c.mu.Lock()
	defer c.mu.Unlock()
	m := &c.Membership
	if addresses.Serial == 0 || addresses.Serial < m.AddressSerial || connected == "" {
		return
	}
	urls := addresses.Follow(m.Address.URLs, connected)
	if !slices.Equal(urls, m.Address.URLs) {
		c.Logger.Info("the hub has other addresses", "urls", urls)
	}
	m.AddressSerial, m.Address.URLs, c.hub.URLs = addresses.Serial, urls, urls
}

// WithAddresses returns a membership with the addresses that the link has now, and whether that changes it.
func (l *Link) WithAddresses(m Membership) (_ Membership, changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	changed = m.AddressSerial != l.Membership.AddressSerial || !slices.Equal(m.Address.URLs, l.Membership.Address.URLs)
	m.AddressSerial, m.Address.URLs = l.Membership.AddressSerial, l.Membership.Address.URLs
	return m, changed
}
