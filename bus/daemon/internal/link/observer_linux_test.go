package link_test

import (
	"context"
	"crypto/tls"
	"net"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/hub"
)

// Only Linux has a second loopback address without being set up for it.
func TestAnObserverReachesAHubByAnAddressThatItDoesNotAdvertise(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(livetest.FreeAddress())
	dir, address := hub.Dir(t.TempDir()), "127.0.0.2:"+port
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	livetest.Must(t, hub.Serve(ctx, hub.Options{Dir: dir, Listen: address, Advertise: "hub.invalid:7411", Ready: func(hub.Serving) {
		defer stop()
		invitation, err := dir.InviteObserver(ctx, "orchestrator", t.TempDir())
		livetest.Must(t, err)
		key, err := nats.NkeyOptionFromSeed(invitation.NkeyFile)
		livetest.Must(t, err)
		for name, valid := range map[string]bool{"": true, invitation.ServerName: true, "hub.invalid": true, "localhost": true, "127.0.0.1": true, "127.0.0.3": false} {
			nc, err := nats.Connect("tls://"+address, key, nats.Secure(&tls.Config{ServerName: name}), nats.RootCAs(invitation.CAFile), nats.Timeout(livetest.Timeout))
			if nc.Close(); (err == nil) != valid || invitation.ServerName == "" {
				t.Errorf("as %q, with the server name %q: %v", name, invitation.ServerName, err)
			}
		}
	}}))
}
