package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// TaskTerminal says how to reach the terminal of a task's worker: `Tmux -S Socket attach-session -t =Session`.
type TaskTerminal struct {
	// Tmux is the program that started the worker. Another version may not be able to talk to its server.
	Tmux    string `json:"tmux"`
	Socket  string `json:"socket"`
	Session string `json:"session"`
}

var taskTerminalVerb = wire.Declare[TaskRequest, TaskTerminal]("task_terminal", "`{tmux, socket, session}`")

// TaskTerminal returns the terminal of a task's worker. It gives ErrConflict if the task has no worker now, or a headless one.
func (c *Client) TaskTerminal(ctx context.Context, task string) (TaskTerminal, error) {
	return call(ctx, c, taskTerminalVerb, TaskRequest{task})
}
