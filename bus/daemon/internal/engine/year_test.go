package engine_test

import (
	"bytes"
	"crypto/rand"
	"flag"
	"fmt"
	"log/slog"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/daemon/internal/store"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

var year = flag.Bool("year", false, "simulate a whole year of 2,000 turns a day, and not a short one")

const (
	day      = 24 * time.Hour
	sessions = 12
)

// use simulates daily use of a real store, with a dozen new sessions every day.
type use struct {
	t testing.TB
	// folder gives the folder of each of a day's sessions.
	folder func(n int) string
	paths  paths.Paths
	store  *store.Store
	engine *engine.Engine
}

func (u *use) open() {
	var err error
	u.store, err = store.Open(u.t.Context(), store.Options{Paths: u.paths, Machine: "here", Logger: slog.New(slog.DiscardHandler)})
	livetest.Must(u.t, err)
	u.engine, err = engine.Open(u.t.Context(), u.store, "here")
	livetest.Must(u.t, err)
}

// live logs one day. A turn takes three frames, each with a cursor, and every fifth carries a bus message.
func (u *use) live(morning events.Time, turns int) {
	var readings projections.Observe
	for n := range turns {
		id, at := events.SessionID(events.DeriveID(fmt.Sprint(morning, n%sessions))), morning.Add(time.Duration(n)*day/time.Duration(turns))
		add := func(list ...events.Event) {
			cursor := append(bytes.Repeat([]byte(id), 14), rand.Text()...)
			readings = append(readings, projections.Reading{Frame: events.Frame{Session: id, At: at, Client: events.Claude, Cursor: cursor, Events: list}})
		}
		presence := func(activity events.Activity) events.Event {
			return events.PresenceChanged{Presence: events.Presence{Liveness: events.Alive, Evidence: "it is alive", PID: 1, Started: morning, Activity: activity}}
		}
		in := events.Message{ID: events.DeriveID(rand.Text()), Preview: strings.Repeat(rand.Text(), 5), At: at}
		end := events.TurnEnded{At: at, Outcome: events.Completed}
		if n%5 == 0 {
			in.Source, in.Attempt, end.Reply = events.FromBus, 1, strings.Repeat(rand.Text(), 20)
			add(presence(events.Idle), events.MessageStored{Message: events.BusMessage{ID: in.ID, Body: in.Preview}}, events.DeliveryStarted{ID: in.ID, Attempt: 1})
		}
		add(events.TurnStarted{At: at}, events.MessageTaken{Message: in}, presence(events.Busy))
		add(events.Active{At: at + 1}, events.TokensUsed{Uses: []events.Use{{At: at, Tokens: events.Tokens{Input: 20, Output: 900, CacheRead: 80_000}}}})
		if add(end, presence(events.Idle)); n >= turns-sessions {
			add(events.Described{Profile: events.Profile{Name: "worker", Cwd: u.folder(n % sessions)}}, events.PresenceChanged{Presence: events.Presence{Liveness: events.Ended}})
		}
	}
	_, err := u.engine.Commit(readings)
	livetest.Must(u.t, err)
}

// footprint is what a store costs after a restart.
type footprint struct {
	sessions, receipts int
	frames, disk, heap uint64
	start              time.Duration
}

func (u *use) measure() (f footprint) {
	livetest.Must(u.t, u.engine.Checkpoint(1))
	u.store.Close()
	began := time.Now()
	u.open()
	f.start, f.disk = time.Since(began), u.store.Size()
	extent, err := u.store.Log.Extent(u.t.Context())
	livetest.Must(u.t, err)
	u.engine.Read(func(st *projections.State) {
		for s := range st.Views() {
			f.sessions, f.receipts = f.sessions+1, f.receipts+len(st.Receipts(s.SessionID))
		}
	})
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&memory)
	f.frames, f.heap = extent.Frames, memory.HeapAlloc
	u.t.Logf("%d sessions, %d receipts, %d frames: %.1f MB on disk, %.1f MB of heap, a start in %s",
		f.sessions, f.receipts, f.frames, float64(f.disk)/1e6, float64(f.heap)/1e6, f.start.Round(time.Millisecond))
	return f
}

func TestALongUseEndsWithTheStoreOfItsSecondMonth(t *testing.T) {
	month, days, turns := 3, 15, 120
	if *year {
		month, days, turns = 30, 365, 2000
	}
	u := &use{t: t, paths: paths.Under(t.TempDir()), folder: func(int) string { return "/home/dev/project" }}
	u.open()
	defer func() { u.store.Close() }()
	var early footprint
	now := engine.Now().Add(-time.Duration(days+2) * day)
	for today := 1; today <= days; today++ {
		u.live(now, turns)
		now = now.Add(day)
		livetest.Must(t, u.engine.Compact(t.Context(), now, time.Duration(month)*day))
		if today == 2*month {
			early = u.measure()
		}
	}
	late := u.measure()
	// The store frees whole blocks, of which each stream may have one nearly empty, and holds the last in memory.
	const rowOnDisk, rowInMemory, blocks = 2 << 10, 3 << 10, 16 << 20
	rows := uint64(late.sessions - early.sessions)
	// A day's compaction adds a frame once there are names to erase.
	if late.sessions != 12*days || late.receipts != early.receipts || late.frames > early.frames+uint64(month) ||
		late.disk > early.disk+rows*rowOnDisk+blocks || late.heap > early.heap+rows*rowInMemory+blocks {
		t.Errorf("from %+v to %+v", early, late)
	}
}

// BenchmarkReportOnAYear compacts only every month, which leaves the same store sooner. Each session of a day has a repository of its own.
func BenchmarkReportOnAYear(b *testing.B) {
	box := livetest.Sandbox(b)
	u := &use{t: b, paths: paths.Under(box.BusHome), folder: func(n int) string { return box.Path(fmt.Sprint("repo", n)) }}
	for n := range sessions {
		git := exec.CommandContext(b.Context(), "sh", "-c", `git init -q "$0" && git -C "$0" -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first`, u.folder(n))
		git.Env = box.Env()
		livetest.Must(b, git.Run())
	}
	u.open()
	now := engine.Now().Add(-365 * day)
	for left := 364; left >= 0; left-- {
		u.live(now, 2000)
		if now = now.Add(day); left%30 == 0 {
			livetest.Must(b, u.engine.Compact(b.Context(), now, 30*day))
		}
	}
	u.measure()
	u.store.Close()
	client := daemontest.Start(b, box).Client
	for _, days := range []time.Duration{1, 365} {
		b.Run(fmt.Sprintf("days=%d", days), func(b *testing.B) {
			for b.Loop() {
				report, err := client.Report(b.Context(), bus.ReportRequest{Since: bus.Duration(days * day)})
				if err != nil || len(report.Done) < 300 || len(report.AtRisk) != sessions {
					b.Fatalf("%d done, %d at risk, %v", len(report.Done), len(report.AtRisk), err)
				}
			}
		})
	}
}
