package e2e

import (
	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// query runs a command with --json, requires that it succeeds, and decodes its output.
func query[T any](c *cli, args ...string) T {
	c.t.Helper()
	return decode[T](c.t, c.run(0, append(args, "--json")...))
}

func (c *cli) status() bus.Status {
	c.t.Helper()
	return query[bus.Status](c, "status")
}

func (c *cli) show(session string) bus.Session {
	c.t.Helper()
	return query[bus.Session](c, "show", session)
}

func (c *cli) allSessions() []bus.Session {
	c.t.Helper()
	return query[[]bus.Session](c, "ls", "--all")
}

func (c *cli) receipts(session string) []bus.Receipt {
	c.t.Helper()
	return query[[]bus.Receipt](c, "receipts", session)
}

// connect returns a client that starts the built binary as its daemon.
func (c *cli) connect() *bus.Client {
	c.t.Helper()
	client, err := bus.Connect(c.t.Context(), bus.Options{Home: c.box.BusHome, Command: c.path, Env: c.env})
	livetest.Must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// connectNATS connects as `ccbus env` says to, which starts the daemon if none runs.
func (c *cli) connectNATS(options ...nats.Option) *nats.Conn {
	c.t.Helper()
	env := query[bus.Env](c, "env")
	key, err := nats.NkeyOptionFromSeed(env.NkeyFile)
	livetest.Must(c.t, err)
	nc, err := nats.Connect(env.NatsURL, append(options, key)...)
	livetest.Must(c.t, err)
	c.t.Cleanup(nc.Close)
	return nc
}

// simulate runs a simulated session of Claude Code until the test ends.
func (c *cli) simulate(opts claudesim.Options) *claudesim.Session {
	c.t.Helper()
	s, err := claudesim.Start(c.box, opts)
	livetest.Must(c.t, err)
	c.t.Cleanup(func() { livetest.Must(c.t, s.Close()) })
	return s
}

// replier simulates a session that gives one reply to everything.
func (c *cli) replier(name, reply string) *claudesim.Session {
	c.t.Helper()
	return c.simulate(claudesim.Options{Name: name, Model: func(claudesim.Prompt) claudesim.Turn {
		return claudesim.Turn{claudesim.Reply(reply)}
	}})
}
