package adapters

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// Calls are a turn's latest tool calls. A cursor keeps them because the record of a denial gives only the call's id.
type Calls []call

type call struct {
	ID   events.Digest `msgpack:"i"`
	Tool string        `msgpack:"t"`
}

// maxCalls is more than a model makes at once.
const maxCalls = 32

// Add notes a call that has no result yet.
func (c *Calls) Add(id, tool string) {
	*c = append((*c)[max(len(*c)+1-maxCalls, 0):], call{events.DigestOf(id), events.Preview(tool)})
}

// Tool returns the name of a call's tool, or "" if the call was not noted.
func (c Calls) Tool(id string) string {
	digest := events.DigestOf(id)
	if i := slices.IndexFunc(c, func(each call) bool { return each.ID == digest }); i >= 0 {
		return c[i].Tool
	}
	return ""
}

// Take forgets a call, and returns the name of its tool. That is never empty, even for a call that was not noted.
func (c *Calls) Take(id string) (tool string) {
	digest := events.DigestOf(id)
	if i := slices.IndexFunc(*c, func(each call) bool { return each.ID == digest }); i >= 0 {
		tool = (*c)[i].Tool
		*c = slices.Delete(*c, i, i+1)
	}
	if tool == "" {
		return "(name not recorded)"
	}
	return tool
}
