package store

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

const (
	// ownConsumer is the description of the consumers with which the daemon reads its streams.
	ownConsumer = "the ccbus daemon's own"
	// relistEvery finds the consumers that have gone without a word, as they do in a rewrite.
	relistEvery = 5 * time.Second
)

// consumerList is the filters of the clients' consumers on the views, as last listed.
type consumerList struct {
	changed atomic.Bool
	filters []string
	at      time.Time
}

func (s *Store) hearConsumers() error {
	s.consumers.changed.Store(true)
	_, err := s.Conn.Subscribe("$JS.EVENT.ADVISORY.CONSUMER.*."+wire.ViewsStream+".*", func(*nats.Msg) { s.consumers.changed.Store(true) })
	return err
}

// Subscribed returns the subjects that clients subscribe to, and the filters of their consumers on the views.
// A durable consumer counts while its client is away too. One goroutine at a time may call it.
func (s *Store) Subscribed(ctx context.Context) (filters []string) {
	list := &s.consumers
	if list.changed.Swap(false) || len(list.filters) > 0 && time.Since(list.at) > relistEvery {
		if listed, err := s.Views.consumerFilters(ctx); err != nil {
			list.changed.Store(true)
		} else {
			list.filters, list.at = listed, time.Now()
		}
	}
	filters = append(filters, list.filters...)
	if s.server.NumClients() <= 1 {
		return filters
	}
	own, _ := s.Conn.GetClientID() // It fails only once the connection has closed.
	clients, err := s.server.Connz(&server.ConnzOptions{Subscriptions: true, Limit: math.MaxInt32})
	for i := 0; err == nil && i < len(clients.Conns); i++ {
		if client := clients.Conns[i]; client.Cid != own {
			filters = append(filters, client.Subs...)
		}
	}
	return filters
}

func (v *Views) consumerFilters(ctx context.Context) (filters []string, err error) {
	v.js.running.RLock()
	defer v.js.running.RUnlock()
	consumers := v.stream.ListConsumers(ctx)
	for info := range consumers.Info() {
		switch config := info.Config; {
		case config.Description == ownConsumer:
		case len(config.FilterSubjects) > 0:
			filters = append(filters, config.FilterSubjects...)
		default:
			filters = append(filters, cmp.Or(config.FilterSubject, ">"))
		}
	}
	return filters, consumers.Err()
}
