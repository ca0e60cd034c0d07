// Package store is the embedded NATS server and what it keeps on disk: the log, the
// stream of views, and the snapshots of the state that the log gives.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
)

const (
	loopback   = "127.0.0.1"
	maxPayload = 64 << 20
	// diskTimeout is how long the server may take over one write.
	diskTimeout = 2 * time.Minute
)

// Options say where a store is, and how its server is reached.
type Options struct {
	Paths   paths.Paths
	Machine events.Machine
	// Port is the port to listen on. If it is zero, the server takes Preferred if that is free, or else any port.
	Port, Preferred int
	Logger          *slog.Logger
	// Hold, if set, is called before each check of the files. It makes sure that the state folder is there and is this daemon's.
	Hold func() error
}

// Store is a running server with its streams. One goroutine at a time may append, check or rewrite.
type Store struct {
	// Conn is the daemon's own connection, which may write.
	Conn   *nats.Conn
	Log    *Log
	Views  *Views
	Report *Report
	Dir    string
	// Damage is what has been found since the store was last rewritten.
	Damage Damage

	opts      Options
	server    *server.Server
	js        *publisher
	ledger    *ledger
	consumers consumerList
	// dir is kept open, so that no other folder can pass for it.
	dir          *os.File
	format, base stamp
}

// Open mends what damage or a crash has done to the streams' files, and starts the server. A store
// of a newer format is refused before anything is touched.
func Open(ctx context.Context, opts Options) (_ *Store, err error) {
	s := &Store{Dir: opts.Paths.Store(), Report: ReportIn(opts.Paths), opts: opts, js: &publisher{}, ledger: &ledger{path: filepath.Join(opts.Paths.State, "store.marks")}}
	s.Log = &Log{js: s.js, ledger: s.ledger, files: folderOf(s.Dir, wire.LogStream)}
	s.Views = &Views{js: s.js, ledger: s.ledger, files: folderOf(s.Dir, wire.ViewsStream), machine: opts.Machine, due: make(chan struct{}, 1)}
	s.js.rearm()
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.claimFormat(); err != nil {
		return nil, err
	}
	if err := s.mend(); err != nil {
		return nil, fmt.Errorf("check the store in %s: %w", s.Dir, err)
	}
	if err := s.start(opts); err != nil {
		return nil, err
	}
	if s.js.JetStream, err = jetstream.New(s.Conn, jetstream.WithDefaultTimeout(diskTimeout)); err != nil {
		return nil, err
	}
	if err := s.openStreams(ctx); err != nil {
		return nil, err
	}
	s.Log.Created = s.Log.stream.CachedInfo().Created
	return s, errors.Join(s.Views.listen(), s.hearConsumers())
}

func (s *Store) openStreams(ctx context.Context) error {
	if err := s.Log.open(ctx); err != nil {
		return fmt.Errorf("open the log in %s: %w", s.Dir, err)
	}
	if err := s.Views.open(ctx); err != nil {
		return fmt.Errorf("open the views in %s: %w", s.Dir, err)
	}
	return s.dropUnloadedConsumers(ctx)
}

func (s *Store) formatPath() string { return filepath.Join(s.Dir, "format") }

// storedFormat returns zero for a file that is missing or has no number.
func (s *Store) storedFormat() (int, error) {
	data, err := os.ReadFile(s.formatPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	format, _ := strconv.Atoi(strings.TrimSpace(string(data)))
	return format, nil
}

func (s *Store) claimFormat() error {
	format, err := s.storedFormat()
	switch {
	case err != nil:
		return err
	case format > events.Version:
		return fmt.Errorf("the store in %s has format %d and was %w, which reads formats up to %d; upgrade ccbus, or if no newer version has run here, delete the damaged file %s",
			s.Dir, format, events.ErrNewerFormat, events.Version, s.formatPath())
	}
	return s.takeFolder(format)
}

// takeFolder makes the store's folder if need be, and gives it this version's format in place of the one that it has.
func (s *Store) takeFolder(format int) (err error) {
	if err = os.MkdirAll(s.Dir, 0o700); err == nil && format != events.Version {
		err = paths.WritePrivate(s.formatPath(), fmt.Appendln(nil, events.Version))
	}
	if err != nil {
		return err
	}
	_ = s.dir.Close() // It is only read, or nil.
	s.format = stampOf(s.formatPath())
	s.dir, err = os.Open(s.Dir)
	return err
}

func (s *Store) start(opts Options) error {
	port, err := choosePort(opts)
	if err != nil {
		return err
	}
	user, err := userKey(opts.Paths.UserKey())
	if err != nil {
		return err
	}
	// The key that writes never leaves this process.
	own, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	ownPublic, _ := own.PublicKey() // A new pair always has one.
	s.server, err = server.NewServer(&server.Options{
		ServerName: string(opts.Machine), Host: loopback, Port: port, NoSigs: true,
		JetStream: true, StoreDir: s.Dir, SyncAlways: true, DisableJetStreamBanner: true,
		// The default limits depend on the free space at the start. The daemon checks free space itself.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 1 << 30,
		// An append is one batch, however many frames it has, and is sent without waiting.
		JetStreamLimits: server.JSLimitOpts{MaxBatchSize: math.MaxInt32}, StreamMaxBufferedMsgs: math.MaxInt32, StreamMaxBufferedSize: math.MaxInt64,
		MaxPayload: maxPayload, MaxPending: 2 * maxPayload, AuthTimeout: 30,
		Nkeys: []*server.NkeyUser{{Nkey: ownPublic}, {Nkey: user, Permissions: userPermissions()}},
	})
	if err != nil {
		return err
	}
	healthy, fail := context.WithCancelCause(context.Background())
	s.server.SetLogger(&serverLog{opts.Logger, fail, func(cause error) { s.js.writes.Load().refuse(cause) }}, false, false)
	s.server.Start()
	if err = context.Cause(healthy); err == nil {
		s.Conn, err = nats.Connect("", nats.InProcessServer(s.server), nats.Nkey(ownPublic, own.Sign), nats.Name("ccbus daemon"),
			nats.NoEcho(), nats.NoReconnect(), nats.Timeout(diskTimeout), nats.FlusherTimeout(diskTimeout),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
				opts.Logger.Warn("the server complains", "cause", err)
			}))
	}
	if err != nil {
		return fmt.Errorf("start the server: %w", err)
	}
	return nil
}

// choosePort keeps the last run's port if it can, so that clients which reconnect by themselves find it.
func choosePort(opts Options) (int, error) {
	try := func(port int) error {
		l, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
		if err != nil {
			return err
		}
		return l.Close()
	}
	switch {
	case opts.Port != 0:
		if err := try(opts.Port); err != nil {
			return 0, fmt.Errorf("port %d is in use or not allowed; free it, or change the setting `port`: %w", opts.Port, err)
		}
		return opts.Port, nil
	case opts.Preferred != 0 && try(opts.Preferred) == nil:
		return opts.Preferred, nil
	}
	return server.RANDOM_PORT, nil
}

// userKey returns the public half of the key in a file. If the file holds no key, it writes a new one.
func userKey(path string) (string, error) {
	seed, _ := os.ReadFile(path)
	pair, err := nkeys.ParseDecoratedUserNKey(seed)
	if err != nil {
		if pair, err = nkeys.CreateUser(); err != nil {
			return "", err
		}
		seed, _ = pair.Seed() // A new pair always has one.
		if err := paths.WritePrivate(path, seed); err != nil {
			return "", err
		}
	}
	return pair.PublicKey()
}

// userPermissions let a client call the API and read both streams.
func userPermissions() *server.Permissions {
	publish := []string{wire.APIPrefix + "*", "$SRV.>", "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.ACK.>", "$JS.FC.>"}
	for _, stream := range []string{wire.LogStream, wire.ViewsStream} {
		for _, verb := range []string{"STREAM.INFO", "STREAM.MSG.GET", "CONSUMER.*", "CONSUMER.DURABLE.CREATE", "CONSUMER.MSG.NEXT"} {
			publish = append(publish, "$JS.API."+verb+"."+stream, "$JS.API."+verb+"."+stream+".>")
		}
	}
	return &server.Permissions{
		Publish: &server.SubjectPermission{Allow: publish},
		// A subscriber to the API could take the daemon's place in its queue group.
		Subscribe: &server.SubjectPermission{Allow: []string{">"}, Deny: []string{wire.APIPrefix + ">"}},
	}
}

// URL is where clients connect.
func (s *Store) URL() string { return s.server.ClientURL() }

// Listens reports whether any client is subscribed to a subject.
func (s *Store) Listens(subject string) bool {
	return s.server.GlobalAccount().SubscriptionInterest(subject)
}

// Free returns the bytes that are left on the store's disk.
func (s *Store) Free() (uint64, error) {
	usage, err := disk.Usage(s.Dir)
	if err != nil {
		return 0, err
	}
	return usage.Free, nil
}

// Size returns the bytes that the store takes on disk.
func (s *Store) Size() (size uint64) {
	_ = filepath.WalkDir(s.Dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // A file that has just gone takes no room.
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			size += uint64(info.Size())
		}
		return nil
	})
	return size
}

// Close stops the server.
func (s *Store) Close() {
	if s.server != nil {
		s.server.Shutdown()
		s.Conn.Close()
		s.server.WaitForShutdown()
	}
	_ = s.dir.Close() // It is only read, or nil.
}
