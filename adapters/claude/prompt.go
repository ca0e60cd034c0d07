package claude

import (
	"cmp"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// The registry says that a prompt is open, but not what about. That is one of the tool calls which have no result
// yet, in the transcript or in a subagent's. The client writes those a little later than the registry.
const (
	// promptLag is how long a session stays busy at a prompt whose call is not clear yet, so that its first report names the tool.
	promptLag = time.Second
	// promptRecheck is how often the files are read meanwhile, since no event comes from a subagent's.
	promptRecheck = 100 * time.Millisecond
)

// describeWait fills in what a waiting process wants.
func (o *observation) describeWait(p *events.Presence, h *host) {
	wait := o.tracker.Wait(h.WaitingFor)
	// A worker's request is about a call of another process.
	if asks := wait.Kind == events.WaitPermission || wait.Kind == events.WaitQuestion; asks && h.WaitingFor != "worker request" {
		calls := o.openCalls(h.StartedAt)
		if age := o.Now.Sub(h.StatusAt); len(calls) != 1 && age >= 0 && age < promptLag {
			o.LookAgainIn(promptRecheck)
			p.Activity = events.Busy
			return
		}
		if wait.Kind == events.WaitPermission {
			wait = adapters.PermissionWait(calls...)
		} else if i := slices.IndexFunc(calls, func(c adapters.OpenCall) bool { return c.Tool == "AskUserQuestion" }); i >= 0 {
			wait.Preview = events.Preview(calls[i].About)
		} else {
			wait.Preview = adapters.PermissionWait(calls...).Preview
		}
	}
	wait.Since = h.StatusAt
	p.Activity, p.Wait = events.Blocked, wait
}

// openCalls returns the calls since a time that have no result, but for those whose subagent has started.
func (o *observation) openCalls(since events.Time) []adapters.OpenCall {
	calls := map[string]adapters.OpenCall{}
	if o.tracker.Turn != nil {
		maps.Copy(calls, lastCalls(o.Look, o.file.path, since))
	}
	var started []string
	_ = filepath.WalkDir(filepath.Join(strings.TrimSuffix(o.file.path, transcriptSuffix), "subagents"), func(path string, _ fs.DirEntry, err error) error {
		o.Look.Note(err)
		switch {
		case o.file.path == "" || events.At(o.Look.Stamp(path).Time()) < since:
		case strings.HasSuffix(path, transcriptSuffix):
			maps.Copy(calls, lastCalls(o.Look, path, since))
		case strings.HasSuffix(path, ".meta.json"):
			var meta struct {
				Call string `json:"toolUseId"`
			}
			data, err := tail.ReadSmall(path)
			if o.Look.Note(err); json.Unmarshal(data, &meta) == nil {
				started = append(started, meta.Call)
			}
		}
		return nil
	})
	maps.DeleteFunc(calls, func(id string, _ adapters.OpenCall) bool { return slices.Contains(started, id) })
	return slices.SortedFunc(maps.Values(calls), func(a, b adapters.OpenCall) int {
		return cmp.Or(cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.About, b.About))
	})
}

// lastCalls returns, by id, the calls without a result in the model's last answer in a transcript.
// Each call is a record of its own, and the records of one answer have one message id.
func lastCalls(look *tail.Look, path string, since events.Time) map[string]adapters.OpenCall {
	var r record.Record
	ending := func(visit func(answer string) (found bool)) {
		look.Note(tail.Ending(path, func(line []byte) (found bool) {
			for _, whole := range r.All(line) {
				found = whole && visit(r.Get("message").Get("id").Text()) || found
			}
			return found
		}))
	}
	var last string
	ending(func(answer string) bool {
		if r.Type.Is("assistant") {
			last = strings.Clone(answer)
		}
		return r.Type.Is("assistant")
	})
	calls, ended := map[string]adapters.OpenCall{}, map[string]bool{}
	ending(func(answer string) bool {
		for _, b := range r.Message.Blocks {
			if b.Type.Is("tool_result") {
				ended[strings.Clone(b.CallID.Text())] = true
			} else if b.Type.Is("tool_use") && answer == last && events.At(r.Timestamp.Time()) >= since {
				about := cmp.Or(b.Input.Get("questions").First().Get("question").Text(),
					b.Input.Get("command").Text(), b.Input.Get("file_path").Text(), b.Input.Get("url").Text())
				calls[strings.Clone(b.ID.Text())] = adapters.OpenCall{Tool: strings.Clone(b.Name.Text()), About: strings.Clone(about)}
			}
		}
		return r.Type.Is("assistant") && answer != last
	})
	maps.DeleteFunc(calls, func(id string, _ adapters.OpenCall) bool { return ended[id] })
	return calls
}
