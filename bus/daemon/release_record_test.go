package daemon_test

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config/paths"
)

var releaseBinary = flag.String("binary", "", "the released `program` that writes the folders for -record")

// process is a released binary that serves in a sandbox of its own.
type process struct {
	*rig
	cmd *exec.Cmd
}

// serve starts the released binary, and returns once it has printed that it is ready.
func serve(t *testing.T, ready any, args ...string) process {
	p := process{rig: &rig{t: t, ctx: bus.WithCaller(t.Context(), bus.Caller{Name: "test"}), box: livetest.Sandbox(t)}}
	p.cmd = released(t, p.box, args...)
	out, err := p.cmd.StdoutPipe()
	livetest.Must(t, errors.Join(err, p.cmd.Start()))
	livetest.Must(t, json.NewDecoder(out).Decode(ready))
	return p
}

func released(t *testing.T, box *sandbox.Sandbox, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), *releaseBinary, append(args, "--json")...)
	cmd.Env = box.Env()
	return cmd
}

// member starts a released daemon that has joined the hub.
func member(hub process, name string) process {
	var invitation struct{ Token string }
	out, err := released(hub.t, hub.box, "hub", "invite", name).Output()
	livetest.Must(hub.t, errors.Join(err, json.Unmarshal(out, &invitation)))
	d := &daemontest.Daemon{}
	p := serve(hub.t, &d.Env, "serve")
	p.Daemon = d
	d.Client, err = bus.Connect(p.ctx, bus.Options{Home: p.box.BusHome, NoStart: true})
	livetest.Must(p.t, err)
	p.t.Cleanup(d.Client.Close)
	_, err = d.Client.Join(p.ctx, bus.JoinRequest{Token: invitation.Token, AcceptFrom: []bus.Machine{bus.Everyone}})
	livetest.Must(p.t, err)
	return p
}

// save ends the process with a signal, and copies what it has stored and its sessions' transcripts to dir.
func (p process) save(signal os.Signal, dir string) {
	livetest.Must(p.t, p.cmd.Process.Signal(signal))
	_ = p.cmd.Wait() // A kill counts as an error.
	livetest.Must(p.t, os.CopyFS(filepath.Join(dir, "state"), os.DirFS(p.box.BusHome)))
	if p.Daemon != nil {
		// The endpoint's port may be another program's by the time that a test runs.
		livetest.Must(p.t, os.RemoveAll(paths.Under(filepath.Join(dir, "state")).Endpoint()))
		livetest.Must(p.t, os.CopyFS(filepath.Join(dir, "projects"), os.DirFS(p.box.Path(".claude", "projects"))))
	}
}

// sendUntil sends a message that outlives any test, and waits for its receipt to reach a state.
func (p process) sendUntil(state bus.ReceiptState, m bus.Message) bus.MessageID {
	m.TTL = bus.Duration(forever)
	id := p.send(m).MessageID
	livetest.WaitFor(p.t, m.Body, func() bool { return p.receipt(id).State == state })
	return id
}

// recordRelease has the released binary write the folders of a hub and two members, in the middle of their work.
func recordRelease(t *testing.T, dir string, signal os.Signal) {
	hub := serve(t, new(any), "hub", "serve", "--listen", "127.0.0.1:0")
	home, away := member(hub, "home"), member(hub, "away")
	until := func(session string, condition bus.Condition) {
		_, err := home.Client.Wait(home.ctx, bus.WaitRequest{Session: session, Until: condition})
		livetest.Must(t, err)
	}
	var want releaseState

	far, merged := away.session("far"), home.session("merged")
	until("far", bus.UntilAlive)
	answered := home.sendUntil(bus.Acked, bus.Message{To: "far", Body: "remote and done"})
	livetest.WaitFor(t, "the view of merged", func() bool { _, err := away.Client.Get(away.ctx, "merged"); return err == nil })
	away.sendUntil(bus.Acked, bus.Message{To: "merged", Body: "from away"})
	far.Exit()
	until("far", bus.UntilGone)
	away.save(signal, filepath.Join(dir, "away"))
	want.Remote = []bus.Receipt{home.receipt(answered), home.receipt(home.sendUntil(bus.Stored, bus.Message{To: "far", Body: "remote and waiting"}))}

	home.history()
	if result := home.barrierVerb("barrier", bus.BarrierRequest{Session: "merged", ID: heldBarrier, Hold: true}); !result.OK {
		t.Fatalf("the barrier gave %+v", result)
	}
	merged.Exit()
	limited := home.session("limited", claudesim.Turn{claudesim.UsageLimit(time.Now().Add(2 * time.Hour))})
	home.sendUntil(bus.Retrying, bus.Message{To: "limited", Body: "retrying"})
	limited.Exit()
	home.session("busy", claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	home.sendUntil(bus.Processing, bus.Message{To: "busy", Body: "in a turn"})
	home.sendUntil(bus.Queued, bus.Message{To: "busy", Body: "in the client's queue", Steer: true})
	home.sendUntil(bus.Stored, bus.Message{To: "busy", Body: "behind the turn"})
	until("merged", bus.UntilGone)
	until("limited", bus.UntilGone)

	want.Local = home.picture()
	home.save(signal, filepath.Join(dir, "home"))
	hub.save(signal, filepath.Join(dir, "hub"))
	data, err := json.MarshalIndent(want, "", " ")
	livetest.Must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "home.json"), append(data, '\n'), 0o644)))
}

var endings = map[string]os.Signal{"closed": syscall.SIGTERM, "killed": os.Kill}
