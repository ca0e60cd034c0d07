package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/ccbus/ccbus/bus"
)

// A program hands out two tasks, and waits until both are checked and merged. The second starts from the work of the first.
func Example_tasks() {
	ctx := context.Background()
	c, repo, stop := connectWithRepository() // In your program: bus.Connect(ctx, bus.Options{})
	defer stop()

	added, err := c.AddTasks(ctx, bus.AddTasksRequest{Tasks: []bus.TaskSpec{
		{Name: "api", Prompt: "Add the endpoint", Repo: repo, Check: "test -f api.go", Merge: true},
		{Name: "web", Prompt: "Add the form", Repo: repo, Check: "test -f api.go -a -f web.go", Merge: true, After: []string{"api"}},
	}})
	if err != nil {
		log.Panic(err)
	}
	var wait bus.WaitTasksRequest
	for _, task := range added.Tasks {
		wait.Tasks = append(wait.Tasks, string(task.TaskID))
	}

	tasks, err := c.WaitTasks(ctx, wait)
	if err != nil && !errors.Is(err, bus.ErrTaskFailed) {
		log.Panic(err)
	}
	for _, task := range tasks {
		if task.State == bus.TaskDone {
			fmt.Printf("%s is on %s: %s\n", task.Name, task.Base, task.Reply)
		} else {
			fmt.Printf("%s is %s: %s\n", task.Name, task.State, task.Detail) // RetryTask goes on from its work.
		}
	}
	// Output:
	// api is on main: api has finished
	// web is on main: web has finished
}
