package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/config/paths"
)

// Options say how to reach the daemon. The zero value suits most programs.
type Options struct {
	// Home holds the daemon's state and config. Default: CCBUS_HOME, else the
	// platform's usual folders.
	Home string
	// Command is the ccbus binary that starts the daemon. Default: ccbus on PATH.
	Command string
	// Env is the environment of a daemon that is started. Default: this process's.
	Env []string
	// NoStart fails with ErrUnavailable instead of starting a daemon.
	NoStart bool
	// Lazy leaves it to the first call to reach the daemon, so that the call's Timeout covers that too.
	Lazy bool
}

// Env is what any NATS client needs to connect to the daemon.
type Env struct {
	NatsURL string `json:"natsUrl"`
	// NkeyFile holds the bare seed of the key that reads and calls the API.
	NkeyFile string  `json:"nkeyFile"`
	Machine  Machine `json:"machine"`
}

// Client is a connection to this machine's daemon.
type Client struct {
	opts  Options
	paths paths.Paths

	// dialing holds a token while a connection is made.
	dialing chan struct{}
	mu      sync.Mutex
	nc      *nats.Conn
	closed  bool
	// identityVariables are those of every client that the daemon knows.
	identityVariables atomic.Pointer[[]string]
}

var errClosed = Errorf(CodeUnavailable, "the client is closed")

// Connect reaches the daemon, and starts it if none runs.
func Connect(ctx context.Context, opts Options) (*Client, error) {
	folders, err := paths.At(opts.Home)
	if err != nil {
		return nil, err
	}
	c := &Client{opts: opts, paths: folders, dialing: make(chan struct{}, 1)}
	c.identityVariables.Store(new([]string))
	if !opts.Lazy {
		if _, err := c.conn(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Close ends the connection, and with it every call in progress. The daemon runs on.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.nc.Close()
}

// conn returns the open connection, making a new one if the last was lost.
func (c *Client) conn(ctx context.Context) (*nats.Conn, error) {
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.mu.Lock()
	nc, closed := c.nc, c.closed
	c.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	if nc != nil && !nc.IsClosed() {
		return nc, nil
	}

	nc, err := c.dial(ctx)
	for tries := 0; err != nil && ctx.Err() == nil && !c.opts.NoStart && tries < 3; tries++ {
		if errors.Is(err, os.ErrDeadlineExceeded) { // A daemon is there, so none can be started.
			nc, err = c.dial(ctx)
			continue
		}
		if nc, err = c.start(ctx); err != nil {
			return nil, err
		}
		if nc == nil {
			nc, err = c.dial(ctx)
		}
	}
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), Errorf(CodeUnavailable, "%v", err))
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		nc.Close()
		return nil, errClosed
	}
	c.nc = nc
	return nc, nil
}

var errNoDaemon = errors.New("no ccbus daemon is running")

// dial connects to a running daemon. The endpoint file is trusted only while
// the daemon's lock is held: its port may since have gone to another program.
func (c *Client) dial(ctx context.Context) (*nats.Conn, error) {
	if !c.daemonHoldsLock() {
		return nil, errNoDaemon
	}
	data, err := os.ReadFile(c.paths.Endpoint())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoDaemon
	}
	var env struct {
		Env
		IdentityVariables []string `json:"identityVariables"`
	}
	if err == nil {
		err = json.Unmarshal(data, &env)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.paths.Endpoint(), err)
	}
	key, err := nats.NkeyOptionFromSeed(c.paths.UserKey())
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", c.paths.UserKey(), err)
	}
	c.identityVariables.Store(&env.IdentityVariables)
	nc, err := connect(ctx, env.NatsURL, key)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("%s: %w", whyUngreeted(c.paths.DaemonLog()), os.ErrDeadlineExceeded)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the ccbus daemon at %s: %w", env.NatsURL, err)
	}
	return nc, nil
}

// connect is nats.Connect for as long as ctx lasts. A daemon that is suspended
// accepts a connection and then says nothing.
func connect(ctx context.Context, url string, key nats.Option) (*nats.Conn, error) {
	var nc *nats.Conn
	err := interruptibly(ctx, func() (err error) {
		nc, err = nats.Connect(url, key, nats.NoReconnect(), nats.Timeout(greetingLimit),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return err
	}, func() { nc.Close() })
	if err != nil {
		return nil, err
	}
	return nc, nil
}

// interruptibly waits for acquire only as long as ctx lasts. If it has stopped waiting, release follows acquire.
func interruptibly(ctx context.Context, acquire func() error, release func()) error {
	done := make(chan error)
	go func() {
		select {
		case done <- acquire():
		case <-ctx.Done():
			release()
		}
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) daemonHoldsLock() bool { return paths.Locked(c.paths.Lock()) }

// start returns once a daemon is running. When clients race, the first to take the start lock starts
// the daemon. The others find it running, and get the connection by which they did.
func (c *Client) start(ctx context.Context) (*nats.Conn, error) {
	if err := c.paths.Ensure(); err != nil {
		return nil, Errorf(CodeUnavailable, "the daemon cannot start: %v", err)
	}
	// The wait is the system's. Hundreds of clients that polled the lock would starve the daemon that is starting.
	lock := flock.New(c.paths.StartLock())
	if err := interruptibly(ctx, lock.Lock, func() { _ = lock.Close() }); err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("waiting for the daemon to start: %w", err))
	}
	defer lock.Close()
	if nc, err := c.dial(ctx); err == nil {
		return nc, nil
	}
	return nil, c.launch(ctx)
}

// launch runs the command that starts a daemon.
func (c *Client) launch(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, cmp.Or(c.opts.Command, "ccbus"), "serve", "--detach")
	cmd.Env = c.opts.Env
	if c.opts.Home != "" {
		cmd.Env = append(cmd.Environ(), "CCBUS_HOME="+c.paths.State)
	}
	output, err := cmd.CombinedOutput()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case len(output) > 0:
		return Errorf(CodeUnavailable, "%s", strings.TrimPrefix(strings.TrimSpace(string(output)), "ccbus: "))
	}
	return Errorf(CodeUnavailable, "the daemon cannot start: %v", err)
}
