package claude

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
)

func TestAPermissionPromptNamesItsToolOnlyIfThereIsNoDoubt(t *testing.T) {
	r := newRig(t)
	entry, _ := r.process(map[string]any{"status": "waiting", "waitingFor": "permission prompt"})
	call := func(answer, id, tool, input string) string {
		return r.line(claudesim.Version, "assistant", fmt.Sprintf(`"message":{"id":%q,"content":[{"type":"tool_use","id":%q,"name":%q,"input":{%s}}]}`, answer, id, tool, input))
	}
	result := func(id string) string {
		return r.line(claudesim.Version, "user", fmt.Sprintf(`"message":{"content":[{"type":"tool_result","tool_use_id":%q,"content":%q}]}`, id, strings.Repeat("long ", 20_000)))
	}
	want := func(tool, preview bus.Text) {
		t.Helper()
		if w := r.look(0).WaitingFor; w == nil || w.Tool != tool || w.Preview != preview {
			t.Errorf("it waits for %+v, want %q and %q", w, tool, preview)
		}
	}
	r.Prompt(r.at(), claudesim.Typed("work"))
	r.write()
	want("", "")
	r.write(call("m1", "a", "Bash", `"command":"ls"`), call("m1", "b", "Bash", `"command":"git push"`))
	want("Bash", "one of: Bash: git push | Bash: ls")
	r.write(call("m1", "c", "Read", `"file_path":"/x"`), result("a"))
	want("", "one of: Bash: git push | Read: /x")
	r.write(result("c"))
	want("Bash", "Bash: git push")

	r.write(result("b"), call("m2", "d", "Agent", ""))
	want("Agent", "Agent")
	agents := filepath.Join(strings.TrimSuffix(r.path(), transcriptSuffix), "subagents")
	r.put(filepath.Join(agents, "agent-1.meta.json"), `{"toolUseId":"d"}`)
	r.put(filepath.Join(agents, "agent-0.jsonl"), call("m3", "e", "Edit", "")+result("e"))
	want("", "")

	// The registry is ahead of the transcript.
	r.change(entry, map[string]any{"statusUpdatedAt": time.Now().UnixMilli()})
	if s := r.look(0); s.ExecutionState != bus.Running && s.WaitingFor.Since.Add(promptLag).After(time.Now()) {
		t.Errorf("a prompt is reported before its call is on disk: %+v", s.WaitingFor)
	}
	r.put(filepath.Join(agents, "agent-1.jsonl"), call("m4", "f", "Write", `"file_path":"/y"`))
	want("Write", "Write: /y")
}
