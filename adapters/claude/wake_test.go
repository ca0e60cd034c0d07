package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

// hosted writes records as a process with an entrypoint does.
type hosted struct {
	*rig
	entrypoint string
}

func (h hosted) record(kind, fields string) {
	h.write(h.line(claudesim.Version, kind, fmt.Sprintf(`"entrypoint":%q,%s`, h.entrypoint, fields)))
}

func (h hosted) prompt(mode, cwd string) {
	h.record("user", fmt.Sprintf(`"turnOrigin":"sdk","permissionMode":%q,"cwd":%q,%s`, mode, cwd, said("work")))
}

func (h hosted) tool(name, result string) {
	h.record("assistant", fmt.Sprintf(`"message":{"model":"m","stop_reason":"tool_use","content":[{"type":"tool_use","id":"t","name":%q}]}`, name))
	h.record("assistant", `"message":{"model":"m","stop_reason":"tool_use","content":[{"type":"tool_use","id":"other","name":"Glob"}]}`)
	h.record("user", `"message":{"content":[{"type":"tool_result","tool_use_id":"t"}]},`+result)
}

func (h hosted) reply(fields string) {
	h.record("assistant", fields+`"message":{"model":"answering","stop_reason":"end_turn","content":"done"}`)
}

func (h hosted) stamp(mode string) {
	h.write(fmt.Sprintf(`{"type":"permission-mode","permissionMode":%q}`+"\n", mode))
}

func denial(kind, source, code string) string {
	return fmt.Sprintf(`"toolDenialKind":%q,"permissionDecision":{"decision":"reject","source":%q,"reasonCode":%q}`, kind, source, code)
}

func TestATurnThatLackedAPersonForAToolNeedsInput(t *testing.T) {
	unanswered := denial("user-rejected", "config", "unknown")
	for name, c := range map[string]struct{ entrypoint, tool, result, denied string }{
		"nobody to ask":         {"sdk-cli", "Write", unanswered, "Write"},
		"an older client":       {"sdk-cli", "Bash", `"toolDenialKind":"user-rejected"`, "Bash"},
		"a program as the host": {"sdk-ts", "Bash", unanswered, "Bash"},
		"told not to ask":       {"sdk-cli", "Bash", denial("permission-rule", "config", "mode:dontAsk"), "Bash"},
		"auto mode":             {"sdk-cli", "Bash", denial("automode-unavailable", "config", "classifier:auto-mode:unavailable"), "Bash"},
		"a question":            {"sdk-cli", "AskUserQuestion", `"toolCallEnded":"target_unavailable"`, "AskUserQuestion"},
		"in a subagent":         {"sdk-cli", "Agent", `"toolUseResult":{"status":"completed","agentId":"kid"}`, "Edit"},
		"another subagent":      {"sdk-cli", "Agent", `"toolUseResult":{"status":"completed","agentId":"other"}`, ""},
		"an unknown tool":       {"sdk-cli", "Fly", `"toolCallEnded":"target_unavailable"`, ""},
		"a deny rule":           {"sdk-cli", "Bash", denial("permission-rule", "config", "rule:userSettings"), ""},
		"a hook":                {"sdk-cli", "Bash", denial("permission-rule", "hook", "hook:PreToolUse"), ""},
		"the host's user":       {"sdk-ts", "Bash", denial("user-rejected", "user_reject", ""), ""},
		"in a terminal":         {"cli", "Bash", `"toolDenialKind":"user-rejected"`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := hosted{newRig(t), c.entrypoint}
			h.tool("Edit", unanswered)
			kid := filepath.Join(strings.TrimSuffix(h.path(), ".jsonl"), "subagents", "agent-kid.jsonl")
			h.put(kid, livetest.Read(t, h.path()))
			h.put(h.path(), "")

			h.process(map[string]any{"entrypoint": c.entrypoint, "status": "busy"})
			h.prompt("default", "/p")
			h.look(0)
			h.tool(c.tool, c.result)
			h.look(0)
			h.tool("Read", `"toolUseResult":{}`)
			h.reply("")
			h.prompt("default", "/p")
			h.reply("")
			h.prompt("default", "/p")
			h.look(time.Minute)
			if c.denied == "" {
				h.want("work acked", "work acked", "work processing")
				return
			}
			h.want("work nacked needs_input", "work acked", "work processing")
			if got := h.state.Receipts(id)[0].Detail; !strings.Contains(string(got), " "+c.denied+" ") {
				t.Errorf("the detail %q does not name %s", got, c.denied)
			}
		})
	}
}

// The client writes a subagent's records later than the result that it hands to its parent.
func TestADenialCountsThoughTheSubagentsTranscriptLags(t *testing.T) {
	for name, c := range map[string]struct {
		written bool
		want    string
	}{"it is written before the turn ends": {true, "needs_input"}, "the next turn starts first": {false, "unconfirmed"}} {
		t.Run(name, func(t *testing.T) {
			h := hosted{newRig(t), "sdk-cli"}
			delegate := func(to string) {
				h.tool("Agent", fmt.Sprintf(`"toolUseResult":{"status":"completed","agentId":%q,"totalToolUseCount":1}`, to))
			}
			cut := func() string {
				defer h.put(h.path(), "")
				return livetest.Read(t, h.path())
			}
			h.tool("Edit", denial("user-rejected", "config", "unknown"))
			inner := cut()
			delegate("inner")
			outer := cut()

			h.process(map[string]any{"entrypoint": "sdk-cli", "status": "busy"})
			h.prompt("default", "/p")
			delegate("outer")
			h.reply("")
			h.ahead = time.Until(h.last)
			if h.look(0); c.written {
				folder := filepath.Join(strings.TrimSuffix(h.path(), ".jsonl"), "subagents")
				h.put(filepath.Join(folder, "agent-outer.jsonl"), outer)
				h.put(filepath.Join(folder, "agent-inner.jsonl"), inner)
			}
			h.prompt("default", "/p")
			h.look(-time.Minute) // However slow the test is, no quiet period has passed.
			h.want("work nacked "+c.want, "work processing")
		})
	}
}

func TestAWakeResumesASessionAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		history      func(terminal, headless hosted, home string)
		folder, want string
	}{
		"its mode, model and effort": {func(h, _ hosted, home string) {
			h.prompt("acceptEdits", home)
			h.reply(`"requestedModel":"asked[1m]","effort":"low",`)
		}, "", "acceptEdits --model asked[1m] --effort low"},
		"a mode chosen after the last prompt": {func(h, _ hosted, home string) {
			h.prompt("acceptEdits", home)
			h.reply("")
			h.stamp("plan")
		}, "", "plan --model answering"},
		"not a mode that a headless run only repeats": {func(h, p hosted, home string) {
			h.stamp("acceptEdits")
			h.prompt("acceptEdits", home)
			p.prompt("plan", home)
			p.stamp("acceptEdits")
		}, "", "plan"},
		"not a mode that skips permissions": {func(h, _ hosted, home string) { h.prompt("bypassPermissions", home) }, "", "default"},
		"not an unknown mode":               {func(h, _ hosted, home string) { h.prompt("anythingGoes", home) }, "", "default"},
		"not the folder of its shell": {func(h, _ hosted, home string) {
			h.prompt("auto", home)
			h.tool("Bash", fmt.Sprintf(`"cwd":%q`, filepath.Join(home, "sub")))
			h.prompt("auto", filepath.Join(home, "sub"))
		}, "", "auto --model m"},
		"the folder that it was moved to": {func(h, _ hosted, home string) {
			h.prompt("auto", home)
			h.write(fmt.Sprintf(`{"type":"relocated","relocatedCwd":%q}`+"\n", filepath.Join(home, "sub")))
		}, "sub", "auto"},
		"the folder that it was resumed in": {func(h, _ hosted, home string) {
			h.prompt("auto", home)
			h.prompt("auto", filepath.Join(home, "sub"))
		}, "sub", "auto"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			livetest.Must(t, os.Mkdir(r.box.Path("sub"), 0o700))
			c.history(hosted{r, "cli"}, hosted{r, "sdk-cli"}, r.box.Home)
			r.look(time.Minute)
			_, stored := r.state.Cursor(id)
			known, err := driver.Decode[cursor](stored)
			livetest.Must(t, err)
			run, err := r.adapter.resumption(events.Delivery{To: id}, &known, nil)
			livetest.Must(t, err)
			_, got, _ := strings.Cut(strings.Join(run.Args, " "), " --permission-mode ")
			if got != c.want || run.Dir != filepath.Join(r.box.Home, c.folder) {
				t.Errorf("it is woken in %s with %q, want %q", run.Dir, run.Args, c.want)
			}
		})
	}
}

func TestAnEndedSessionsFolderIsNotItsShells(t *testing.T) {
	h := hosted{newRig(t), "cli"}
	h.prompt("default", "/p")
	h.tool("Bash", `"cwd":"/p/nested"`)
	h.reply(`"cwd":"/p/nested",`)
	h.prompt("default", "/p/nested")
	h.reply(`"cwd":"/p/nested",`)
	if got := h.look(time.Minute).Cwd; got != "/p" {
		t.Errorf("its folder is %s", got)
	}
}
