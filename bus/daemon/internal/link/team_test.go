package link_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

// team is a NATS server that knows its users by credentials files.
type team struct {
	*rig
	url     string
	account nkeys.KeyPair
}

func newTeam(t *testing.T) *team {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), livetest.Timeout)
	t.Cleanup(cancel)
	r, resolver := &rig{t: t, ctx: ctx, dir: hub.Dir(t.TempDir())}, &server.MemAccResolver{}
	operator, _ := nkeys.CreateOperator()
	operatorKey, _ := operator.PublicKey()
	newAccount := func(limits jwt.JetStreamLimits) (nkeys.KeyPair, string) {
		account, _ := nkeys.CreateAccount()
		key, _ := account.PublicKey()
		claims := jwt.NewAccountClaims(key)
		claims.Limits.JetStreamLimits = limits
		signed, err := claims.Encode(operator)
		r.must(err)
		r.must(resolver.Store(key, signed))
		return account, key
	}
	_, system := newAccount(jwt.JetStreamLimits{})
	account, _ := newAccount(jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit})
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), AuthTimeout: 30,
		TrustedKeys: []string{operatorKey}, AccountResolver: resolver, SystemAccount: system,
	})
	r.must(err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(livetest.Timeout) {
		t.Fatal("the server did not start")
	}
	return &team{r, s.ClientURL(), account}
}

// creds returns the file of a new user, whom no permissions leave unrestricted.
func (t *team) creds(p hubwire.Permissions) string {
	user, _ := nkeys.CreateUser()
	key, _ := user.PublicKey()
	seed, _ := user.Seed()
	claims := jwt.NewUserClaims(key)
	claims.Pub.Allow, claims.Sub.Allow = p.Publish, p.Subscribe
	signed, err := claims.Encode(t.account)
	t.must(err)
	text, err := jwt.FormatUserConfig(signed, seed)
	t.must(err)
	path := filepath.Join(t.t.TempDir(), "user.creds")
	t.must(os.WriteFile(path, text, 0o600))
	return path
}

func TestATeamsServerWithCredentialsFiles(t *testing.T) {
	team := newTeam(t)
	admin := hub.Team{URLs: []string{team.url}, CredsFile: team.creds(hubwire.Permissions{})}
	_, err := team.dir.Attach(team.ctx, admin)
	team.must(err)
	_, err = hub.Dir(t.TempDir()).Attach(team.ctx, admin)
	team.wantError(err, bus.ErrConflict)

	join := func(name bus.Machine) *machine {
		m := team.alone()
		invitation, err := team.dir.Invite(team.ctx, name)
		team.must(err)
		request := bus.JoinRequest{Token: invitation.Token, AcceptFrom: []bus.Machine{bus.Everyone}}
		for cause, file := range map[string]string{"have its administrator add": "", "the permissions that": team.creds(hubwire.Permissions{Publish: []string{"other"}})} {
			request.CredsFile = file
			if _, err := m.Join(team.ctx, request); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("want %q, got %v", cause, err)
			}
		}
		request.CredsFile = team.creds(hubwire.Permissions(invitation.Permissions))
		_, err = m.Join(team.ctx, request)
		team.must(err)
		return m
	}
	home, away := join("home"), join("away")
	worker := away.session("worker", home)
	home.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})

	// Its user still exists, so the signed list alone has to keep it out.
	away.occupy(worker)
	pending := home.send(bus.Message{To: "worker", Body: "more"})
	_, err = team.dir.Revoke(team.ctx, "home")
	team.must(err)
	home.wantNack(pending.MessageID, bus.ReasonUnconfirmed)
	_, err = home.Send(team.ctx, bus.Message{To: "worker", Body: "still here"})
	team.wantError(err, bus.ErrUnavailable)
	livetest.WaitFor(t, "the others to forget it", func() bool {
		members, _ := away.Machines(team.ctx)
		return len(members) == 1
	})
}
