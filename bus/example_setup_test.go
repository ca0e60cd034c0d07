package bus_test

import (
	"context"
	"log"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

func orPanic[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// connect gives the examples a daemon in a throw-away home, with the simulated workers api and web.
func connect() (c *bus.Client, stop func()) {
	box := orPanic(sandbox.New())
	var workers []*claudesim.Session
	for _, name := range []string{"api", "web"} {
		worker := orPanic(claudesim.Start(box, claudesim.Options{Name: name}))
		worker.Script(claudesim.Turn{claudesim.Reply(name + " has finished")}, claudesim.Turn{claudesim.Reply("READY_FOR_MERGE")})
		workers = append(workers, worker)
	}
	ctx, cancel := context.WithCancel(context.Background())
	turns := make(chan error)
	go func() {
		turns <- daemon.Run(ctx, daemon.Options{
			Paths: paths.Under(box.BusHome), Env: box.Env(), Ready: func(bus.Env) { turns <- nil },
			Config: config.Config{Machine: "here", TTL: time.Hour, Retention: time.Hour, Clients: map[string]*config.Client{"claude": {Dirs: []string{box.Path(".claude")}}}},
		})
	}()
	orPanic(0, <-turns)
	c = orPanic(bus.Connect(ctx, bus.Options{Home: box.BusHome, NoStart: true}))
	return c, func() {
		c.Close()
		cancel()
		orPanic(0, <-turns)
		for _, worker := range workers {
			orPanic(0, worker.Close())
		}
		orPanic(0, box.Close())
	}
}
