package service

import (
	"context"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("task_choices", (*request).taskChoices) }

func (r *request) taskChoices(context.Context, struct{}) (bus.TaskChoices, error) {
	choices := bus.TaskChoices{Commands: append([]string{}, slices.Sorted(maps.Keys(r.Config().Commands))...), Agents: []bus.AgentChoice{}}
	err := r.noticeClients(r.Caller.Env["PATH"])
	r.Engine.Read(func(st *projections.State) {
		for _, a := range st.Settings.Agents {
			choices.Agents = append(choices.Agents, bus.AgentChoice{Name: a.Profile, Client: a.Account.Client, Max: a.Max})
		}
	})
	return choices, err
}
