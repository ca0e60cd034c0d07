package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

const (
	day = 24 * time.Hour
	// maxWaiting bounds one member's stream. Further messages wait with their senders.
	maxWaiting = 100_000
)

// streamsFor returns the streams of a hub with these members. If a message that is still
// needed ages out of a stream, its owner publishes it again.
func streamsFor(roster hubwire.Roster) []jetstream.StreamConfig {
	streams := []jetstream.StreamConfig{{
		Name: hubwire.ViewsStream, Description: "ccbus: the member list, and the latest view of each machine and session",
		Subjects: []string{hubwire.RosterSubject, hubwire.HeartbeatPrefix + "*", wire.SessionPrefix + "*.*"}, MaxAge: hubwire.ViewsMaxAge,
	}, {
		Name: hubwire.ReceiptsStream, Description: "ccbus: the latest view of each receipt, without text",
		Subjects: []string{wire.ReceiptPrefix + "*.*.*"}, MaxAge: 8 * day,
	}, {
		Name: hubwire.TasksStream, Description: "ccbus: the latest view of each task, without text",
		Subjects: []string{wire.TaskPrefix + "*.*"}, MaxAge: hubwire.ViewsMaxAge,
	}}
	for _, m := range roster.Active() {
		if !m.Observer {
			// A repeated message is refused, so the first copy keeps its place and its age.
			streams = append(streams, jetstream.StreamConfig{
				Name: hubwire.MessageStream(m.Name), Description: "ccbus: encrypted messages and receipts that wait for " + string(m.Name),
				Subjects: []string{hubwire.MessageSubject(m.Name, "*", "*")}, MaxAge: 30 * day,
				MaxMsgs: maxWaiting, Discard: jetstream.DiscardNew, DiscardNewPerSubject: true,
			})
		}
	}
	return streams
}

// provision creates the streams that are missing, deletes those of revoked members,
// and stores the member list and the addresses in the hub.
func (d Dir) provision(ctx context.Context, nc *nats.Conn, id identity, roster hubwire.Roster) error {
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	present := map[string]bool{}
	names := js.StreamNames(ctx)
	for name := range names.Name() {
		present[name] = true
	}
	if err := names.Err(); err != nil {
		return fmt.Errorf("listing the hub's streams: %w", err)
	}

	for _, m := range roster {
		// Only a revocation deletes a stream. A list that lacks a member may just be out of date.
		if now, _ := roster.Find(m.Name); m.Revoked && now.Name != m.Name && present[hubwire.MessageStream(m.Name)] {
			if err := js.DeleteStream(ctx, hubwire.MessageStream(m.Name)); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
				return fmt.Errorf("deleting the messages for %s: %w", m.Name, err)
			}
		}
	}
	for _, config := range streamsFor(roster) {
		if present[config.Name] {
			continue
		}
		config.MaxMsgsPerSubject, config.AllowDirect, config.Replicas = 1, true, id.replicas()
		if _, err := js.CreateStream(ctx, config); err != nil {
			return fmt.Errorf("creating the stream %s: %w", config.Name, err)
		}
	}

	held, heldAddresses, unheld := heldRoster(ctx, nc, id)
	addresses, err := d.mergeAddresses(id, heldAddresses)
	if err != nil || unheld == nil && held.Version() >= roster.Version() && held != nil && addresses == heldAddresses {
		return err
	}
	if _, err := js.PublishMsg(ctx, id.Secret.Keys().RosterMessage(roster.Merge(held), addresses)); err != nil {
		return fmt.Errorf("publishing the member list: %w", err)
	}
	return nil
}

// heldRoster returns the member list in the hub's stream, or nil if there is none, and the addresses beside it.
func heldRoster(ctx context.Context, nc *nats.Conn, id identity) (hubwire.Roster, hubwire.SignedAddresses, error) {
	for stored, err := range hubwire.Read(ctx, nc, hubwire.ViewsStream, hubwire.RosterSubject) {
		if err != nil {
			return nil, "", err
		}
		roster, err := id.key().Roster(stored.Data)
		return append(hubwire.Roster{}, roster...), hubwire.AddressesIn(stored.Msg), err
	}
	return nil, "", nil
}
