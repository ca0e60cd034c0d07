package mcpserver

import (
	"context"
	"errors"

	"github.com/ccbus/ccbus/bus"
)

const taskStates = `A task's state is pending, working, checking or landing, and then final:
- done: committed and checked, and on the base if merge or push was asked for.
- failed or cancelled: see reason and detail. The work stays on its branch.
It is unknown while its machine is out of reach.
With needsPerson, detail says what the user must do. To answer a worker's question, use send_message with session_id task:NAME.`

type taskSpecArgs struct {
	Name         string          `json:"name" jsonschema:"Unique in the repository: letters, digits, dot, underscore and hyphen"`
	Prompt       string          `json:"prompt" jsonschema:"The whole instruction. The worker sees nothing of your conversation, and no uncommitted file"`
	After        []string        `json:"after,omitempty" jsonschema:"Names of tasks whose work it starts from, of this call or an earlier one"`
	Base         string          `json:"base,omitempty" jsonschema:"The branch to start from and land on. Default: the one that is checked out"`
	Agents       []bus.AgentName `json:"agents,omitempty" jsonschema:"Agent profiles, first choice first"`
	On           []bus.Machine   `json:"on,omitempty" jsonschema:"Machines that may run it, or the one word any. It needs push. Default: this machine"`
	Setup        string          `json:"setup,omitempty" jsonschema:"The name of a command that makes a new worktree ready"`
	Check        string          `json:"check,omitempty" jsonschema:"The name of a command that must pass"`
	Then         string          `json:"then,omitempty" jsonschema:"The name of a command that runs last"`
	Merge        bool            `json:"merge,omitempty" jsonschema:"Land it on the base. Default: it stays on the branch ccbus/NAME"`
	Push         string          `json:"push,omitempty" jsonschema:"Land it on the base of this remote"`
	AllowEmpty   bool            `json:"allow_empty,omitempty" jsonschema:"No commit is needed: the reply is the result"`
	Rounds       *int            `json:"rounds,omitempty" jsonschema:"How often a fault goes back to the worker. Default: 3"`
	Patience     *bus.Duration   `json:"patience,omitempty" jsonschema:"How long to wait at a usage limit before the next profile takes over. Default: 10m"`
	CheckTimeout bus.Duration    `json:"check_timeout,omitempty" jsonschema:"The limit of each command. Default: 30m"`
	MaxTime      bus.Duration    `json:"max_time,omitempty" jsonschema:"The limit of the workers' time. Default: 4h"`
	MaxTokens    int64           `json:"max_tokens,omitempty" jsonschema:"The limit of the workers' tokens"`
}

type addTasksArgs struct {
	Tasks    []taskSpecArgs `json:"tasks"`
	Repo     string         `json:"repo,omitempty" jsonschema:"A folder of the repository. Default: your session's folder"`
	NoNotify bool           `json:"no_notify,omitempty" jsonschema:"Do not be woken when a task is final"`
	DryRun   bool           `json:"dry_run,omitempty" jsonschema:"Check them and add none"`
}

// request always asks for named commands, since shell text would get round the client's permission prompts.
func (a addTasksArgs) request() bus.AddTasksRequest {
	request := bus.AddTasksRequest{NamedCommands: true, Notify: !a.NoNotify, DryRun: a.DryRun}
	for _, t := range a.Tasks {
		request.Tasks = append(request.Tasks, bus.TaskSpec{
			Name: t.Name, Prompt: t.Prompt, Repo: a.Repo, Base: t.Base, After: t.After, Agents: t.Agents, On: t.On,
			Setup: t.Setup, Check: t.Check, Then: t.Then, Merge: t.Merge, Push: t.Push, AllowEmpty: t.AllowEmpty,
			Rounds: t.Rounds, Patience: t.Patience, CheckTimeout: t.CheckTimeout, MaxTime: t.MaxTime, MaxTokens: t.MaxTokens,
		})
	}
	return request
}

type taskArgs struct {
	Task string `json:"task" jsonschema:"A task's name or taskId"`
}

type retryTaskArgs struct {
	taskArgs
	On []bus.Machine `json:"on,omitempty" jsonschema:"Start a task that was added with on again from the base, on one of these machines or on any"`
}

type taskSelectionArgs struct {
	Tasks []string `json:"tasks,omitempty" jsonschema:"Names or taskIds"`
	All   bool     `json:"all,omitempty" jsonschema:"Every task that this machine owns or has sent, instead of tasks"`
}

type listTasksArgs struct {
	All     bool        `json:"all,omitempty" jsonschema:"Include those that ended over a day ago"`
	Machine bus.Machine `json:"machine,omitempty" jsonschema:"Only this machine's"`
	Limit   count       `json:"limit,omitempty" jsonschema:"How many of the latest to return. Default: 20"`
}

type waitTasksArgs struct {
	taskSelectionArgs
	ReturnOnWaiting bool         `json:"return_on_waiting,omitempty" jsonschema:"Stop waiting when a task needs a person or an answer"`
	Timeout         bus.Duration `json:"timeout,omitempty" jsonschema:"Stop waiting after this long, such as 90s or 2h; the tasks go on. Default: 50s"`
}

func (a waitTasksArgs) timeout() bus.Duration { return a.Timeout }

type pauseTasksArgs struct {
	taskSelectionArgs
	Resume bool `json:"resume,omitempty" jsonschema:"Undo a pause"`
}

type taskList struct {
	Tasks   []bus.Task `json:"tasks"`
	HasMore bool       `json:"hasMore" jsonschema:"Some are left out, and next says how to get them"`
}

type taskPage struct {
	taskList
	Warnings []string        `json:"warnings,omitempty" jsonschema:"Why the list is partial"`
	Choices  bus.TaskChoices `json:"choices" jsonschema:"The names of commands and agent profiles that add_tasks takes"`
}

func (taskPage) keepsEnd() bool { return true }

type taskLog bus.TaskLog

func (taskLog) keepsEnd() bool { return true }

func (s *server) addTaskTools() {
	add(s, tool{"add_tasks", "Hand out tasks", prompts,
		"Adds tasks, all or none. Each gets a branch, a worktree and a new worker, and ccbus sees it through to a checked commit. " +
			"You are woken when each is final, so you can end your turn. A repeat of the call adds nothing. " +
			"setup, check and then are names that the user has configured, never shell text; list_tasks gives those and the agent profiles.",
	}, s.addTasks)

	add(s, tool{"list_tasks", "List tasks", reads,
		"Lists the latest tasks of all machines, oldest first, and the names of commands and agent profiles that add_tasks takes.\n" + taskStates,
	}, func(ctx context.Context, c *bus.Client, in listTasksArgs) (page taskPage, err error) {
		all, err := c.TaskList(ctx, bus.TasksRequest{All: in.All, Machine: in.Machine})
		if page.Warnings = all.Warnings; err == nil {
			page.Tasks, page.HasMore = latest(all.Tasks, in.Limit)
			page.Choices, err = c.TaskChoices(ctx)
		}
		return page, err
	})

	add(s, tool{"get_task", "Get a task", reads,
		"Gives one task with its definition and its log, which has the output of its checks.",
	}, func(ctx context.Context, c *bus.Client, in taskArgs) (taskLog, error) {
		log, err := c.TaskLog(ctx, in.Task)
		return taskLog(log), err
	})

	add(s, tool{"wait_for_tasks", "Wait for tasks", reads,
		"Waits until each task is final, or is blocked by one that has failed. Unless all are done, that is an error that has the tasks.",
	}, s.waitForTasks)

	add(s, tool{"cancel_task", "Cancel a task", withdraws,
		"Stops a task's worker. Its work stays, and retry_task goes on from it.",
	}, func(ctx context.Context, c *bus.Client, in taskArgs) (bus.Task, error) {
		return c.CancelTask(ctx, in.Task)
	})

	add(s, tool{"retry_task", "Retry a task", prompts,
		"Has a failed or cancelled task go on from its work, with its rounds and limits anew.",
	}, func(ctx context.Context, c *bus.Client, in retryTaskArgs) (bus.Task, error) {
		return c.RetryTaskOn(ctx, in.Task, in.On...)
	})

	add(s, tool{"pause_tasks", "Pause or resume tasks", records,
		"Has tasks start and land nothing more; their open turns go on. With resume, they go on again.",
	}, func(ctx context.Context, c *bus.Client, in pauseTasksArgs) (list taskList, err error) {
		change := c.PauseTasks
		if in.Resume {
			change = c.ResumeTasks
		}
		list.Tasks, err = change(ctx, bus.TaskSelection(in.taskSelectionArgs))
		return list, err
	})
}

// addTasks asks for notices only if the caller is a session, which alone can get them.
func (s *server) addTasks(ctx context.Context, c *bus.Client, in addTasksArgs) (added bus.AddedTasks, err error) {
	_, err = c.Get(ctx, bus.Self)
	unheard := errors.Is(err, bus.ErrUnknownSession) && !in.NoNotify
	in.NoNotify = in.NoNotify || unheard
	if added, err = c.AddTasks(ctx, in.request()); err == nil && unheard {
		added.Warnings = append(added.Warnings, "you run in no session that ccbus knows, so nothing will wake you; call wait_for_tasks")
	}
	return added, err
}

func (s *server) waitForTasks(ctx context.Context, c *bus.Client, in waitTasksArgs) (list taskList, err error) {
	list.Tasks, err = c.WaitTasks(ctx, bus.WaitTasksRequest{
		TaskSelection: bus.TaskSelection(in.taskSelectionArgs), ReturnOnWaiting: in.ReturnOnWaiting, Timeout: s.limit(ctx, in),
	})
	if errors.Is(err, bus.ErrTaskFailed) {
		err = advised{err, "Call get_task for what went wrong, and retry_task to go on from the work."}
	}
	return list, err
}
