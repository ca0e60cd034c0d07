package e2e

import (
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

const pollInterval = 100 * time.Millisecond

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

// poller returns the client that waits use to ask the daemon again and again, since a
// process for each question would take much of a core.
func (c *cli) poller() *bus.Client {
	c.t.Helper()
	if c.polling == nil {
		c.polling = c.connect()
	}
	return c.polling
}

// waitSession waits for a session to be listed, and for done to accept its view.
func (c *cli) waitSession(session, what string, done func(bus.Session) bool) bus.Session {
	c.t.Helper()
	var detail bus.SessionDetail
	var err error
	accepted := false
	defer func() {
		if !accepted {
			c.t.Logf("the session: %+v (%v)", detail.Session, err)
		}
	}()
	livetest.Poll(c.t, pollInterval, what, func() bool {
		detail, err = c.poller().Get(c.t.Context(), session)
		accepted = err == nil && done(detail.Session)
		return accepted
	})
	return detail.Session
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

// blocked simulates a session whose first turn never ends, so that all later messages wait.
func (c *cli) blocked(name string) *claudesim.Session {
	return c.simulate(claudesim.Options{Name: name, Model: func(claudesim.Prompt) claudesim.Turn {
		return claudesim.Turn{claudesim.Permission(claudesim.Forever)}
	}})
}

// awaitDaemon waits for a daemon, and starts none.
func (c *cli) awaitDaemon() {
	c.t.Helper()
	livetest.Poll(c.t, pollInterval, "a daemon", func() bool { return c.start("status")().code == 0 })
}

// setUp runs setup, and starts the daemon with the test's variables, which one that the client starts would lack.
func (c *cli) setUp(client string) {
	c.t.Helper()
	c.run(0, "setup", client, "--yes")
	c.run(0, "env")
}
