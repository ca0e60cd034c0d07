package daemon_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/config"
	"github.com/ccbus/ccbus/events"
)

// forever is a time to live or a retention that the stores in testdata never outlast.
const forever = 200 * 365 * 24 * time.Hour

// picture is all that the daemon says about its own machine's sessions.
type picture struct {
	Sessions []bus.Session
	Receipts []bus.Receipt
	Claims   []bus.Claim
}

func (r *rig) picture() (p picture) {
	r.t.Helper()
	var err error
	p.Sessions, err = r.Client.List(r.ctx, bus.Filter{All: true})
	livetest.Must(r.t, err)
	p.Sessions = slices.DeleteFunc(p.Sessions, func(s bus.Session) bool { return s.IsRemote })
	for _, s := range p.Sessions {
		receipts, err := r.Client.Receipts(r.ctx, string(s.SessionID))
		livetest.Must(r.t, err)
		p.Receipts = append(p.Receipts, receipts...)
	}
	p.Claims, err = r.Client.Claims(r.ctx)
	livetest.Must(r.t, err)
	return p
}

func (p picture) String() string {
	data, _ := json.MarshalIndent(p, "", " ")
	return string(data) + "\n"
}

// withoutRevisions leaves out the revisions, which a rescan may raise.
func (p picture) withoutRevisions() string {
	for i := range p.Sessions {
		p.Sessions[i].Revision = 0
	}
	for i := range p.Receipts {
		p.Receipts[i].Revision = 0
	}
	return p.String()
}

// history gives a worker one receipt of each kind, a claim, a seal and a waiting message. The worker has exited.
func (r *rig) history() *claudesim.Session {
	r.t.Helper()
	worker := r.session("worker", nil, claudesim.Turn{claudesim.ServerError()}, claudesim.Turn{claudesim.Reply("done")})
	worker.Type("typed")
	r.send(bus.Message{To: "worker", Body: "lost", NoRetry: true, AwaitAck: true})
	r.send(bus.Message{To: "worker", Body: "done", AwaitAck: true})
	_, err := r.Client.Claim(r.ctx, bus.ClaimRequest{Name: "main", Session: "worker"})
	livetest.Must(r.t, err)
	worker.Exit()
	r.send(bus.Message{To: "worker", Body: "waiting", ID: "waiting", TTL: bus.Duration(forever)})
	_, err = r.Client.Seal(r.ctx, "worker")
	livetest.Must(r.t, err)
	return worker
}

func (r *rig) storePath(name ...string) string {
	return filepath.Join(append([]string{r.Options.Paths.Store()}, name...)...)
}

func (r *rig) status() bus.Status {
	r.t.Helper()
	status, err := r.Client.Status(r.ctx)
	livetest.Must(r.t, err)
	return status
}

func TestARestartAndARebuildChangeNothing(t *testing.T) {
	r := newRig(t)
	worker := r.history()
	want, frames := r.picture(), r.status().Store.Frames
	for name, change := range map[string]func() error{
		"a restart":            func() error { return nil },
		"a damaged checkpoint": func() error { return os.WriteFile(r.storePath("latest.snapshot"), []byte("noise"), 0o600) },
		"lost views":           func() error { return os.RemoveAll(r.storePath("jetstream", "$G", "streams", "CCBUS_VIEWS")) },
	} {
		r.Stop()
		livetest.Must(t, change())
		r.Restart()
		if got := r.picture(); got.String() != want.String() || r.status().Store.Frames != frames {
			t.Errorf("after %s:\n%s\nwant\n%s", name, got, want)
		}
	}
	for _, rescan := range []bool{false, true} {
		_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{Rescan: rescan})
		livetest.Must(t, err)
		if got := r.picture(); got.withoutRevisions() != want.withoutRevisions() {
			t.Errorf("after a rebuild (rescan: %t):\n%s\nwant\n%s", rescan, got, want)
		}
	}
	livetest.Must(t, worker.Resume())
	r.heard(worker, 4, "waiting")
	if r.drained("worker"); len(worker.Prompts()) != 4 {
		t.Errorf("the worker got %+v", worker.Prompts())
	}
}

func TestPurgedHistoryIsNotScannedInAgain(t *testing.T) {
	r := newRig(t)
	r.history()
	r.Options.Config.Retention = 50 * time.Millisecond
	r.Restart()
	livetest.WaitFor(t, "the purge", func() bool { return len(r.picture().Receipts) == 1 && r.status().Store.Frames < 3 })
	r.Restart()
	_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{})
	livetest.Must(t, err)
	p := r.picture()
	if s := p.Sessions[0]; len(p.Receipts) != 1 || p.Receipts[0].Preview != "waiting" || len(p.Claims) != 1 || !s.IsSealed || s.QueueGeneration != 4 || s.LastTurnOutcome != bus.Completed {
		t.Errorf("after the purge: %s", p)
	}
}

func TestADamagedLogIsReportedAndWhatTranscriptsShowComesBack(t *testing.T) {
	for name, spoil := range map[string]func(block []byte) []byte{
		"a flipped bit": func(block []byte) []byte {
			block[bytes.Index(block, []byte("typed"))] ^= 1
			return block
		},
		"a lost end": func(block []byte) []byte { return block[:len(block)/3] },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.history()
			tokens := *r.picture().Sessions[0].Tokens
			r.Stop()
			path := r.storePath("jetstream", "$G", "streams", "CCBUS_LOG", "msgs", "1.blk")
			block, err := os.ReadFile(path)
			livetest.Must(t, errors.Join(err, os.WriteFile(path, spoil(block), 0o600), os.Remove(r.storePath("latest.snapshot"))))
			// Only the first start sees the damage itself.
			for range 2 {
				r.Restart()
				livetest.WaitFor(t, "the receipts", func() bool {
					receipts := r.picture().Receipts
					return len(receipts) >= 3 && receipts[0].State == bus.Acked && receipts[2].State == bus.Acked
				})
				if len(r.status().Store.Problems) == 0 {
					t.Error("the store passes for complete")
				}
				if got := *r.picture().Sessions[0].Tokens; got != tokens {
					t.Errorf("the session has the tokens %+v, want %+v", got, tokens)
				}
			}
		})
	}
}

func TestAnEventOfAnUnknownKindLeavesItsFrameInForce(t *testing.T) {
	r := newRig(t)
	worker := r.session("worker")
	worker.Type("typed")
	id := r.drained("worker").SessionID
	r.Stop()
	s, err := store.Open(r.ctx, store.Options{Paths: r.Options.Paths, Machine: "here", Logger: r.Options.Logger})
	livetest.Must(t, err)
	next := events.Frame{Session: id, At: events.At(time.Now()), Events: []events.Event{events.Unknown{Kind: "later", Fields: []byte{7}}, events.Sealed{}}}
	livetest.Must(t, s.Log.Read(r.ctx, id, 0, func(_ store.Position, frame events.Frame) bool {
		next.Seq = frame.Seq + 1
		return true
	}))
	_, err = s.Log.Append([]events.Frame{next})
	s.Close()
	livetest.Must(t, err)

	r.Restart()
	entries, err := r.Client.Log(r.ctx, "worker")
	livetest.Must(t, err)
	shown := slices.ContainsFunc(entries, func(e bus.LogEntry) bool {
		return e.Kind == "unknown" && string(e.Event) == `{"fields":7,"kind":"later"}`
	})
	if !shown || !r.drained("worker").IsSealed {
		t.Errorf("the seal beside the event is lost, or the log does not show the event: %+v", entries)
	}
}

func files(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	livetest.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(path)
			found[path] = string(data)
		}
		return err
	}))
	return found
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	r := newRig(t)
	r.history()
	r.Stop()
	livetest.Must(t, os.WriteFile(r.storePath("format"), []byte("99\r\n"), 0o600))
	before := files(t, r.storePath())
	err := daemon.Run(r.ctx, r.Options)
	if !errors.Is(err, events.ErrNewerFormat) || !strings.Contains(err.Error(), r.storePath()) || !maps.Equal(before, files(t, r.storePath())) {
		t.Errorf("got %v, or the store has changed", err)
	}
}

var record = flag.String("record", "", "write a store of this version to testdata, under this name")

// Each folder in testdata with a held.json is a store that some version wrote, and that file says what
// the store held. No such folder is ever changed or removed.
func TestEveryEarlierStoreOpensWhole(t *testing.T) {
	if *record != "" {
		t.Run("record", func(t *testing.T) { recordStore(t, filepath.Join("testdata", *record)) })
		return
	}
	fixtures, _ := filepath.Glob(filepath.Join("testdata", "*", "held.json"))
	if len(fixtures) == 0 {
		t.Fatal("no stores")
	}
	for _, held := range fixtures {
		t.Run(filepath.Dir(held), func(t *testing.T) {
			r := newRig(t, func(c *config.Config) { c.Retention = forever })
			r.Stop()
			var want picture
			data, err := os.ReadFile(held)
			livetest.Must(t, errors.Join(err, json.Unmarshal(data, &want), os.RemoveAll(r.Options.Paths.State), os.CopyFS(r.storePath(), os.DirFS(filepath.Join(filepath.Dir(held), "store")))))
			r.Restart()
			for i := range want.Claims {
				want.Claims[i].Home, want.Claims[i].Machine = r.Env.Machine, r.Env.Machine // The fields are younger than these stores.
			}
			for _, from := range []string{"its checkpoint", "its log"} {
				got := r.picture()
				for i := range got.Sessions {
					got.Sessions[i].HasPrivateName = false // The field is younger than these stores.
				}
				for i, receipt := range got.Receipts[:min(len(got.Receipts), len(want.Receipts))] {
					if was := want.Receipts[i].Detail; !receipt.State.Final() && strings.HasPrefix(string(receipt.Detail), string(was)) {
						got.Receipts[i].Detail = was // A later version may add advice to what a message waits for.
					}
				}
				if got.withoutRevisions() != want.withoutRevisions() || len(r.status().Store.Problems) > 0 {
					t.Errorf("from %s:\n%s\nwant\n%s", from, got, want)
				}
				_, err = r.Client.Rebuild(r.ctx, bus.RebuildRequest{})
				livetest.Must(t, err)
			}
		})
	}
}

// recordStore writes a store that has a base, a checkpoint and a log.
func recordStore(t *testing.T, dir string) {
	r := newRig(t, func(c *config.Config) { c.Retention = 50 * time.Millisecond })
	r.session("early").Type("purged")
	r.drained("early")
	livetest.WaitFor(t, "the purge", func() bool { return len(r.picture().Receipts) == 0 })
	r.Options.Config.Retention = time.Hour
	r.Restart()
	r.history()
	early, err := r.Client.Get(r.ctx, "early")
	livetest.Must(t, err)
	process, err := os.FindProcess(*early.PID)
	livetest.Must(t, errors.Join(err, process.Kill()))
	_, err = r.Client.Wait(r.ctx, bus.WaitRequest{Session: "early", Until: bus.UntilGone})
	livetest.Must(t, err)
	held := r.picture()
	r.Stop()
	livetest.Must(t, errors.Join(os.CopyFS(filepath.Join(dir, "store"), os.DirFS(r.storePath())), os.WriteFile(filepath.Join(dir, "held.json"), []byte(held.String()), 0o644)))
}
