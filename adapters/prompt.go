package adapters

import (
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// OpenCall is a tool call that has no result yet. About is its command, file or address, if it has one.
type OpenCall struct{ Tool, About string }

// PermissionWait describes a permission prompt that is about one of some calls. It names
// the tool only if they all have the same, and its preview then lists every call.
func PermissionWait(calls ...OpenCall) events.Wait {
	wait := events.Wait{Kind: events.WaitPermission}
	var texts []string
	for _, call := range calls {
		texts = append(texts, strings.Trim(call.Tool+": "+call.About, ": "))
	}
	if wait.Preview = events.Preview(strings.Join(texts, " | ")); len(calls) > 1 {
		wait.Preview = events.Preview("one of: " + wait.Preview)
	}
	if len(calls) > 0 && !slices.ContainsFunc(calls, func(call OpenCall) bool { return call.Tool != calls[0].Tool }) {
		wait.Tool = events.Preview(calls[0].Tool)
	}
	return wait
}
