package hubwire

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// ServerName is in the certificate of every node that ccbus runs, so that a
// node's address may change.
const ServerName = "ccbus-hub"

// Address says where a hub is, and how to recognize it.
type Address struct {
	URLs []string `msgpack:"u" json:"urls"`
	// CA is the PEM of the authority to trust. Empty: the system's.
	CA string `msgpack:"c,omitempty" json:"ca,omitempty"`
	// Team says that the hub is a NATS cluster that ccbus does not run, with its own names and users.
	Team bool `msgpack:"t,omitempty" json:"team,omitempty"`
}

// Credentials name a file that a team's cluster knows its user by. At most one is set.
type Credentials struct {
	CredsFile string `json:"credsFile,omitempty"`
	NkeyFile  string `json:"nkeyFile,omitempty"`
}

// Errors of Dial.
var (
	ErrWrongHub   = errors.New("the server there is not the hub that this was made for: its certificate comes from another authority")
	ErrNotAllowed = errors.New("the hub does not let this key in")
)

// PingInterval lets a connection notice a silent drop within 12 s, after two unanswered pings.
const PingInterval = 4 * time.Second

// CheckURLs returns an error for the first text that cannot be a hub's address.
func CheckURLs(urls []string) error {
	for _, text := range urls {
		u, err := url.Parse(text)
		switch {
		case strings.Contains(text, "@"):
			return errors.New("a hub's URL must hold no user or password, since it is shown and logged; use --creds or --nkey")
		case err != nil || u.Hostname() == "" || u.Scheme != "nats" && u.Scheme != "tls":
			return fmt.Errorf("%.80q is not a NATS URL; write one like tls://hub.example.com:7411", text)
		}
	}
	return nil
}

// Dial connects to one of the hub's nodes, with keys unless there are credentials.
// The connection is not made again when it is lost.
func (a Address) Dial(ctx context.Context, keys Keys, credentials Credentials, more ...nats.Option) (*nats.Conn, error) {
	login := nats.Nkey(keys.Public().Login, keys.Login.Sign)
	switch {
	case credentials.CredsFile != "":
		login = nats.UserCredentials(credentials.CredsFile)
	case credentials.NkeyFile != "":
		var err error
		if login, err = nats.NkeyOptionFromSeed(credentials.NkeyFile); err != nil {
			return nil, fmt.Errorf("reading %s: %w", credentials.NkeyFile, err)
		}
	}
	options := []nats.Option{
		login, nats.NoReconnect(), nats.IgnoreDiscoveredServers(), nats.SkipHostLookup(), nats.SetCustomDialer(dialer{ctx}),
		nats.Timeout(dialTimeout), nats.FlusherTimeout(2 * PingInterval), nats.PingInterval(PingInterval), nats.MaxPingsOutstanding(2),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if a.CA != "" {
		config := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM([]byte(a.CA))
		if !a.Team {
			config.ServerName = ServerName
		}
		options = append(options, nats.Secure(config))
	}

	nc, err := nats.Connect(strings.Join(a.URLs, ","), append(options, more...)...)
	switch {
	case err == nil:
		return nc, nil
	case errors.As(err, new(x509.UnknownAuthorityError)):
		err = ErrWrongHub
	case errors.Is(err, nats.ErrAuthorization):
		err = ErrNotAllowed
	case errors.Is(err, nats.ErrNoServers):
		err = errors.New("nothing answers there")
	}
	return nil, fmt.Errorf("connecting to %s: %w", strings.Join(a.URLs, ", "), err)
}

const dialTimeout = 3 * time.Second

type dialer struct{ ctx context.Context }

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(d.ctx, network, address)
}
