package link_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

func TestABadTokenIsRefusedWithItsCause(t *testing.T) {
	r := newRig(t)
	member, revoked, good := r.member("member"), r.invite("revoked"), r.invite("good")
	_, err := r.dir.Revoke(r.ctx, "revoked")
	r.must(err)
	other, err := hubwire.ParseToken(startHub(t).invite("good"))
	r.must(err)

	m := r.alone()
	for cause, request := range map[string]bus.JoinRequest{
		"not a ccbus token":   {Token: "hello"},
		"damaged":             {Token: good[:len(good)-9]},
		"revoked":             {Token: revoked},
		"not the hub":         {Token: good, URLs: other.Address.URLs},
		"is in use":           {Token: member.token},
		"not a machine name":  {Token: good, AcceptFrom: []bus.Machine{"a b"}},
		"no user or password": {Token: good, URLs: []string{"tls://me:secret@127.0.0.1:1"}},
		"team's own":          {Token: good, NkeyFile: m.box.Path("user.nk")},
	} {
		_, err := m.Join(r.ctx, request)
		if !errors.Is(err, bus.ErrBadRequest) || !strings.Contains(err.Error(), cause) || len(request.Token) > 40 && strings.Contains(err.Error(), request.Token[:40]) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
	if status, _ := m.Status(r.ctx); status.Hub != nil || status.Machine != "here" {
		t.Errorf("a refusal left %+v", status)
	}
	if _, err := member.Join(r.ctx, bus.JoinRequest{Token: good}); err == nil || !strings.Contains(err.Error(), "already a member") {
		t.Errorf("a second membership: %v", err)
	}

	// A token is free again once its machine has left.
	_, err = member.Leave(r.ctx)
	r.must(err)
	r.eventually("the token to be taken", func() error {
		_, err = m.Join(r.ctx, bus.JoinRequest{Token: member.token})
		return err
	})
}

func TestASecondCopyOfAStoreStaysOffTheHub(t *testing.T) {
	home, away, worker := pair(t)
	second := home.alone()
	second.daemon.Stop()
	away.daemon.Stop()
	away.must(errors.Join(os.RemoveAll(second.box.BusHome), os.CopyFS(second.box.BusHome, os.DirFS(away.box.BusHome))))
	away.daemon.Restart()
	home.sees("away", bus.MachineOnline)
	second.daemon.Restart()
	if self := second.seesProblem("a copy of its store"); self.Link != bus.LinkRefused {
		t.Errorf("the copy has %+v", self)
	}
	if home.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true}); len(worker.Prompts()) != 1 {
		t.Errorf("the worker got %+v", worker.Prompts())
	}
}

func TestADamagedMembershipLeavesAMachineWorking(t *testing.T) {
	_, away, _ := pair(t)
	away.must(os.WriteFile(filepath.Join(away.box.BusHome, "membership.json"), []byte("{"), 0o600))
	away.daemon.Restart()
	away.seesProblem("is damaged")
	away.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})
	if left, err := away.Leave(away.ctx); err != nil || !left.Left {
		t.Errorf("%+v, %v", left, err)
	}
}

func TestJoiningKeepsWhatWasPending(t *testing.T) {
	m := newRig(t).alone()
	worker, parent := m.session("worker"), m.session("parent")
	release := m.occupy(worker)
	worker.Script(claudesim.Turn{claudesim.Reply("12 pass")})
	message := bus.Message{To: "worker", Body: "tests", ID: "key", Notify: true}
	before, err := m.Send(m.as(parent), message)
	m.must(err)

	m.join("laptop")
	if after := m.send(bus.Message{To: "worker@laptop", Body: "tests", ID: "key"}); after.MessageID != before.MessageID || after.Machine != "laptop" {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
	release()
	m.must(parent.WaitPrompts(m.ctx, 1))
	m.daemon.Restart()
	if view := m.wait("worker", bus.UntilIdle); view.Machine != "laptop" || m.daemon.Env.Machine != "laptop" {
		t.Errorf("%+v", view)
	}
}
