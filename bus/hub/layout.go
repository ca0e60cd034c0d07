package hub

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/metrics"
)

// DefaultListen is where a hub listens unless it is told otherwise.
const DefaultListen = ":7411"

// Node is one server of a hub.
type Node struct {
	// Address is the HOST:PORT that members connect to.
	Address string `json:"address"`
	// Route is the HOST:PORT that the other nodes connect to. A lone node has none.
	Route string `json:"route,omitempty"`
}

// ParseNode reads HOST:PORT or HOST:PORT/ROUTEPORT. The route's port is by
// default the one after PORT.
func ParseNode(text string) (Node, error) {
	address, routePort, given := strings.Cut(strings.TrimSpace(text), "/")
	host, port, err := splitAddress(address)
	if !given {
		routePort = strconv.Itoa(port + 1)
	}
	route := net.JoinHostPort(host, routePort)
	if _, other, routeErr := splitAddress(route); err != nil || routeErr != nil || isWildcard(host) || port == 0 || other == 0 || other == port {
		return Node{}, bus.Errorf(bus.CodeBadRequest, "%.80q is not a node's address; write HOST:PORT or HOST:PORT/ROUTEPORT", text)
	}
	return Node{Address: address, Route: route}, nil
}

func (n Node) url() string { return "tls://" + n.Address }

func splitAddress(address string) (string, int, error) {
	host, text, err := net.SplitHostPort(address)
	port, portErr := strconv.ParseUint(text, 10, 16)
	if err != nil || portErr != nil || strings.ContainsAny(host, " ,/@") {
		return "", 0, bus.Errorf(bus.CodeBadRequest, "%.80q is not an address; write HOST:PORT", address)
	}
	return host, int(port), nil
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

// endpoint is where one node listens, and the address by which others reach it.
type endpoint struct {
	Listen    string `json:"listen"`
	Advertise string `json:"advertise"`
	// Metrics is where it serves its metrics, if it does.
	Metrics string `json:"metrics,omitempty"`
}

// layout is a node's hub, and the node's own part in it.
type layout struct {
	identity
	endpoint
	// index is this node's position in Nodes.
	index int
}

func (l layout) clustered() bool { return len(l.Nodes) > 1 }

// layOut fills in the options that are not given from those that the last run saved.
// On the first run it makes the hub's identity.
func (o Options) layOut() (layout, error) {
	id, err := o.identity()
	if err != nil {
		return layout{}, err
	}
	l := layout{identity: id}
	if len(o.Cluster) > 0 {
		l.Nodes = o.Cluster
		if len(l.Nodes) < 3 || len(l.Nodes)%2 == 0 {
			return l, bus.Errorf(bus.CodeBadRequest, "a cluster has 3, 5 or another odd number of nodes, not %d", len(l.Nodes))
		}
		for i, node := range l.Nodes {
			if slices.ContainsFunc(l.Nodes[:i], node.overlaps) {
				return l, bus.Errorf(bus.CodeBadRequest, "node %s shares a port with another; each takes PORT, and PORT+1 unless it is written HOST:PORT/ROUTEPORT", node.Address)
			}
		}
	}
	if l.endpoint, err = o.endpoint(); err != nil {
		return l, err
	}

	if !l.clustered() {
		l.Nodes = []Node{{Address: l.Advertise}}
	}
	l.Address.URLs = nil
	for _, node := range l.Nodes {
		l.Address.URLs = append(l.Address.URLs, node.url())
	}
	if l.index = slices.IndexFunc(l.Nodes, func(n Node) bool { return n.Address == l.Advertise }); l.index < 0 {
		return l, bus.Errorf(bus.CodeBadRequest, "%s is none of the cluster's nodes (%s); say which one this is with --listen or --advertise",
			l.Advertise, strings.ReplaceAll(strings.Join(l.Address.URLs, ", "), "tls://", ""))
	}
	return l, errors.Join(o.Dir.saveIdentity(l.identity), writeJSON(o.Dir.nodeFile(), l.endpoint))
}

func (n Node) overlaps(other Node) bool {
	return n.Address == other.Address || n.Address == other.Route || n.Route == other.Address || n.Route == other.Route
}

func (o Options) identity() (identity, error) {
	id, err := readIdentity(o.Dir.IdentityFile())
	first := errors.Is(err, fs.ErrNotExist)
	if err != nil && !first {
		return id, err
	}
	if o.Identity != "" {
		copied, err := readIdentity(o.Identity)
		if err != nil {
			return id, fmt.Errorf("reading the first node's identity: %w", err)
		}
		if !first && !bytes.Equal(copied.Secret, id.Secret) {
			return id, bus.Errorf(bus.CodeBadRequest, "%s already belongs to another hub than %s", o.Dir, o.Identity)
		}
		id = copied
	} else if first {
		if _, err := os.Stat(o.Dir.MembersFile()); err == nil {
			return id, fmt.Errorf("%s is missing; restore it, or remove %s to start a new hub that every machine must join again", o.Dir.IdentityFile(), o.Dir)
		}
		return newIdentity()
	}
	if id.Address.Team {
		return id, bus.Errorf(bus.CodeBadRequest, "the hub in %s is the NATS cluster at %s, which needs no `hub serve`", o.Dir, id.Address.URLs[0])
	}
	return id, nil
}

func (o Options) endpoint() (endpoint, error) {
	saved, err := readJSON[endpoint](o.Dir.nodeFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return saved, err
	}
	p := endpoint{Listen: cmp.Or(o.Listen, saved.Listen, DefaultListen), Advertise: o.Advertise, Metrics: cmp.Or(o.Metrics, saved.Metrics)}
	if metrics.IsOff(p.Metrics) {
		p.Metrics = ""
	} else if _, err := metrics.ParseAddress(p.Metrics); err != nil {
		return p, bus.Errorf(bus.CodeBadRequest, "%v", err)
	}
	host, port, err := splitAddress(p.Listen)
	if err != nil {
		return p, err
	}
	if port == 0 {
		// Tokens hold the port, so a free port is picked once and then kept.
		listener, err := net.Listen("tcp", p.Listen)
		if err != nil {
			return p, err
		}
		port = listener.Addr().(*net.TCPAddr).Port
		p.Listen = net.JoinHostPort(host, strconv.Itoa(port))
		_ = listener.Close()
	}
	if p.Listen == saved.Listen {
		p.Advertise = cmp.Or(p.Advertise, saved.Advertise)
	}
	if p.Advertise == "" {
		if isWildcard(host) {
			if host, err = os.Hostname(); err != nil {
				return p, err
			}
		}
		p.Advertise = net.JoinHostPort(host, strconv.Itoa(port))
	}
	if host, port, err = splitAddress(p.Advertise); err == nil && (isWildcard(host) || port == 0) {
		err = bus.Errorf(bus.CodeBadRequest, "no member could connect to %s; give --advertise a host and a port", p.Advertise)
	}
	return p, err
}
