package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// TaskChoices are the names in the config that a task may use.
type TaskChoices struct {
	// Commands are for a request with NamedCommands.
	Commands []string `json:"commands"`
	// Agents are in the order of the config.
	Agents []AgentChoice `json:"agents"`
}

// AgentChoice is an agent profile.
type AgentChoice struct {
	Name   AgentName  `json:"name"`
	Client ClientName `json:"client"`
	// Max is how many of its workers may run at once.
	Max int `json:"max"`
}

var taskChoicesVerb = wire.Declare[struct{}, TaskChoices]("task_choices", "`{commands, agents}`: the names that a task may use")

// TaskChoices returns the names of the config's commands, and its agent profiles.
func (c *Client) TaskChoices(ctx context.Context) (TaskChoices, error) {
	return call(ctx, c, taskChoicesVerb, struct{}{})
}
