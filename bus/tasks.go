package bus

import (
	"context"
	"strings"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// TasksRequest asks for a list of the tasks of every repository and machine.
type TasksRequest struct {
	// All includes the tasks that were done or cancelled more than a day ago.
	All bool `json:"all,omitempty"`
	// Machine leaves only the tasks that one machine owns.
	Machine Machine `json:"machine,omitempty"`
}

// TaskList is a list of tasks, in the order in which they were added.
type TaskList struct {
	Tasks []Task `json:"tasks"`
	// Warnings say why the list is partial. It is whole if there are none.
	Warnings []string `json:"warnings"`
}

var tasksVerb = wire.Declare[TasksRequest, TaskList]("tasks", "`{tasks, warnings}`. A warning means that the list is partial")

// TaskList lists the tasks of every machine. Of one that this machine neither owns nor has sent, it has the view without Detail and Reply.
func (c *Client) TaskList(ctx context.Context, request TasksRequest) (TaskList, error) {
	return call(ctx, c, tasksVerb, request)
}

// Tasks is TaskList for a caller that can do with a partial list, as while the hub is out of reach.
func (c *Client) Tasks(ctx context.Context, request TasksRequest) ([]Task, error) {
	list, err := c.TaskList(ctx, request)
	return list.Tasks, err
}

// TaskRequest names one task: by its id, or by its name, which is sought in the caller's repository first and then in all.
// This machine's tasks, and those that it has sent, come before other machines'. NAME@MACHINE names one of those.
type TaskRequest struct {
	Task string `json:"task"`
}

var taskVerb = wire.Declare[TaskRequest, Task]("task", "The task")

// Task returns one task, or ErrUnknownTask.
func (c *Client) Task(ctx context.Context, task string) (Task, error) {
	return call(ctx, c, taskVerb, TaskRequest{task})
}

var taskLogVerb = wire.Declare[TaskRequest, TaskLog]("task_log", "`{task, spec, entries}`").OnTask(wire.ForAccepted)

// TaskLog returns a task with its definition and its history, which has the output of its commands.
func (c *Client) TaskLog(ctx context.Context, task string) (TaskLog, error) {
	return call(ctx, c, taskLogVerb, TaskRequest{task})
}

// TaskSelection names several tasks as a TaskRequest names one, or all of them.
type TaskSelection struct {
	Tasks []string `json:"tasks,omitempty"`
	All   bool     `json:"all,omitempty"`
}

// WaitTasksRequest asks to wait for tasks. With All, those are the tasks that [Client.Tasks] lists when the wait begins,
// as far as this machine owns them or has sent them.
type WaitTasksRequest struct {
	TaskSelection
	// ReturnOnWaiting ends the wait with ErrNeedsPerson when one of the tasks needs a person.
	ReturnOnWaiting bool `json:"returnOnWaiting,omitempty"`
	// Timeout ends it with ErrTimeout. Zero: none.
	Timeout Duration `json:"timeout,omitempty"`
}

var waitTasksVerb = wire.Declare[WaitTasksRequest, []Task]("wait_tasks", "Tasks as they stand when the wait ends")

// WaitTasks returns when every task is final or blocked, with ErrTaskFailed unless all are done. The tasks are returned beside
// that error, ErrNeedsPerson and ErrTimeout too. Each task, and then each change of one, is reported as [Progress].
func (c *Client) WaitTasks(ctx context.Context, request WaitTasksRequest) ([]Task, error) {
	tasks, err := callWithin(ctx, c, waitTasksVerb, &request, &request.Timeout)
	if err != nil {
		return nil, err
	}
	return tasks, request.Outcome(tasks)
}

// Outcome is the error with which a wait ends if the tasks stay as they are, or nil if all are done.
func (r WaitTasksRequest) Outcome(tasks []Task) error {
	var open, undone []string
	for _, t := range tasks {
		switch {
		case t.NeedsPerson && r.ReturnOnWaiting:
			return Errorf(CodeNeedsPerson, "the task %s needs a person: %s", t.Name, t.Detail)
		case !t.State.Final() && !t.IsBlocked:
			open = append(open, t.Name)
		case t.State != TaskDone:
			undone = append(undone, t.Name)
		}
	}
	if len(open) > 0 {
		return Errorf(CodeTimeout, "timed out; still under way: %.200s", strings.Join(open, ", "))
	} else if len(undone) > 0 {
		return Errorf(CodeTaskFailed, "not done: %.200s", strings.Join(undone, ", "))
	}
	return nil
}

var cancelTaskVerb = wire.Declare[TaskRequest, Task]("cancel_task", "The task").OnTask(wire.ForAccepted)

// CancelTask stops a task's worker and commands, keeps its work, and returns when they have ended. A task
// that is done, or whose work lands meanwhile, gives ErrConflict.
func (c *Client) CancelTask(ctx context.Context, task string) (Task, error) {
	return call(ctx, c, cancelTaskVerb, TaskRequest{task})
}

// RetryTaskRequest names a task as a TaskRequest does.
type RetryTaskRequest struct {
	Task string `json:"task"`
	// On is as in TaskSpec. Default: the task stays with its owner.
	On []Machine `json:"on,omitempty"`
}

var retryTaskVerb = wire.Declare[RetryTaskRequest, Task]("retry_task", "The task").OnTask(wire.ForAccepted)

// RetryTask has a failed or cancelled task go on from its work, with its rounds and budgets anew. A task that needs a person tries again at once.
func (c *Client) RetryTask(ctx context.Context, task string) (Task, error) {
	return c.RetryTaskOn(ctx, task)
}

// RetryTaskOn has one of some machines start a task again from the base, if the task was added here with On. Its owner must have
// ended it, or be out of reach; that owner then cancels it when it is back, and the work still lands only once.
func (c *Client) RetryTaskOn(ctx context.Context, task string, machines ...Machine) (Task, error) {
	return call(ctx, c, retryTaskVerb, RetryTaskRequest{task, machines})
}

var removeTaskVerb = wire.Declare[TaskRequest, Task]("remove_task", "The task as it last was").OnTask(wire.ForAccepted)

// RemoveTask forgets a final task. Its branch and worktree stay, unless all in them has landed.
func (c *Client) RemoveTask(ctx context.Context, task string) (Task, error) {
	return call(ctx, c, removeTaskVerb, TaskRequest{task})
}

var pauseTasksVerb = wire.Declare[TaskSelection, []Task]("pause_tasks", "Tasks").OnTask(wire.ForAccepted)

// PauseTasks has tasks start and land nothing more. Their open turns go on to their end.
func (c *Client) PauseTasks(ctx context.Context, tasks TaskSelection) ([]Task, error) {
	return call(ctx, c, pauseTasksVerb, tasks)
}

var resumeTasksVerb = wire.Declare[TaskSelection, []Task]("resume_tasks", "Tasks").OnTask(wire.ForAccepted)

// ResumeTasks undoes PauseTasks.
func (c *Client) ResumeTasks(ctx context.Context, tasks TaskSelection) ([]Task, error) {
	return call(ctx, c, resumeTasksVerb, tasks)
}
