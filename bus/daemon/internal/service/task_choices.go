package service

import (
	"context"
	"maps"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/internal/engine"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func init() { handle("task_choices", (*request).taskChoices) }

func (r *request) taskChoices(context.Context, struct{}) (bus.TaskChoices, error) {
	choices := bus.TaskChoices{Commands: append([]string{}, slices.Sorted(maps.Keys(r.Config().Commands))...), Agents: []bus.AgentChoice{}}
	err := r.withClients(func() error {
		for _, a := range engine.Query(r.Engine, func(st *projections.State) []events.Agent { return st.Settings.Agents }) {
			choices.Agents = append(choices.Agents, bus.AgentChoice{Name: a.Profile, Client: a.Account.Client, Max: a.Max})
		}
		return nil
	})
	return choices, err
}
