package copilot

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// task is a shell or a subagent that will wake the session when it ends.
type task struct {
	ID    events.Digest `msgpack:"i"`
	Agent bool          `msgpack:"a,omitempty"`
	Since events.Time   `msgpack:"s"`
	// Detached: the client calls itself idle while this shell runs.
	Detached bool `msgpack:"d,omitempty"`
}

// Only the last line of a tool's result says that its shell is still running. Every line that shellRuns
// matches contains shellMark, so a result without shellMark starts no task and need not be decoded.
const shellMark = "with shellId: "

var (
	shellRuns  = regexp.MustCompile(`^<command (?:started in (?:detached )?background with shellId: ([^ >]+)>|with shellId: ([^ >]+) (?:moved to background|is still running))`)
	shellEnded = regexp.MustCompile(`^<(?:(?:detached )?command with )?(?:shellId|id): ([^ >]+) (?:completed|stopped|had already|has already|was cancelled)`)
)

func (t *tracker) trackTasks(r *record) {
	d := &r.data
	switch r.Type {
	case subagentStarted, userMessage:
		// A message to a subagent that has finished makes it work again.
		if r.AgentID != "" {
			t.addTask(task{ID: r.agent(), Agent: true, Since: r.at})
		}
	case subagentCompleted, subagentFailed:
		t.dropTask(r.agent())
	case notification:
		t.dropTask(events.DigestOf(cmp.Or(d.Kind.AgentID, d.Kind.ShellID)))
	case toolComplete:
		text := strings.TrimSpace(d.Result.Content)
		last := text[strings.LastIndexByte(text, '\n')+1:]
		if r.delegated() || !strings.HasPrefix(last, "<") {
			return
		}
		if m := shellRuns.FindStringSubmatch(last); m != nil {
			t.addTask(task{ID: events.DigestOf(m[1] + m[2]), Since: r.at, Detached: strings.Contains(m[0], "in detached")})
		} else if m := shellEnded.FindStringSubmatch(last); m != nil {
			t.dropTask(events.DigestOf(m[1]))
		}
	}
}

func (t *tracker) addTask(k task) {
	// A later result about a running shell does not repeat that the shell is detached.
	k.Detached = k.Detached || slices.ContainsFunc(t.Tasks, func(old task) bool { return old.ID == k.ID && old.Detached })
	t.dropTask(k.ID)
	if len(t.Tasks) < maxTracked {
		t.Tasks = append(t.Tasks, k)
	}
}

func (t *tracker) dropTask(id events.Digest) {
	t.Tasks = slices.DeleteFunc(t.Tasks, func(k task) bool { return k.ID == id })
}

func (t *tracker) hasTask(detached bool) bool {
	return slices.ContainsFunc(t.Tasks, func(k task) bool { return k.Detached == detached })
}
