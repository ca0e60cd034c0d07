package e2e

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/hub"
)

// service is a process that a test may kill and start again. It logs to a file.
type service struct {
	t    testing.TB
	argv []string
	env  []string
	log  string
	cmd  *exec.Cmd
}

func (c *cli) service(name string, argv ...string) *service {
	s := &service{t: c.t, argv: argv, env: c.env, log: c.box.Path(name + ".log")}
	c.t.Cleanup(func() {
		if s.kill(); c.t.Failed() {
			log := s.logged()
			c.t.Logf("the end of %s.log:\n%s", name, log[max(len(log)-3000, 0):])
		}
	})
	return s
}

func (s *service) start() {
	s.t.Helper()
	log, err := os.OpenFile(s.log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	livetest.Must(s.t, err)
	defer log.Close()
	s.cmd = exec.Command(s.argv[0], s.argv[1:]...)
	s.cmd.Env, s.cmd.Stdout, s.cmd.Stderr = s.env, log, log
	livetest.Must(s.t, s.cmd.Start())
}

func (s *service) kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Kill() // It may have ended by itself.
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

func (s *service) logged() string {
	log, _ := os.ReadFile(s.log)
	return string(log)
}

// hubKind is what serves as the hub.
type hubKind string

const (
	ownNode      hubKind = "one node"
	ownCluster   hubKind = "three nodes"
	stockCluster hubKind = "stock cluster"
)

// hubRig is a hub of separate processes, and the command line of its administrator.
type hubRig struct {
	*cli
	kind  hubKind
	nodes []*hubNode
	// users is the user list of a stock cluster.
	users  []string
	tokens []string
}

type hubNode struct {
	*service
	name, address, route, streams string
	// machine is where the node runs, if not beside the administrator.
	machine *cli
}

func newHub(t testing.TB, kind hubKind) *hubRig {
	t.Helper()
	h := &hubRig{cli: newCLI(t, livetest.Sandbox(t)), kind: kind}
	for i := 1; i == 1 || i <= 3 && kind != ownNode; i++ {
		h.nodes = append(h.nodes, &hubNode{name: fmt.Sprint("ccbus-hub-", i), address: livetest.FreeAddress(), route: livetest.FreeAddress()})
	}
	if kind == stockCluster {
		h.startStock()
	} else {
		h.startOwn()
	}
	return h
}

func (h *hubRig) startOwn() {
	var cluster []string
	for _, n := range h.nodes {
		_, routePort, _ := net.SplitHostPort(n.route)
		cluster = append(cluster, n.address+"/"+routePort)
	}
	first := hub.Dir(filepath.Join(h.box.BusHome, "hub"))
	for i, n := range h.nodes {
		on := cmp.Or(n.machine, h.cli)
		dir, args := first, []string{on.path, "hub", "serve", "--listen", n.address}
		if i > 0 {
			dir = hub.Dir(on.box.Path(n.name))
			args = append(args, "--dir", string(dir), "--identity", first.IdentityFile())
		} else if len(cluster) > 1 {
			args = append(args, "--cluster", strings.Join(cluster, ","))
		}
		n.service, n.streams = on.service(n.name, args...), dir.Streams()
		n.start()
		livetest.WaitFor(h.t, n.name+" to listen", func() bool { return strings.Contains(n.logged(), "is serving the hub") })
	}
}

// buildStockServer builds nats-server at the version that go.mod pins.
var buildStockServer = sync.OnceValues(func() (string, error) { return build("nats-server", "github.com/nats-io/nats-server/v2") })

func (h *hubRig) write(name, text string) string {
	livetest.Must(h.t, os.WriteFile(h.box.Path(name), []byte(text), 0o600))
	return h.box.Path(name)
}

func (h *hubRig) startStock() {
	server, err := buildStockServer()
	livetest.Must(h.t, err)
	admin, _ := nkeys.CreateUser()
	seed, _ := admin.Seed()
	public, _ := admin.PublicKey()
	h.addUser("{ nkey: " + public + " }")
	certificate, key := h.selfSigned()
	var urls, routes []string
	for _, n := range h.nodes {
		urls, routes = append(urls, "tls://"+n.address), append(routes, `"nats-route://`+n.route+`"`)
	}
	for _, n := range h.nodes {
		n.streams = h.box.Path(n.name)
		n.service = h.service(n.name, server, "-c", h.write(n.name+".conf", fmt.Sprintf(`
			server_name: %s, listen: %q
			tls { cert_file: %q, key_file: %q, timeout: 10 }
			jetstream { store_dir: %q }
			cluster { name: team, listen: %q, routes: [%s] }
			include users.conf`, n.name, n.address, certificate, key, n.streams, n.route, strings.Join(routes, ", "))))
		n.start()
	}
	h.attach(strings.Join(urls, ","), "--nkey", h.write("admin.nk", string(seed)), "--ca", certificate)
}

// attach repeats `hub attach` until the cluster has formed.
func (h *hubRig) attach(args ...string) {
	livetest.Poll(h.t, 250*time.Millisecond, "the cluster to take the streams", func() bool {
		return h.start(append([]string{"hub", "attach"}, args...)...)().code == 0
	})
}

func (h *hubRig) selfSigned() (certificateFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	livetest.Must(h.t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "team"
	der, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	livetest.Must(h.t, errors.Join(certErr, keyErr))
	return h.write("team.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		h.write("team.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

// addUser does what the administrator of a stock cluster would.
func (h *hubRig) addUser(entry string) {
	h.users = append(h.users, entry)
	h.write("users.conf", "authorization { timeout: 10, users: [\n"+strings.Join(h.users, "\n")+"\n] }\n")
	for _, n := range h.nodes {
		if n.service != nil {
			reloads := func() int { return strings.Count(n.logged(), "Reloaded server configuration") }
			before := reloads()
			livetest.Must(h.t, n.cmd.Process.Signal(syscall.SIGHUP))
			livetest.WaitFor(h.t, n.name+" to reload", func() bool { return reloads() > before })
		}
	}
}

// invite runs `hub invite`, waits until the hub admits the new key, and returns the command's output.
func (h *hubRig) invite(args ...string) string {
	h.t.Helper()
	o := h.start(append([]string{"hub", "invite"}, args...)...)()
	o.want(h.t, 0)
	if h.kind == stockCluster {
		_, entry, _ := strings.Cut(o.stderr, "{ nkey")
		h.addUser("{ nkey" + entry[:strings.LastIndex(entry, "}")+1])
	}
	return o.stdout
}

// join makes a machine a member, through its token on stdin.
func (h *hubRig) join(machine *cli, name string, flags ...string) {
	h.t.Helper()
	token := h.invite(name)
	h.tokens = append(h.tokens, strings.TrimSpace(token))
	livetest.Poll(h.t, 250*time.Millisecond, name+" to join a hub that is still forming", func() bool {
		join := machine.command(machine.path, append([]string{"join"}, flags...)...)
		join.Stdin = strings.NewReader(token)
		o := machine.launch(join)()
		if h.kind == ownNode {
			o.want(h.t, 0)
		}
		return o.code == 0
	})
}

// observe connects as an orchestrator that has no daemon.
func (h *hubRig) observe(name string) jetstream.JetStream {
	h.t.Helper()
	h.invite(name, "--observer", h.box.Home)
	key, err := nats.NkeyOptionFromSeed(h.box.Path(name + ".nk"))
	livetest.Must(h.t, err)
	var urls []string
	for _, n := range h.nodes {
		urls = append(urls, "tls://"+n.address)
	}
	nc, err := nats.Connect(strings.Join(urls, ","), key, nats.RootCAs(h.box.Path(name+"-ca.pem")), nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond), nats.IgnoreAuthErrorAbort(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	livetest.Must(h.t, err)
	h.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	livetest.Must(h.t, err)
	return js
}

// leaderOf returns the node that leads a stream, once one does.
func (h *hubRig) leaderOf(observer jetstream.JetStream, stream string) (leader *hubNode) {
	h.t.Helper()
	livetest.Poll(h.t, 100*time.Millisecond, stream+" to have a leader", func() bool {
		ctx, cancel := context.WithTimeout(h.t.Context(), time.Second)
		defer cancel()
		s, err := observer.Stream(ctx, stream)
		for _, n := range h.nodes {
			if err == nil && n.cmd != nil && n.name == s.CachedInfo().Cluster.Leader {
				leader = n
			}
		}
		return leader != nil
	})
	return leader
}

func (h *hubRig) kill() {
	for _, n := range h.nodes {
		n.kill()
	}
}

func (h *hubRig) restart() {
	for _, n := range h.nodes {
		n.start()
	}
}

// loseStreams kills every node, and starts it again without its JetStream store.
func (h *hubRig) loseStreams() {
	h.kill()
	for _, n := range h.nodes {
		livetest.Must(h.t, os.RemoveAll(n.streams))
	}
	if h.restart(); h.kind == stockCluster {
		h.attach()
	}
}
