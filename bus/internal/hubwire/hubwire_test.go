package hubwire_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/bus/internal/hubwire"
	"github.com/ccbus/ccbus/events"
)

func newToken() hubwire.Token {
	return hubwire.Token{
		Name: "laptop", Secret: hubwire.NewSecret(), Hub: hubwire.HubKey("key"),
		Address: hubwire.Address{URLs: []string{"tls://127.0.0.1:7411"}, CA: "pem"},
	}
}

func TestTokenSurvivesCopying(t *testing.T) {
	token := newToken()
	text := token.Encode()
	for _, copied := range []string{text, text + "\n", "\ufeff" + text + "\r\n", "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00", "  " + text[:40] + "\r\n  " + text[40:]} {
		if got, err := hubwire.ParseToken(copied); err != nil || !reflect.DeepEqual(got, token) {
			t.Errorf("ParseToken(%q) = %+v, %v", copied, got, err)
		}
	}
}

func TestBadTokenNamesTheCause(t *testing.T) {
	text := newToken().Encode()
	cases := map[string]error{
		"":                                     hubwire.ErrNoToken,
		"laptop":                               hubwire.ErrNoToken,
		"ccbus_x":                              hubwire.ErrNoToken,
		text + strings.Repeat("A", 1<<20):      hubwire.ErrNoToken,
		strings.Replace(text, "1_", "12_", 1):  hubwire.ErrNewerToken,
		hubwire.Token{Name: "a.b"}.Encode():    hubwire.ErrDamagedToken,
		hubwire.Token{Name: "laptop"}.Encode(): hubwire.ErrDamagedToken,
	}
	for i := len("ccbus1_"); i < len(text); i++ {
		other := map[bool]string{true: "B", false: "A"}[text[i] == 'A']
		cases[text[:i]], cases[text[:i]+other+text[i+1:]] = hubwire.ErrDamagedToken, hubwire.ErrDamagedToken
	}
	for bad, want := range cases {
		if _, err := hubwire.ParseToken(bad); !errors.Is(err, want) {
			t.Errorf("ParseToken(%.200q) = %v, want %v", bad, err, want)
		}
	}
}

func TestPrintedTokenHidesItsSecret(t *testing.T) {
	token := newToken()
	if printed := fmt.Sprintf("%v %+v", token, token); strings.Count(printed, "[secret]") != 2 {
		t.Errorf("printed as %s", printed)
	}
}

func TestSignatureCoversTheWholeAnnouncement(t *testing.T) {
	keys := hubwire.NewSecret().Keys()
	announcement := hubwire.Announcement{Subject: "ccbus.session.a.s1", Stamp: 7, Body: []byte(`{}`)}
	if got, ok := keys.Public().Verify(keys.Sign(announcement)); !ok || !reflect.DeepEqual(got, announcement) {
		t.Fatalf("Verify = %+v, %t", got, ok)
	}
	for name, change := range map[string]func(*nats.Msg){
		"subject":   func(m *nats.Msg) { m.Subject = "ccbus.session.a.s2" },
		"body":      func(m *nats.Msg) { m.Data = []byte(`{ }`) },
		"stamp":     func(m *nats.Msg) { m.Header.Set(hubwire.StampHeader, "8") },
		"forgotten": func(m *nats.Msg) { m.Header.Set(hubwire.ForgottenHeader, "true") },
		"no header": func(m *nats.Msg) { m.Header = nil },
		"signer":    func(m *nats.Msg) { *m = *hubwire.NewSecret().Keys().Sign(announcement) },
	} {
		msg := keys.Sign(announcement)
		change(msg)
		if _, ok := keys.Public().Verify(msg); ok {
			t.Errorf("an announcement passed with another %s", name)
		}
	}
}

func TestAnEncryptedMessageOpensForItsReaderAlone(t *testing.T) {
	a, b, c := hubwire.NewSecret().Keys(), hubwire.NewSecret().Keys(), hubwire.NewSecret().Keys()
	body := []byte("merge the branch")
	msg := a.Channel(b.Public()).Encrypt(hubwire.MessageSubject("b", "a", "1"), body)
	if got, ok := b.Channel(a.Public()).Decrypt(msg); !ok || !bytes.Equal(got, body) || bytes.Contains(msg.Data, body) {
		t.Fatalf("Decrypt = %q, %t from %q", got, ok, msg.Data)
	}
	if _, ok := c.Channel(a.Public()).Decrypt(msg); ok {
		t.Error("a third member opened it")
	}
	if _, ok := a.Channel(b.Public()).Decrypt(&nats.Msg{Subject: hubwire.MessageSubject("a", "b", "1"), Data: msg.Data}); ok {
		t.Error("it passed as a message in the other direction")
	}
	if _, ok := b.Channel(a.Public()).Decrypt(&nats.Msg{Subject: msg.Subject}); ok {
		t.Error("an empty message passed")
	}
}

func member(name events.Machine, second int64) hubwire.Member {
	return hubwire.Member{Name: name, Keys: hubwire.NewSecret().Keys().Public(), InvitedAt: time.Unix(second, 0).UTC()}
}

func TestRostersMergeInAnyOrder(t *testing.T) {
	a, b, lateB := member("a", 1), member("b", 2), member("B", 3)
	revokedA := a
	revokedA.Revoked = true
	left, right := hubwire.Roster{a, lateB}, hubwire.Roster{revokedA, b}
	merged := left.Merge(right)
	if !reflect.DeepEqual(merged, right.Merge(left)) || merged.Version() <= max(left.Version(), right.Version()) {
		t.Errorf("merged to %+v", merged)
	}
	if active := merged.Active(); !reflect.DeepEqual(active, []hubwire.Member{b}) {
		t.Errorf("active: %+v, want the earlier b alone", active)
	}
}

func TestRosterIsTheHubsOwn(t *testing.T) {
	hub, roster := hubwire.NewSecret().Keys(), hubwire.Roster{member("laptop", 1)}
	key, signed := hubwire.HubKey(hub.Public().Sign), hub.SignRoster(roster)
	if got, err := key.Roster(signed); err != nil || !reflect.DeepEqual(got, roster) {
		t.Errorf("Roster = %+v, %v", got, err)
	}
	if _, err := key.Roster(bytes.Replace(signed, []byte("laptop"), []byte("lapdog"), 1)); !errors.Is(err, hubwire.ErrNoRoster) {
		t.Errorf("a changed roster: %v", err)
	}
	if _, err := key.Roster(hubwire.NewSecret().Keys().SignRoster(roster)); !errors.Is(err, hubwire.ErrOtherHub) {
		t.Errorf("another hub's roster: %v", err)
	}
}
