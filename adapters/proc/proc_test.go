package proc

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// fake is a system in which only these processes exist.
func fake(c clock, processes map[int]process) system {
	return system{domain: func() string { return "here" }, clock: c, inspect: func(pid int) (process, error) {
		if p, ok := processes[pid]; ok {
			return p, nil
		}
		return process{}, ErrNoProcess
	}}
}

func TestStartTimeEncodings(t *testing.T) {
	// All but the first are 2026-03-05 09:08:07 UTC.
	const ticks, micros, filetime = 123456, 1772701687_250000, 134171752870000000
	const dotNet, dotNetInIndia = "639082984870000000", "639083182870000000"
	for _, c := range []struct {
		name     string
		clock    clock
		start    int64
		recorded string
		want     State
	}{
		{"boot ticks", linuxClock{}, ticks, "123456", Alive},
		{"boot ticks, pid reused", linuxClock{}, ticks, "123455", Ended},
		{"lstart", darwinClock{}, micros, "Thu Mar  5 09:08:07 2026", Alive},
		{"lstart, padded", darwinClock{}, micros, "Thu Mar  5 09:08:07 2026    ", Alive},
		{"lstart, pid reused", darwinClock{}, micros, "Thu Mar  5 09:08:06 2026", Ended},
		{"FILETIME", windowsClock{}, filetime, "134171752870000000", Alive},
		{"FILETIME to the microsecond", windowsClock{}, filetime + 7, "134171752870000000", Alive},
		{"FILETIME, pid reused", windowsClock{}, filetime + 1e7, "134171752870000000", Ended},
		{".NET ticks", windowsClock{}, filetime, dotNet, Alive},
		{".NET ticks in another zone", windowsClock{}, filetime, dotNetInIndia, Alive},
		{".NET ticks, pid reused", windowsClock{}, filetime + 60e7, dotNet, Ended},
		{".NET ticks, pid reused a day later", windowsClock{}, filetime + 86400e7, dotNet, Ended},

		{"lstart on Linux", linuxClock{}, ticks, "Thu Mar  5 09:08:07 2026", Unknown},
		{"FILETIME on Linux", linuxClock{}, ticks, "134171752870000000", Unknown},
		{"boot ticks on macOS", darwinClock{}, micros, "123456", Unknown},
		{"lstart in another language", darwinClock{}, micros, "Do  5 Mär 09:08:07 2026", Unknown},
		{"boot ticks on Windows", windowsClock{}, filetime, "123456", Unknown},
		{"none", linuxClock{}, ticks, "", Unknown},
	} {
		s := fake(c.clock, map[int]process{7: {start: c.start}})
		if got := s.check(ID{PID: 7, Start: c.recorded}); got.State != c.want {
			t.Errorf("%s: %v (%s), want %v", c.name, got.State, got.Why, c.want)
		}
		if got := s.check(ID{PID: 7, Start: c.clock.format(c.start)}); got.State != Alive {
			t.Errorf("%s: its own spelling reads %v (%s)", c.name, got.State, got.Why)
		}
	}
}

func TestEndedNeedsEvidence(t *testing.T) {
	s := fake(linuxClock{}, map[int]process{7: {start: 5}, 8: {start: 5, zombie: true}})
	hidden := s
	hidden.inspect = func(int) (process, error) { return process{}, fs.ErrPermission }
	for _, c := range []struct {
		system system
		id     ID
		want   State
		why    string
	}{
		{s, ID{7, "5", "here"}, Alive, "is alive"},
		{s, ID{8, "5", "here"}, Ended, "zombie"},
		{s, ID{9, "5", "here"}, Ended, "has ended"},
		{s, ID{9, "", ""}, Ended, "has ended"},
		{s, ID{7, "5", "a container"}, Unknown, "another pid domain"},
		{s, ID{9, "5", "a container"}, Unknown, "another pid domain"},
		{s, ID{9, "yesterday", ""}, Unknown, "no form"},
		{s, ID{0, "5", ""}, Unknown, "not a process id"},
		{s, ID{-1, "5", ""}, Unknown, "not a process id"},
		{hidden, ID{7, "5", ""}, Unknown, "cannot be read"},
	} {
		if got := c.system.check(c.id); got.State != c.want || !strings.Contains(got.Why, c.why) {
			t.Errorf("%+v: %v (%s), want %v (%s)", c.id, got.State, got.Why, c.want, c.why)
		}
	}
}

func TestAncestors(t *testing.T) {
	s := fake(linuxClock{}, map[int]process{
		1: {}, 2: {parent: 1, start: 10}, 3: {parent: 2, start: 20},
		4: {parent: 3, start: 15}, // its parent's pid is a younger process's now
		5: {parent: 6}, 6: {parent: 5},
	})
	for pid, want := range map[int][]int{3: {2, 1}, 4: nil, 5: {6}, 99: nil} {
		if got := s.ancestors(pid); !slices.Equal(got, want) {
			t.Errorf("of %d: %v, want %v", pid, got, want)
		}
	}
}

func TestARealProcess(t *testing.T) {
	before := time.Now()
	c := startChild(t)
	if got := Check(c.id); got.State != Alive {
		t.Errorf("while it runs: %+v", got)
	}
	if got := Ancestors(c.id.PID); len(got) == 0 || got[0] != os.Getpid() {
		t.Errorf("its ancestors are %v, want %d first", got, os.Getpid())
	}
	if at, err := StartTime(c.id.PID); err != nil || at.Before(before.Add(-time.Second)) || at.After(time.Now()) {
		t.Errorf("it started at %v (%v), want just after %v", at, err, before)
	}
	if boot, err := BootTime(); err != nil || !boot.Before(before) {
		t.Errorf("the machine booted at %v (%v)", boot, err)
	}

	exits := make(chan ID, 1)
	watcher := NewWatcher(func(id ID) { exits <- id })
	defer watcher.Close()
	watcher.Add(c.id)
	c.exit()
	<-exits
	if got := Check(c.id); got.State != Ended || !strings.Contains(got.Why, "zombie") {
		t.Errorf("before it is reaped: %+v", got)
	}
	c.reap()
	if got := Check(c.id); got.State != Ended {
		t.Errorf("after it is reaped: %+v", got)
	}
	if _, err := Identify(-c.id.PID); !errors.Is(err, ErrNoProcess) {
		t.Errorf("a process group was identified: %v", err)
	}
}

func TestWatcherReportsEachWantedExitOnce(t *testing.T) {
	wanted, late, living := startChild(t), startChild(t), startChild(t)
	exits := make(chan ID, 8)
	watcher := NewWatcher(func(id ID) { exits <- id })
	foreign := ID{PID: wanted.id.PID, Start: wanted.id.Start, Domain: "elsewhere"}
	for _, id := range []ID{wanted.id, wanted.id, living.id, foreign} {
		watcher.Add(id)
	}
	late.reap()
	wanted.reap()
	if got := <-exits; got != wanted.id {
		t.Errorf("reported %+v, want %+v", got, wanted.id)
	}
	watcher.Add(late.id) // it has ended already
	if got := <-exits; got != late.id {
		t.Errorf("reported %+v, want %+v", got, late.id)
	}
	watcher.Close()
	watcher.Add(wanted.id)
	watcher.Close()
	if len(exits) > 0 {
		t.Errorf("also reported %+v", <-exits)
	}
}
