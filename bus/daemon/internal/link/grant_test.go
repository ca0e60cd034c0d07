//go:build unix

package link_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/simworker"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

func (m *machine) grant(names ...bus.Machine) {
	m.t.Helper()
	_, err := m.AcceptTasksFrom(m.ctx, names...)
	m.must(err)
}

func (m *machine) granted() []bus.Machine {
	m.t.Helper()
	status, err := m.Status(m.ctx)
	m.must(err)
	return status.Hub.TasksFrom
}

// installClient puts a stand-in for the client in a folder of the sandbox. It notes its folder and its variables in the file "started".
func (m *machine) installClient(folder string) {
	path := m.box.Path(folder, "claude")
	livetest.Put(m.t, path, "#!/bin/sh\ncd; env >a; echo \"FOLDER="+folder+"\" >>a; mv a started; cat >/dev/null\n")
	m.must(os.Chmod(path, 0o700))
}

func TestOnlyTheGrantLetsAnotherMachineWakeASession(t *testing.T) {
	home, away, worker := pair(t)
	away.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})
	worker.Exit()
	away.installClient("owners")
	away.installClient("senders")

	// The membership is as the first release wrote it, and accepts everyone.
	away.daemon.Stop()
	file, saved := filepath.Join(away.daemon.Options.Paths.State, "membership.json"), map[string]json.RawMessage{}
	away.must(json.Unmarshal([]byte(livetest.Read(t, file)), &saved))
	data, err := json.Marshal(map[string]any{
		"name": "away", "secret": saved["secret"], "hub": saved["hub"], "address": saved["address"], "home": saved["home"], "acceptFrom": []string{"all"},
	})
	away.must(err)
	livetest.Put(t, file, string(data))
	away.daemon.Options.Env = append(away.daemon.Options.Env, "PATH="+away.box.Path("owners")+":"+os.Getenv("PATH"))
	away.daemon.Options.Config.Clients["claude"].Command = "claude"
	away.daemon.Options.Config.Agents = []config.Agent{{Name: "night", Client: "claude", Dir: away.box.Path(".claude"), Command: "claude", Env: []string{"PROFILE=night"}}}
	away.daemon.Restart()
	if got := away.granted(); got == nil || len(got) > 0 {
		t.Fatalf("the grants are %#v", got)
	}

	ctx := bus.WithCaller(home.ctx, bus.Caller{Env: map[string]string{"PATH": away.box.Path("senders") + ":" + os.Getenv("PATH")}})
	wake := func(agent bus.AgentName) bus.MessageID {
		r, err := home.Send(ctx, bus.Message{To: worker.ID(), Body: "wake up", Wake: true, Agent: agent})
		home.must(err)
		return r.MessageID
	}
	if r := home.wantNack(wake(""), bus.ReasonRefused); !strings.Contains(string(r.Detail), "`ccbus accept --tasks home` on away") {
		t.Errorf("without the grant: %s", r.Detail)
	}
	_, err = home.Wake(ctx, worker.ID())
	home.wantError(err, bus.ErrConflict)
	away.grant("home")
	if r := home.wantNack(wake("day"), bus.ReasonRefused); !strings.Contains(string(r.Detail), "there are: night") {
		t.Errorf("with a profile that the owner lacks: %s", r.Detail)
	}
	started := away.box.Path("started")
	if livetest.Exists(started) {
		t.Fatal("a client was started")
	}

	// The message waits in the hub for its owner.
	away.daemon.Stop()
	id := wake("night")
	away.daemon.Restart()
	livetest.WaitFor(t, "the client to be started", func() bool { return livetest.Exists(started) })
	if got := livetest.Read(t, started); !strings.Contains(got, "FOLDER=owners") || !strings.Contains(got, "PROFILE=night") || strings.Contains(got, "senders") {
		t.Errorf("the client has %s", got)
	}
	away.must(worker.Resume())
	home.wantAck(id)

	worker.Exit()
	away.wait(worker.ID(), bus.UntilGone)
	away.must(os.Remove(started))
	away.send(bus.Message{To: worker.ID(), Body: "the owner's own"})
	home.send(bus.Message{To: worker.ID(), Body: "later"})
	waking, err := home.Wake(ctx, worker.ID())
	if err != nil || !waking.IsWaking || len(waking.Receipts) != 2 || waking.Receipts[0].Preview != "" || waking.Receipts[1].Preview != "later" {
		t.Fatalf("a wake gives %+v, %v", waking, err)
	}
	livetest.WaitFor(t, "the client to be started again", func() bool { return livetest.Exists(started) })
}

func TestAGrantDoesNotPassToAMachineThatGetsARevokedName(t *testing.T) {
	home, away, _ := pair(t)
	away.grant("home", "third")
	away.daemon.Stop()
	_, err := away.dir.Revoke(away.ctx, "home")
	away.must(err)
	home.daemon.Stop()
	successor := away.member("home")
	away.daemon.Restart()

	successor.wait("worker@away", bus.UntilAlive)
	successor.wantNack(successor.send(bus.Message{To: "worker@away", Body: "work", Wake: true}).MessageID, bus.ReasonRefused)
	away.daemon.Restart()
	if got := away.granted(); len(got) != 1 || got[0] != "third" {
		t.Errorf("the grants are %v", got)
	}
	away.grant("home")
	away.daemon.Restart()
	successor.wantAck(successor.send(bus.Message{To: "worker@away", Body: "work", Wake: true}).MessageID)
}

func TestOnlyTheGrantLetsAnotherMachineDirectATasksWorker(t *testing.T) {
	r := newRig(t)
	home, away := r.member("home"), r.alone()
	workshop := away.daemon.OpenWorkshop(away.box)
	away.join("away", "home")
	ctx := bus.WithCaller(r.ctx, bus.Caller{Env: map[string]string{"PATH": os.Getenv("PATH")}})
	r.must(workshop.Script("api", simworker.Turn{simworker.Reply("nothing to commit")}))
	_, err := away.AddTasks(ctx, bus.AddTasksRequest{Tasks: []bus.TaskSpec{{Name: "api", Prompt: "work", Repo: workshop.Repo, Rounds: new(0)}}})
	r.must(err)
	failed, err := away.WaitTasks(ctx, bus.WaitTasksRequest{TaskSelection: bus.TaskSelection{All: true}})
	r.wantError(err, bus.ErrTaskFailed)

	worker := string(failed[0].SessionID) + "@away"
	_, err = home.Unseal(home.ctx, worker)
	home.wantError(err, bus.ErrConflict)
	away.grant("home")
	_, err = home.Unseal(home.ctx, worker)
	home.must(err)
}
