package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

// Options describe one node. All but Dir are remembered from the last run.
type Options struct {
	Dir Dir
	// Listen is a HOST:PORT. Default: DefaultListen. Port 0 picks a free one.
	Listen string
	// Advertise is the HOST:PORT that tokens hold. Default: Listen, with this
	// machine's host name in place of a wildcard.
	Advertise string
	// Cluster lists every node of a new cluster, this one included.
	Cluster []Node
	// Identity is a copy of the first node's identity file, for each further node.
	Identity string
	// Metrics is where /metrics and /healthz are served: a loopback port, IP:PORT or off. Default: off.
	Metrics string

	// Logger may be nil.
	Logger *slog.Logger
	// Ready is called once the node listens, and may not be nil. A cluster serves when most nodes do.
	Ready func(Serving)
}

// Serving describes a node that is up.
type Serving struct {
	Listen string `json:"listen"`
	// URLs are those of all nodes.
	URLs []string `json:"urls"`
	Dir  Dir      `json:"dir"`
	// Metrics is the URL of the node's metrics, if it serves them.
	Metrics bus.Text `json:"metrics"`
}

// Serve runs a node until ctx ends.
func Serve(ctx context.Context, opts Options) error {
	if err := os.MkdirAll(string(opts.Dir), 0o700); err != nil {
		return err
	}
	lock := flock.New(opts.Dir.serveLock())
	defer lock.Close()
	if free, err := lock.TryLock(); err != nil || !free {
		return cmp.Or[error](err, bus.Errorf(bus.CodeConflict, "a hub is already running on %s", opts.Dir))
	}
	l, err := opts.layOut()
	if err != nil {
		return err
	}
	n := &node{dir: opts.Dir, layout: l, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), informed: !l.clustered()}
	if n.roster, err = n.dir.merge(l.identity, nil); err != nil {
		return err
	}
	if n.options, err = n.serverOptions(); err != nil {
		return err
	}
	if n.server, err = server.NewServer(n.withUsers(n.roster, n.informed)); err != nil {
		return err
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	n.server.SetLogger(&serverLog{log: n.log, fail: fail}, false, false)
	n.server.Start()
	defer n.server.WaitForShutdown()
	defer n.server.Shutdown()
	for ctx.Err() == nil && !n.server.ReadyForConnections(100*time.Millisecond) {
		continue
	}
	if ctx.Err() == nil {
		err = n.run(ctx, opts.Ready)
	}
	if fatal, ok := errors.AsType[fatalError](context.Cause(ctx)); ok {
		return fatal
	}
	return err
}

func (n *node) serverOptions() (*server.Options, error) {
	clients, routes, err := n.tlsConfigs()
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", n.dir.IdentityFile(), err)
	}
	host, port, _ := splitAddress(n.Listen)
	o := &server.Options{
		ServerName: n.name(n.index), Host: host, Port: port, NoSigs: true,
		TLSConfig: clients, TLSTimeout: 10, AuthTimeout: 10, PingInterval: hubwire.PingInterval, MaxPingsOut: 2,
		JetStream: true, SyncAlways: true, DisableJetStreamBanner: true,
		// A server in a cluster deletes a store that a lone server wrote, so each layout has its own folder.
		StoreDir: filepath.Join(n.dir.Streams(), fmt.Sprintf("%d-of-%d", n.index+1, len(n.Nodes))),
	}
	if !n.clustered() {
		return o, nil
	}
	own := n.Nodes[n.index].Route
	_, routePort, err := splitAddress(own)
	o.Cluster = server.ClusterOpts{
		Name: hubwire.ServerName, Host: host, Port: routePort, Advertise: own, NoAdvertise: true,
		TLSConfig: routes, TLSTimeout: 10, PingInterval: hubwire.PingInterval, MaxPingsOut: 2,
	}
	for _, peer := range n.Nodes {
		if peer.Route != own {
			o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", Host: peer.Route})
		}
	}
	return o, err
}

func (identity) name(index int) string { return fmt.Sprintf("%s-%d", hubwire.ServerName, index+1) }

// fatalError is why the server cannot go on, such as a port in use.
type fatalError struct{ error }

// serverLog passes the server's log on. It is never asked for traces, which
// would hold messages.
type serverLog struct {
	log  *slog.Logger
	fail context.CancelCauseFunc
}

func (l *serverLog) Noticef(format string, v ...any) { l.log.Debug(keyless(format, v)) }
func (l *serverLog) Warnf(format string, v ...any)   { l.log.Warn(keyless(format, v)) }
func (l *serverLog) Errorf(format string, v ...any)  { l.log.Error(keyless(format, v)) }
func (l *serverLog) Fatalf(format string, v ...any)  { l.fail(fatalError{fmt.Errorf(format, v...)}) }
func (*serverLog) Debugf(string, ...any)             {}
func (*serverLog) Tracef(string, ...any)             {}

var nkey = regexp.MustCompile(`\b[A-Z2-7]{56,58}\b`)

// keyless formats a line without the key that the server names when it refuses one.
func keyless(format string, v []any) string {
	return nkey.ReplaceAllString(fmt.Sprintf(format, v...), "[key]")
}
