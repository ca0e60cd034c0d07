package store

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

func (v *Views) mustPublish(t *testing.T, at Position, c Changed) {
	t.Helper()
	v.Add(at, c, false)
	livetest.Must(t, v.Flush())
}

func (v *Views) wantSubjects(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	livetest.Must(t, read(t.Context(), v.stream, jetstream.ConsumerConfig{}, func(_ uint64, msg jetstream.Msg) bool {
		got = append(got, msg.Subject())
		return true
	}))
	if !slices.Equal(got, want) {
		t.Errorf("the stream holds %q, want %q", got, want)
	}
}

func tasksNamed(ids ...bus.TaskID) (c Changed) {
	for _, id := range ids {
		c.Tasks = append(c.Tasks, bus.Task{Machine: "here", TaskID: id})
	}
	return c
}

func TestARemovedTaskLeavesTheStreamAndThatIsNoDamage(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	s.Views.mustPublish(t, 1, tasksNamed("a", "b", "a"))
	s.Views.mustPublish(t, 2, Changed{RemovedTasks: []bus.TaskID{"a"}})
	s.Views.wantSubjects(t, "ccbus.task.here.b")
	s.Views.mustPublish(t, 3, Changed{RemovedTasks: []bus.TaskID{"b"}})
	s.Views.wantSubjects(t)
	livetest.Must(t, s.Check(EveryByte))
	s.Close()
	s = open(t, home)
	s.Views.mustPublish(t, 4, tasksNamed("c"))
	s.Views.wantSubjects(t, "ccbus.task.here.c")
	livetest.Must(t, s.Check(EveryByte))
	if findings, _ := s.Report.Findings(); len(findings) > 0 {
		t.Errorf("the report is %q", findings)
	}
}

func TestAStreamWithoutTheSubjectOfTasksGainsItAndKeepsItsCursors(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	earlier, created := s.Views.config(), s.Views.stream.CachedInfo().Created
	earlier.Subjects = []string{"ccbus.session.*.*", "ccbus.receipt.*.*.*"}
	_, err := s.js.UpdateStream(t.Context(), earlier)
	livetest.Must(t, err)
	s.Views.mustPublish(t, 1, Changed{Sessions: []bus.Session{{Machine: "here", SessionID: "s"}}})
	for range 2 {
		s.Close()
		s = open(t, home)
		if sought, err := s.Views.Seek(t.Context(), bus.Place{}); err != nil || !sought.Created.Equal(created) {
			t.Errorf("the stream was made at %v, and now says %v, %v", created, sought.Created, err)
		}
	}
	s.Views.mustPublish(t, 2, tasksNamed("a"))
	s.Views.wantSubjects(t, "ccbus.session.here.s", "ccbus.task.here.a")
	if err := s.Check(EveryByte); err != nil || s.Damage.Any() {
		t.Errorf("the damage is %+v, %v", s.Damage, err)
	}
}

func TestNoTaskStaysUnderAFormerNameOfTheMachine(t *testing.T) {
	home := t.TempDir()
	s := open(t, home)
	s.Views.mustPublish(t, 1, tasksNamed("a"))
	livetest.Must(t, s.Views.Rename(t.Context(), "renamed"))
	s.Views.wantSubjects(t)
	s.Views.mustPublish(t, 2, tasksNamed("a"))
	s.Close()
	s, err := Open(t.Context(), Options{Paths: paths.Under(home), Machine: "again", Logger: slog.New(slog.DiscardHandler)})
	livetest.Must(t, err)
	defer s.Close()
	s.Views.wantSubjects(t)
	if err := s.Check(EveryByte); err != nil || !s.Views.Renamed {
		t.Errorf("renamed is %t, %v", s.Views.Renamed, err)
	}
}
