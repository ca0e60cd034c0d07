package observer

import (
	"sync"

	"github.com/ccbus/ccbus/adapters"
)

// Replace puts an adapter in the place of its client's present one, as after a change of the settings. To that
// client's sessions it is like a restart: the new adapter goes on from the cursors in the log.
//
// It returns at once. Whatever needs the client next does the work, so the other clients never wait for it.
func (o *Observer) Replace(next adapters.Adapter) {
	c := o.client(next.Client())
	last := *c.current.Load()
	c.current.Store(new(sync.OnceValue(func() adapters.Adapter {
		last().Close()
		o.watcher.removeAll(c)
		next.Open(c)
		// An adapter knows some things only from a survey, so it observes nothing before its first.
		c.surveyWith(next, adapters.All)
		c.touchAll()
		return next
	})))
	offer(c.lost, struct{}{})
}

// adapter returns the client's adapter, once any replacement is complete.
func (c *client) adapter() adapters.Adapter { return (*c.current.Load())() }

// Adapters returns the adapter of each client.
func (o *Observer) Adapters() (list []adapters.Adapter) {
	for _, c := range o.clients {
		list = append(list, c.adapter())
	}
	return list
}
