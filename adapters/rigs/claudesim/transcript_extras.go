package claudesim

import "time"

// SecondTerminal returns the transcript of a second process, which resumes the session
// now while the first goes on. n tells the second terminals of one session apart.
func (t *Transcript) SecondTerminal(n int) *Transcript {
	other := *t
	other.lines, other.ids, other.resumed = nil, n<<20, true
	return &other
}

// Goal starts a turn with /goal. The turn's origin and position are on the record of the command's output.
func (t *Transcript) Goal(at time.Time, condition string) {
	t.repair(at)
	t.promptID, t.turnStart = t.newID(), at
	t.place.position.TurnIndex++
	t.user(at, encode("<command-name>/goal</command-name>\n<command-message>goal</command-message>\n<command-args>"+condition+"</command-args>"), userRecord{})
	t.user(at, encode("<local-command-stdout>Goal set: "+condition+"</local-command-stdout>"), userRecord{TurnOrigin: OriginHuman, TurnPosition: &t.place.position})
	t.user(at, encode("Work towards the goal (simulated)."), userRecord{IsMeta: true})
}

// ForkedSkill records a command whose skill a background subagent runs, and returns its task id for TaskFinished.
func (t *Transcript) ForkedSkill(at time.Time, name string) string {
	id := "a" + t.newID()[:8]
	t.user(at, encode("/"+name), userRecord{Origin: &originField{Kind: "human"}})
	t.system(at, systemRecord{
		Subtype: "local_command", Level: "info",
		Content: "<local-command-stdout>Started.</local-command-stdout>\n" + `<forked-skill-launch>{"agentId":"` + id + `"}</forked-skill-launch>`,
	})
	t.awaitsReply = false
	return id
}

// GoalWakeUp is the prompt that follows a turn in which a goal was set.
func GoalWakeUp(condition string) Message {
	return Message{Origin: OriginContinuation, Text: "Goal set: " + condition}
}

// Teammate starts a turn with a message from the session's agent team. The record names no origin.
func (t *Transcript) Teammate(at time.Time, name, text string) {
	t.repair(at)
	t.turnStart = at
	t.place.position.TurnIndex++
	t.user(at, encode("Another Claude session sent a message:\n<teammate-message teammate_id=\""+name+"\" color=\"blue\">\n"+text+
		"\n</teammate-message>\n\nThis came from another Claude session (simulated)."), userRecord{TurnPosition: &t.place.position})
}

// SpawnTeammate records the start of a teammate. While a teammate is at work, a terminal does not mark the end of a turn.
func (t *Transcript) SpawnTeammate(at time.Time, name string) {
	t.callTool(at, "Agent", encode(map[string]string{"name": name}))
	t.toolResult(at, "Spawned.", userRecord{ToolUseResult: encode(map[string]string{"status": "teammate_spawned", "agentId": "a" + name})})
}

// Aside records text that the client itself gives the model, and hides from the user.
func (t *Transcript) Aside(at time.Time, text string) {
	t.repair(at)
	t.user(at, encode(text), userRecord{IsMeta: true})
}

// Novel adds a record to the conversation whose type no release of the client has written.
func (t *Transcript) Novel(at time.Time) {
	r := systemRecord{Type: "novel"}
	r.recordHead, r.recordTail = t.link(at)
	t.add(encode(r))
}

// BackgroundCall records an MCP call that takes so long that it goes on in the background,
// and returns its task id for TaskFinished. The registry does not show such a task.
func (t *Transcript) BackgroundCall(at time.Time, server, tool string) string {
	id := "k" + t.newID()[:8]
	t.callTool(at, "mcp__"+server+"__"+tool, encode(struct{}{}))
	words := encode([]block{{Type: "text", Text: `MCP tool "` + server + "/" + tool + `" was moved to the background as task ` + id + " (simulated)."}})
	t.user(at, encode([]block{{ToolUseID: t.openTool, Type: "tool_result", Content: words}}), userRecord{ToolUseResult: words})
	t.openTool = ""
	return id
}

// TaskStopped records a person stopping a background task. The task's notification joins the queue, but starts no turn.
func (t *Transcript) TaskStopped(at time.Time, taskID string) {
	t.queue(at, queueRecord{Operation: "enqueue", Content: TaskFinished(taskID).Text, StoppedTask: taskID})
}
