package link_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// claimants returns the home "desk", which accepts all, and the member "laptop", which accepts nobody.
func claimants(t *testing.T) (desk, laptop *machine) {
	t.Helper()
	r := newRig(t)
	desk, laptop = r.member("desk", "all"), r.member("laptop")
	desk.sees("laptop", bus.MachineOnline)
	return desk, laptop
}

func onDesk(name bus.ClaimName, s *claudesim.Session) bus.ClaimRequest {
	return bus.ClaimRequest{Name: name, On: "desk", Session: s.ID()}
}

func (m *machine) claim(request bus.ClaimRequest) bus.Claim {
	m.t.Helper()
	claim, err := m.Claim(m.ctx, request)
	m.must(err)
	return claim
}

// wantHeld requires that a claim is refused, with some words.
func (m *machine) wantHeld(request bus.ClaimRequest, words ...string) {
	m.t.Helper()
	_, err := m.Claim(m.ctx, request)
	m.wantError(err, bus.ErrClaimed)
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			m.t.Errorf("the refusal lacks %q: %v", word, err)
		}
	}
}

func (m *machine) claims(home bus.Machine) []bus.Claim {
	m.t.Helper()
	claims, err := m.ClaimsOn(m.ctx, home)
	m.must(err)
	return claims
}

// awaitClaim returns once a request has begun to wait for a claim. The channel gets its result.
func (m *machine) awaitClaim(ctx context.Context, request bus.ClaimRequest) <-chan error {
	m.t.Helper()
	waits, ended := make(chan struct{}, 100), make(chan error, 1)
	request.Wait = true
	go func() {
		_, err := m.Claim(bus.WithProgress(ctx, func(p bus.Progress) {
			if strings.HasPrefix(p.Step, "waiting") {
				waits <- struct{}{}
			}
		}), request)
		ended <- err
	}()
	select {
	case <-waits:
	case err := <-ended:
		m.t.Fatalf("the request did not wait: %v", err)
	}
	return ended
}

func TestAClaimWithAHomeHasOneHolderAmongAllMachines(t *testing.T) {
	desk, laptop := claimants(t)
	third := desk.member("third")
	local, first, second := desk.session("local"), laptop.session("first", third), third.session("second")

	held := laptop.claim(onDesk("db", first))
	if held.Home != "desk" || held.Machine != "laptop" || held.Holder != "first" || laptop.claim(onDesk("db", first)).Token != held.Token {
		t.Errorf("the claim is %+v", held)
	}
	desk.wantHeld(bus.ClaimRequest{Name: "db", Session: "local"}, "first", "on laptop", "idle")
	third.wantHeld(onDesk("db", second), "first", "on laptop", "idle")
	for _, list := range [][]bus.Claim{desk.claims(""), laptop.claims(""), third.claims("desk")} {
		if len(list) != 1 || list[0].Token != held.Token || list[0].Machine != "laptop" || list[0].Home != "desk" || list[0].ExecutionState != bus.Idle {
			t.Errorf("the claims are %+v", list)
		}
	}
	if others := append(laptop.claims("laptop"), third.claims("")...); len(others) != 0 {
		t.Errorf("these are listed too: %+v", others)
	}

	// Nobody else releases or takes in the holder's name.
	_, err := third.Release(third.ctx, bus.ReleaseRequest{Name: "db", On: "desk", Session: "second"})
	third.wantError(err, bus.ErrClaimed)
	_, err = third.Release(third.ctx, bus.ReleaseRequest{Name: "db", On: "desk", Session: first.ID()})
	third.wantError(err, bus.ErrBadRequest)
	_, err = third.Claim(third.ctx, onDesk("other", first))
	third.wantError(err, bus.ErrBadRequest)

	// It follows /clear, and a release passes it to a waiter.
	first.Clear()
	waiter := third.awaitClaim(third.ctx, onDesk("db", second))
	livetest.WaitFor(t, "the holder to be the new session", func() bool {
		now := desk.claims("")[0].SessionID
		return now != held.SessionID && string(now) == first.ID()
	})
	for _, want := range []bool{true, false} {
		released, err := laptop.Release(laptop.ctx, bus.ReleaseRequest{Name: "db", On: "desk", Session: first.ID()})
		if released.Released != want || want && err != nil {
			t.Fatalf("the release gave %+v, %v", released, err)
		}
	}
	third.must(<-waiter)

	// A holder that is resumed before another asks keeps it, and one that is gone loses it.
	second.Exit()
	if state := desk.claims("")[0].ExecutionState; state != bus.Gone {
		t.Errorf("the holder is %s", state)
	}
	third.must(second.Resume())
	laptop.wantHeld(onDesk("db", first), "on third")
	waiter = desk.awaitClaim(desk.ctx, onDesk("db", local))
	second.Kill()
	desk.must(<-waiter)

	// Any accepted member can force it, and the holder's machine then lists it no more.
	laptop.wantHeld(onDesk("db", first), "local", "on desk")
	cache := laptop.claim(onDesk("cache", first))
	released, err := third.Release(third.ctx, bus.ReleaseRequest{Name: "cache", On: "desk", Force: true})
	if err != nil || !released.Released || len(laptop.claims("")) != 0 || laptop.claim(onDesk("cache", first)).Token <= cache.Token {
		t.Errorf("the forced release gave %+v, %v", released, err)
	}
}

func TestAClaimNeedsAHomeThatIsKnownAcceptsAndIsInReach(t *testing.T) {
	desk, laptop := claimants(t)
	local, worker := desk.session("local"), laptop.session("worker")
	for home, want := range map[bus.Machine]error{"nowhere": bus.ErrUnknownSession, "laptop": bus.ErrConflict} {
		_, err := desk.Claim(desk.ctx, bus.ClaimRequest{Name: "db", On: home, Session: local.ID()})
		desk.wantError(err, want)
		_, err = desk.Release(desk.ctx, bus.ReleaseRequest{Name: "db", On: home, Force: true})
		desk.wantError(err, want)
		_, err = desk.ClaimsOn(desk.ctx, home)
		desk.wantError(err, want)
	}
	_, err := laptop.Claim(laptop.ctx, onDesk(" ", worker))
	laptop.wantError(err, bus.ErrBadRequest)

	// A release that cannot reach the home is carried out later.
	laptop.claim(onDesk("db", worker))
	desk.daemon.Stop()
	laptop.sees("desk", bus.MachineStopped)
	refused := make(chan error)
	go func() {
		_, err := laptop.Claim(laptop.ctx, onDesk("cache", worker))
		refused <- err
	}()
	_, err = laptop.Release(laptop.ctx, bus.ReleaseRequest{Name: "db", On: "desk", Session: "worker"})
	laptop.wantError(err, bus.ErrUnavailable)
	laptop.wantError(<-refused, bus.ErrUnavailable)
	desk.daemon.Restart()
	livetest.WaitFor(t, "the claim to be freed", func() bool { return len(desk.claims("")) == 0 })
}

func TestAClaimStaysWhileItsHoldersMachineCannotSayThatItIsGone(t *testing.T) {
	desk, laptop := claimants(t)
	local, worker := desk.session("local"), laptop.session("worker", desk)
	laptop.claim(onDesk("db", worker))
	worker.Exit()
	desk.wait(worker.ID(), bus.UntilGone)
	laptop.daemon.Stop()
	laptop.must(worker.Resume())
	desk.daemon.Restart()
	desk.wantHeld(onDesk("db", local), "worker", "on laptop", "unknown")
	laptop.daemon.Restart()
	desk.sees("laptop", bus.MachineOnline)
	desk.wantHeld(onDesk("db", local), "idle")

	_, err := laptop.Leave(laptop.ctx)
	laptop.must(err)
	desk.sees("laptop", bus.MachineLeft)
	desk.wantHeld(onDesk("db", local), "release --force --on desk")

	lost := desk.member("lost")
	lost.claim(onDesk("cache", lost.session("roamer")))
	_, err = desk.dir.Revoke(desk.ctx, "lost")
	desk.must(err)
	livetest.WaitFor(t, "the revocation to be the evidence", func() bool { return strings.Contains(desk.claims("")[0].StateReason, "release --force") })
	desk.wantHeld(onDesk("cache", local), "roamer", "on lost")
	_, err = desk.Release(desk.ctx, bus.ReleaseRequest{Name: "cache", Force: true})
	desk.must(err)
	desk.claim(onDesk("cache", local))
}

func TestAProcessThatEndsWhileTheHubIsDownReleasesItsClaim(t *testing.T) {
	desk, laptop := claimants(t)
	script := exec.CommandContext(laptop.ctx, "git", "hash-object", "--stdin")
	input, err := script.StdinPipe()
	laptop.must(err)
	laptop.must(script.Start())
	laptop.claim(bus.ClaimRequest{Name: "db", On: "desk", Process: &bus.Process{PID: script.Process.Pid, Program: "script"}})
	laptop.daemon.Restart()
	desk.stopHub()
	laptop.must(input.Close())
	laptop.must(script.Wait())
	laptop.daemon.Restart()
	desk.serveHub()
	// The home is told without asking, so the claim is free although the laptop has gone again.
	livetest.WaitFor(t, "the home to be told", func() bool { return len(laptop.daemon.FilesWith("bid_closed")) > 0 })
	laptop.daemon.Stop()
	if held := desk.claims(""); len(held) != 0 {
		t.Errorf("the home has %+v", held)
	}
}

func TestAWaitThatIsGivenUpLeavesNoHolder(t *testing.T) {
	desk, laptop := claimants(t)
	local, worker := desk.session("local"), laptop.session("worker")
	desk.claim(onDesk("db", local))
	request := onDesk("db", worker)
	request.Wait, request.Timeout = true, bus.Duration(300*time.Millisecond)
	_, err := laptop.Claim(laptop.ctx, request)
	laptop.wantError(err, bus.ErrTimeout)

	// The home grants the claim to a waiter whose daemon has gone, so the answer is lost.
	ctx, giveUp := context.WithCancel(laptop.ctx)
	waiter := laptop.awaitClaim(ctx, onDesk("db", worker))
	time.Sleep(300 * time.Millisecond) // For the call that waits, which follows the report.
	laptop.daemon.Stop()
	giveUp()
	<-waiter
	_, err = desk.Release(desk.ctx, bus.ReleaseRequest{Name: "db", Session: "local"})
	desk.must(err)
	laptop.daemon.Restart()
	desk.claim(bus.ClaimRequest{Name: "db", Session: "local", Wait: true})
	if held := laptop.claims(""); len(held) != 0 {
		t.Errorf("the laptop holds %+v", held)
	}

	waiter = laptop.awaitClaim(laptop.ctx, onDesk("db", worker))
	_, err = desk.AcceptFrom(desk.ctx)
	desk.must(err)
	laptop.wantError(<-waiter, bus.ErrConflict)
}

func TestSessionsOnTwoMachinesDoNotWaitForEachOthersClaims(t *testing.T) {
	desk, laptop := claimants(t)
	local, worker := desk.session("local"), laptop.session("worker")
	desk.claim(onDesk("one", local))
	laptop.claim(onDesk("two", worker))
	first, second := desk.awaitClaim(desk.as(local), onDesk("two", local)), laptop.awaitClaim(laptop.as(worker), onDesk("one", worker))
	select {
	case err := <-first:
		desk.wantError(err, bus.ErrDeadlock)
	case err := <-second:
		desk.wantError(err, bus.ErrDeadlock)
	}
}

func TestAHoldersPrivateNameStaysOnItsMachine(t *testing.T) {
	desk, laptop := claimants(t)
	local, worker := desk.session("local"), laptop.session("worker")
	laptop.nameAfterPrompt(worker)
	if held := laptop.claim(onDesk("db", worker)); held.Holder != madeName || laptop.claims("desk")[0].Holder != madeName {
		t.Errorf("its own machine shows %+v", held)
	}
	_, err := desk.Claim(desk.ctx, onDesk("db", local))
	if got := fmt.Sprint(err, desk.claims("")); strings.Contains(got, "zebra") || !strings.Contains(got, worker.ID()) {
		t.Errorf("the home shows %s", got)
	}
	desk.daemon.WantOnDisk(false, "after the grant", "zebra")
}
