package mcpserver

import (
	"encoding/json"
	"slices"
)

var (
	// internalFields are of no use to a model.
	internalFields = []string{"revision", "hasPrivateName"}
	// quietFields say nothing when they are false, 0 or empty. None of them can be null.
	quietFields = []string{
		"after", "aliases", "backgroundPending", "isArchived", "isBlocked", "isPaused", "isRemote", "isSealed", "isUnanswered", "needsPerson",
		"queuedMessagesCount", "unansweredCount", "warnings",
	}
	// sessionDetails are left out of a session in a list. get_session has them.
	sessionDetails = []string{
		"clientVersion", "createdAt", "drainedGeneration", "effort", "entrypoint", "isProcessing", "isRunning", "lastCompletedAt",
		"lastProcessedMessageId", "originCwd", "pid", "queueGeneration", "sourceBranch", "tokens", "worktreePath",
	}
	// taskDetails are left out of a task in a list. get_task has them.
	taskDetails = []string{"attempts", "createdAt", "head", "machine", "rounds", "settledAt", "tokens", "worktree"}
)

// compact returns a copy of a JSON value without the fields that are null or tell a model nothing.
func compact(value any, inList bool) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = compact(item, true)
		}
		return list
	case object:
		row, isTask := inList && value["queueGeneration"] != nil, value["isBlocked"] != nil
		fields := object{}
		for name, field := range value {
			switch {
			case field == nil, slices.Contains(internalFields, name), isEmpty(field) && slices.Contains(quietFields, name):
			case row && slices.Contains(sessionDetails, name), row && name == "queueIsExact" && field == true:
			case isTask && (name == "history" || inList && slices.Contains(taskDetails, name)):
			default:
				fields[name] = compact(field, false)
			}
		}
		return fields
	}
	return value
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	return isList && len(list) == 0 || value == false || value == json.Number("0")
}
