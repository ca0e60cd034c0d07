package daemon_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/bus/hub"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/config/paths"
)

const heldBarrier = "held"

// releaseState is what the machine "home" said just before it ended.
type releaseState struct {
	Local picture
	// Remote has two messages for the machine "away": one acked, and one that was sent after away had ended.
	Remote []bus.Receipt
}

// Each folder in testdata/releases has the state folders of a hub and its members "home" and "away", as
// a released binary left them when it was stopped or killed. Their keys were made for this test alone.
// No folder is ever changed or removed.
func TestWhatAReleaseLeftBehindOpensWhole(t *testing.T) {
	if *releaseBinary != "" {
		for ending, signal := range endings {
			recordRelease(t, filepath.Join("testdata", "releases", *record+"-"+ending), signal)
		}
		return
	}
	dirs, _ := filepath.Glob(filepath.Join("testdata", "releases", "*"))
	if len(dirs) == 0 {
		t.Fatal("no releases")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			var want releaseState
			livetest.Must(t, json.Unmarshal([]byte(livetest.Read(t, filepath.Join(dir, "home.json"))), &want))
			url := reopenHub(t, filepath.Join(dir, "hub"))
			home := reopen(t, filepath.Join(dir, "home"), url)
			for range 2 {
				home.stillHas(want)
				_, err := home.Client.Rebuild(home.ctx, bus.RebuildRequest{})
				livetest.Must(t, err)
			}

			if _, err := home.Client.Barrier(home.ctx, bus.BarrierRequest{Session: "merged"}, nil); !errors.Is(err, bus.ErrSealed) {
				t.Errorf("a second barrier beside the held one gave %v", err)
			}
			if result := home.barrierVerb("conclude", bus.ConcludeRequest{Session: "merged", ID: heldBarrier}); !result.OK {
				t.Errorf("the held barrier ended with %+v", result)
			}

			// The waiting remote message reaches its owner, who can then cancel it for its sender.
			away, waiting := reopen(t, filepath.Join(dir, "away"), url), want.Remote[1]
			livetest.WaitFor(t, "the remote message", func() bool {
				return slices.ContainsFunc(away.picture().Receipts, func(r bus.Receipt) bool { return r.MessageID == waiting.MessageID && r.Preview == waiting.Preview })
			})
			livetest.WaitFor(t, "the cancel", func() bool {
				_, _ = home.Client.Cancel(home.ctx, waiting.MessageID) // It fails until home has heard from away.
				return home.receipt(waiting.MessageID).Reason == bus.ReasonCancelled
			})
			if list, err := home.Client.TaskList(home.ctx, bus.TasksRequest{}); err != nil || len(list.Warnings) > 0 {
				t.Errorf("the hub does not serve tasks: %q, %v", list.Warnings, err)
			}
			if got := away.picture().Receipts; len(got) != 2 || len(away.status().Store.Problems) > 0 {
				t.Errorf("away has %+v, and the problems %q", got, away.status().Store.Problems)
			}
		})
	}
}

// stillHas allows a pending message to have gone on, because its session's process has ended since.
func (r *rig) stillHas(want releaseState) {
	r.t.Helper()
	got := r.picture()
	if len(got.Receipts) != len(want.Local.Receipts) || len(r.status().Store.Problems) > 0 {
		r.t.Errorf("the problems are %q, and the daemon has\n%s\nwant\n%s", r.status().Store.Problems, got, want.Local)
	}
	// The transcripts have four responses of the model, whose tokens the first release did not count.
	var input int64
	for _, s := range got.Sessions {
		input += cmp.Or(s.Tokens, new(bus.Tokens)).Input
	}
	if input != 400 {
		r.t.Errorf("the sessions have %d tokens of input", input)
	}
	for _, was := range slices.Concat(want.Local.Receipts, want.Remote) {
		is := r.receipt(was.MessageID)
		if body, err := r.Client.Body(r.ctx, is.MessageID); is.Source == bus.FromBus && (err != nil || !strings.HasPrefix(body.Text, string(was.Preview))) {
			r.t.Errorf("the text of %+v is %q, %v", was, body.Text, err)
		}
		is.Revision, is.Tokens = was.Revision, nil
		if !was.State.Final() && !is.State.Final() && len(is.History) >= len(was.History) {
			is.State, is.Reason, is.Detail, is.Location, is.RetryAt, is.History = was.State, was.Reason, was.Detail, was.Location, was.RetryAt, is.History[:len(was.History)]
		}
		if !reflect.DeepEqual(is, was) {
			r.t.Errorf("a receipt was\n%+v\nand is\n%+v", was, r.receipt(was.MessageID))
		}
	}
	lasting := func(s bus.Session) []any {
		return []any{s.SessionID, s.Name, s.IsSealed, s.QueueGeneration, s.LastProcessedMessageID, s.LastCompletedAt, s.UnansweredCount}
	}
	for _, was := range want.Local.Sessions {
		if !slices.ContainsFunc(got.Sessions, func(is bus.Session) bool { return reflect.DeepEqual(lasting(is), lasting(was)) }) {
			r.t.Errorf("no session is %v in\n%s", lasting(was), got)
		}
	}
	if !slices.EqualFunc(got.Claims, want.Local.Claims, func(is, was bus.Claim) bool {
		is.StateReason = was.StateReason
		was.Home, was.Machine = r.Env.Machine, r.Env.Machine // The first release kept a claim within its machine.
		return is == was
	}) {
		r.t.Errorf("the claims were %+v, and are %+v", want.Local.Claims, got.Claims)
	}
}

// reopenHub serves a copy of a recorded hub on a free port, and returns its URL.
func reopenHub(t *testing.T, dir string) string {
	state := t.TempDir()
	livetest.Must(t, os.CopyFS(state, os.DirFS(filepath.Join(dir, "state"))))
	ready, ended := make(chan hub.Serving, 1), make(chan error, 1)
	go func() {
		ended <- hub.Serve(t.Context(), hub.Options{Dir: hub.DirIn(paths.Under(state)), Listen: "127.0.0.1:0", Ready: func(s hub.Serving) { ready <- s }})
	}()
	select {
	case err := <-ended:
		t.Fatalf("serve the hub: %v", err)
		return ""
	case serving := <-ready:
		t.Cleanup(func() { livetest.Must(t, <-ended) })
		return serving.URLs[0]
	}
}

// reopen runs a daemon on a copy of a recorded member, whose hub is now at url.
func reopen(t *testing.T, dir, url string) *rig {
	ctx, cancel := context.WithTimeout(bus.WithCaller(t.Context(), bus.Caller{Name: "test"}), livetest.Timeout)
	t.Cleanup(cancel)
	box := livetest.Sandbox(t)
	r := &rig{daemontest.Start(t, box, func(c *config.Config) { c.Retention = forever }), t, ctx, box}
	r.Stop()
	livetest.Must(t, errors.Join(
		os.RemoveAll(box.BusHome), os.CopyFS(box.BusHome, os.DirFS(filepath.Join(dir, "state"))),
		os.CopyFS(box.Path(".claude", "projects"), os.DirFS(filepath.Join(dir, "projects"))),
	))
	membership := filepath.Join(box.BusHome, "membership.json")
	livetest.Put(t, membership, regexp.MustCompile(`tls://[\d.:]+`).ReplaceAllString(livetest.Read(t, membership), url))
	r.Restart()
	return r
}

func (r *rig) receipt(id bus.MessageID) bus.Receipt {
	r.t.Helper()
	receipt, err := r.Client.Receipt(r.ctx, id)
	livetest.Must(r.t, err)
	return receipt
}

// barrierVerb calls the API directly, because Client.Barrier concludes its barrier before it returns.
func (r *rig) barrierVerb(verb string, request any) (result bus.BarrierResult) {
	r.t.Helper()
	key, err := nats.NkeyOptionFromSeed(r.Env.NkeyFile)
	livetest.Must(r.t, err)
	conn, err := nats.Connect(r.Env.NatsURL, key)
	livetest.Must(r.t, err)
	defer conn.Close()
	data, err := json.Marshal(request)
	livetest.Must(r.t, err)
	answer, err := conn.Request("ccbus.api.v1."+verb, data, time.Minute)
	livetest.Must(r.t, err)
	livetest.Must(r.t, json.Unmarshal(answer.Data, &result))
	return result
}

// The hub has the heartbeat of a member that still runs the first release, and in that member's stream a message from the same release.
func TestMailWaitsForAMemberOfAnEarlierProtocol(t *testing.T) {
	t.Parallel()
	dir := filepath.Join("testdata", "releases", "first-killed")
	url := reopenHub(t, filepath.Join(dir, "hub"))
	home := reopen(t, filepath.Join(dir, "home"), url)
	livetest.WaitFor(t, "away to be found too old", func() bool {
		members, err := home.Client.Machines(home.ctx)
		return err == nil && members[0].State == bus.MachineIncompatible && strings.HasSuffix(string(members[0].Detail), "upgrade away")
	})
	sent, err := home.Client.Send(home.ctx, bus.Message{To: "far@away", Body: "after the upgrade"})
	if err != nil || sent.State != bus.Stored {
		t.Fatalf("%+v, %v", sent, err)
	}

	// Without its hub, the member knows the sessions that the release had saved.
	alone := reopen(t, filepath.Join(dir, "home"), "tls://"+livetest.FreeAddress())
	if view, err := alone.Client.Get(alone.ctx, "far@away"); err != nil || view.ExecutionState != bus.Unknown {
		t.Errorf("%+v, %v", view, err)
	}

	away := reopen(t, filepath.Join(dir, "away"), url)
	livetest.WaitFor(t, "the message, after that of the release", func() bool {
		got := away.picture().Receipts
		return len(got) == 3 && got[2].MessageID == sent.MessageID
	})
}
