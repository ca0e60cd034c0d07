package engine_test

import (
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/bus/internal/wire"
	"github.com/ccbus/ccbus/config/paths"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// The first start finds the stream empty, and the second finds it behind the log.
func TestAStartPublishesTheTasksThatACrashLeftOut(t *testing.T) {
	u := &use{t: t, paths: paths.Under(t.TempDir())}
	u.open()
	defer func() { u.store.Close() }()
	for i, name := range []string{"api", "web"} {
		_, err := u.engine.Commit(projections.AddTasks{
			Key: events.RequestKey(name), Request: bus.AddTasksRequest{Tasks: []bus.TaskSpec{{Name: name, Prompt: "Add it"}}},
			Grounds: []projections.Ground{{Repo: "/repo", Base: "main"}},
		})
		livetest.Must(t, err)
		task := engine.Query(u.engine, func(st *projections.State) bus.Task { return st.ListTasks(bus.TasksRequest{}, engine.Now())[i] })
		subject := wire.TaskSubject(task.Machine, task.TaskID)
		early := u.store.Views.Has(t.Context(), subject)
		u.store.Close()
		u.open()
		if livetest.Must(t, u.store.Views.Flush()); early || !u.store.Views.Has(t.Context(), subject) {
			t.Errorf("%s is not published by the start; before the crash: %t", name, early)
		}
	}
}
