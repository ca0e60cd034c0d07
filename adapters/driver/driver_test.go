package driver

import (
	"errors"
	"io/fs"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// recordingHost keeps the folders that are watched, and passes on the sessions that are touched.
type recordingHost struct {
	adapters.Host
	watched map[string]bool
	touched chan events.SessionID
}

func (h recordingHost) Watch(dir string)          { h.watched[dir] = true }
func (h recordingHost) Unwatch(dir string)        { delete(h.watched, dir) }
func (h recordingHost) Touch(id events.SessionID) { h.touched <- id }

func open(t *testing.T, opts Options) (*Driver, recordingHost) {
	d, host := New(opts), recordingHost{watched: map[string]bool{}, touched: make(chan events.SessionID, 8)}
	d.Open(host)
	t.Cleanup(d.Close)
	return d, host
}

// scripted is a Visitor that answers as its fields say, and lists the steps that were taken.
type scripted struct {
	Visit
	absent, more, changed, silent bool
	err                           error

	// visits is the cursor.
	visits int
	steps  []string
}

func (s *scripted) step(name string)              { s.steps = append(s.steps, name) }
func (s *scripted) FindProcesses() bool           { s.step("find"); return !s.absent }
func (s *scripted) ReadRecords() (bool, error)    { s.step("read"); s.visits++; return s.more, s.err }
func (s *scripted) Recheck() bool                 { s.step("recheck"); return !s.changed }
func (s *scripted) Judge() events.Presence        { s.step("judge"); return events.Presence{} }
func (s *scripted) Remember(adapters.Observation) { s.step("remember"); s.LookAgain(7) }

func (s *scripted) Abandon() *events.Profile {
	s.step("abandon")
	return &events.Profile{Name: "worker"}
}

func (s *scripted) Summarize(presence *events.Presence) ([]events.Event, bool) {
	if s.step("summarize"); s.silent {
		return nil, true
	}
	return new(Reported).Present(nil, presence, 0), true
}

func (s *scripted) observe(t *testing.T, d *Driver, logged events.Cursor) adapters.Observation {
	t.Helper()
	s.Visit = d.Begin("s", logged, 1)
	seen, err := Observe(&s.Visit, &s.visits, s)
	if err != nil {
		t.Fatal(err)
	}
	return seen
}

func TestPresenceIsJudgedOnlyAfterTheLastRecordAndASecondLook(t *testing.T) {
	const all = "find read recheck judge summarize remember"
	for name, c := range map[string]struct {
		visitor             scripted
		steps               string
		cursor, more, found bool
	}{
		"read to the end":   {scripted{}, all, true, false, true},
		"more to read":      {scripted{more: true}, "find read summarize remember", true, true, true},
		"a process came":    {scripted{changed: true}, "find read recheck summarize remember", true, false, true},
		"unreadable":        {scripted{more: true, err: errors.New("denied")}, all, true, false, false},
		"no session":        {scripted{absent: true}, "find remember", false, false, false},
		"no session's file": {scripted{err: ErrNoSession}, "find read remember", false, false, false},
	} {
		d, _ := open(t, Options{})
		seen := c.visitor.observe(t, d, nil)
		if got := strings.Join(c.visitor.steps, " "); got != c.steps {
			t.Errorf("%s: the steps are %q, want %q", name, got, c.steps)
		}
		if (seen.Cursor != nil) != c.cursor || seen.More != c.more || seen.Found != c.found || seen.Again != 7 || (len(seen.Events) > 0) != (c.steps == all) {
			t.Errorf("%s: got %+v", name, seen)
		}
	}
}

func TestAFailedReadEndsAVisitWithNoConclusion(t *testing.T) {
	d, _ := open(t, Options{})
	for _, logged := range []events.Cursor{nil, new(scripted).observe(t, d, nil).Cursor} {
		s := scripted{Visit: d.Begin("s", logged, 1), err: &fs.PathError{Op: "read", Path: "transcript", Err: fs.ErrPermission}}
		seen, err := Observe(&s.Visit, &s.visits, &s)
		var want adapters.Observation
		if logged == nil {
			want.Events = []events.Event{events.Described{Profile: events.Profile{Name: "worker"}}}
		}
		if got := strings.Join(s.steps, " "); got != "find read abandon" || !errors.Is(err, fs.ErrPermission) || !reflect.DeepEqual(seen, want) {
			t.Errorf("the steps %q give %+v: %v", got, seen, err)
		}
	}
}

func TestACursorWithoutEventsIsKeptUnlessTheClientRereads(t *testing.T) {
	for reread, want := range map[bool]int{false: 3, true: 2} {
		d, _ := open(t, Options{Reread: reread})
		logged := new(scripted).observe(t, d, nil).Cursor
		v := scripted{silent: true}
		v.observe(t, d, logged)
		if v.observe(t, d, logged); v.visits != want {
			t.Errorf("with Reread %v, the cursor counts %d visits, want %d", reread, v.visits, want)
		}
		if v.observe(t, d, Rewind(logged, func(visits *int) { *visits = 10 })); v.visits != 11 {
			t.Errorf("with Reread %v, another cursor in the log gave %d visits", reread, v.visits)
		}
	}
}

func TestACursorThatCannotBeDecodedIsAnError(t *testing.T) {
	d, _ := open(t, Options{})
	v := scripted{Visit: d.Begin("s", events.Cursor("\xc1"), 1)}
	if _, err := Observe(&v.Visit, &v.visits, &v); err == nil || len(v.steps) > 0 {
		t.Errorf("got %v after the steps %q", err, v.steps)
	}
}

func TestStampsReportEachChangeOnce(t *testing.T) {
	var s Stamps[int]
	if got := []bool{s.Changed("s", 0), s.Changed("s", 0), s.Changed("s", 1)}; !slices.Equal(got, []bool{true, false, true}) {
		t.Errorf("a new session, the same stamp and a new stamp give %v", got)
	}
	cursor := events.Cursor("c")
	s.Observed("s", 2, adapters.Observation{Cursor: cursor}, false)
	if s.Changed("s", 2) || !s.Covers("s", 2, cursor) || s.Covers("s", 2, events.Cursor("older")) || s.Covers("s", 3, cursor) {
		t.Error("an observation must cover its own stamp and cursor, and no other")
	}
	if s.Changed("s", 3); s.Covers("s", 3, cursor) {
		t.Error("a stamp that was only surveyed counts as observed")
	}
	for _, seen := range []adapters.Observation{{More: true}, {Again: 1}, {}} {
		s.Observed("s", 3, seen, !seen.More && seen.Again == 0)
		if len(s.Unsettled()) != 1 || !s.Changed("s", 3) || s.Changed("s", 3) {
			t.Errorf("after the unsettled %+v, the same stamp must be reported once", seen)
		}
	}
}

func TestAFolderIsWatchedWhileAnyOwnerWantsIt(t *testing.T) {
	d, host := open(t, Options{})
	if !d.WatchFor("a", "shared", "own") || !d.WatchFor("b", "shared") || d.WatchFor("b", "shared") {
		t.Error("only a new list is a change")
	}
	if d.WatchFor("a"); len(host.watched) != 1 || !host.watched["shared"] {
		t.Errorf("watched for b: %v", host.watched)
	}
	if d.WatchFor("b"); len(host.watched) > 0 {
		t.Errorf("watched for nobody: %v", host.watched)
	}
}

func TestAnExitTouchesTheSessionsThatFollowTheProcess(t *testing.T) {
	d, host := open(t, Options{})
	child := exec.Command("cat")
	stdin, err := child.StdinPipe()
	if err = errors.Join(err, child.Start()); err != nil {
		t.Fatal(err)
	}
	process, err := proc.Identify(child.Process.Pid)
	d.Follow("former", process)
	d.Follow("former")
	d.Follow("s", process)
	if err != nil || d.LostProcess("s") {
		t.Errorf("the process does not count as alive: %v", err)
	}
	if err := errors.Join(stdin.Close(), child.Wait()); err != nil {
		t.Fatal(err)
	}
	first := <-host.touched
	if d.Close(); first != "s" || len(host.touched) > 0 || !d.LostProcess("s") {
		t.Errorf("%s was touched, and %d more", first, len(host.touched))
	}
}

func TestAProblemIsReportedUntilItIsCleared(t *testing.T) {
	dir := t.TempDir()
	d, _ := open(t, Options{Folders: []string{dir, dir + "-missing"}, Problems: func() []string { return []string{"b"} }})
	d.NoteProblem("a", errors.New("denied"))
	d.NoteProblem("c", errors.New("denied"))
	d.NoteProblem("c", nil)
	if r := d.Report(); !slices.Equal(r.Problems, []string{"a: denied", "b"}) || !slices.Equal(r.Found, []string{dir}) {
		t.Errorf("got %+v", r)
	}
}

func TestAReadPausesOnceItsBudgetIsSpent(t *testing.T) {
	text := strings.Repeat(strings.Repeat("x", Budget/2)+"\n", 4)
	for name, c := range map[string]struct {
		steps []Step
		more  bool
	}{
		"taken":   {[]Step{Taken, Taken}, true},
		"skipped": {[]Step{Skipped, Taken, Taken}, true},
		"held":    {[]Step{Held, Held, Taken}, true},
		"stopped": {[]Step{Stop}, false},
		"ended":   {[]Step{Held, Held, Held, Held}, false},
	} {
		f, lines := tail.FromReader(strings.NewReader(text)), 0
		more := new(Reader).Read(f, new(events.Damage), func(tail.Line) Step {
			lines++
			return c.steps[min(lines, len(c.steps))-1]
		})
		if _ = f.Close(); more != c.more || lines != len(c.steps) {
			t.Errorf("%s: more is %v after %d lines", name, more, lines)
		}
	}
}

func TestAGapIsAnnouncedBeforeTheLineThatFollowsIt(t *testing.T) {
	f := tail.FromReader(strings.NewReader("a\n\x00b\nc\n\x00"))
	defer f.Close()
	var got []string
	r := Reader{Gap: func(atEnd bool) { got = append(got, map[bool]string{false: "gap", true: "last gap"}[atEnd]) }}
	r.Read(f, new(events.Damage), func(line tail.Line) Step {
		got = append(got, string(line.Bytes))
		return Taken
	})
	if !slices.Equal(got, []string{"a", "gap", "b", "c", "last gap"}) {
		t.Errorf("got %q", got)
	}
}

func TestReplaceNamesWhatCameWentOrChanged(t *testing.T) {
	var table Table[string, int]
	equal := func(a, b int) bool { return a == b }
	table.Replace(map[string]int{"same": 1, "changed": 1, "went": 0}, equal)
	got := table.Replace(map[string]int{"same": 1, "changed": 2, "came": 0}, equal)
	if slices.Sort(got); !slices.Equal(got, []string{"came", "changed", "went"}) || table.Get("changed") != 2 {
		t.Errorf("got %q", got)
	}
}
