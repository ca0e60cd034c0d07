package bus_test

import (
	"context"
	"log"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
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
	return serve(box, func(*daemon.Options) {}, workers...)
}

// connectWithRepository gives an example a daemon with a repository, whose simulated workers can do the tasks api and web.
func connectWithRepository() (c *bus.Client, repo string, stop func()) {
	box := orPanic(sandbox.New())
	workshop := orPanic(daemontest.NewWorkshop(box))
	for _, name := range []string{"api", "web"} {
		orPanic(0, workshop.Script(name, simworker.Turn{simworker.Write(name+".go", "package app\n"), simworker.Commit("Add " + name), simworker.Reply(name + " has finished")}))
	}
	c, stop = serve(box, workshop.Equip)
	return c, workshop.Repo, stop
}

// serve runs a daemon until stop, which also closes the sessions and the sandbox.
func serve(box *sandbox.Sandbox, equip func(*daemon.Options), workers ...*claudesim.Session) (c *bus.Client, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	turns := make(chan error)
	opts := daemon.Options{
		Paths: paths.Under(box.BusHome), Env: box.Env(), Ready: func(bus.Env) { turns <- nil },
		Config: config.Config{Machine: "here", TTL: time.Hour, Retention: time.Hour, Clients: map[string]*config.Client{"claude": {Dirs: []string{box.Path(".claude")}}}},
	}
	equip(&opts)
	go func() { turns <- daemon.Run(ctx, opts) }()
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
