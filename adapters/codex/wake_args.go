package codex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/ccbus/ccbus/events"
)

// awaitTools has Codex wait for its MCP servers. It would otherwise begin the turn without the tools of any that takes over
// a second to start. Codex records the prompt only afterwards, so the wait must be well within the minute that a wake has to show it.
const awaitTools = "mcp_optional_startup_grace_ms=20000"

// resumeArgs resume a thread as it was, but for what a profile's arguments say. Left to itself, `codex exec` takes the
// sandbox and the model from config.toml. It refuses a flag that is given twice, so what the profile decides is left out.
func (c *cursor) resumeArgs(id events.SessionID, home string, profile []string) []string {
	own, decided := forExec(home, profile)
	restored := c.Permissions.args()
	if decided["sandbox_mode"] || decided["default_permissions"] {
		restored = nil
	}
	if c.Profile.Model != "" && !decided["model"] {
		restored = append(restored, "-m", c.Profile.Model)
	}
	if c.Profile.Effort != "" {
		restored = append(restored, "-c", "model_reasoning_effort="+asTOML(c.Profile.Effort))
	}
	if c.Provider != "" {
		restored = append(restored, "-c", "model_provider="+asTOML(c.Provider))
	}
	args := []string{"exec", "-c", awaitTools}
	for pair := range slices.Chunk(restored, 2) {
		if key, _, _ := strings.Cut(pair[1], "="); pair[0] != "-c" || !decided[key] {
			args = append(args, pair...)
		}
	}
	return append(append(args, own...), "resume", string(id), "-")
}

// forExec turns arguments of `codex` into those of `codex exec`, and returns the keys of config.toml that they decide.
func forExec(home string, typed []string) (args []string, decided map[string]bool) {
	decided = map[string]bool{}
	for i := 0; i < len(typed); i++ {
		flag, value := splitFlag(typed[i])
		if value == "" && i+1 < len(typed) && slices.Contains([]string{"-a", "--ask-for-approval", "-c", "--config", "-p", "--profile"}, flag) {
			i++
			value = typed[i]
		}
		words := []string{typed[i]}
		switch flag {
		case "--no-alt-screen", "--no-daemon":
			words = nil
		case "--search":
			words = []string{"-c", `web_search="live"`}
		case "-a", "--ask-for-approval":
			words, decided["approval_policy"] = []string{"-c", "approval_policy=" + asTOML(value)}, true
		case "-c", "--config":
			key, _, _ := strings.Cut(value, "=")
			words, decided[strings.TrimSpace(key)] = []string{flag, value}, true
		case "-p", "--profile":
			words = []string{flag, value}
			var layer map[string]any
			data, _ := os.ReadFile(filepath.Join(home, value+".config.toml"))
			_ = toml.Unmarshal(data, &layer) // Codex itself reports a file that is missing or wrong.
			for key := range layer {
				decided[key] = true
			}
		case "-s", "--sandbox", "--approve-for-me", "--full-auto", "--yolo", "--dangerously-bypass-approvals-and-sandbox":
			decided["sandbox_mode"] = true
		case "-m", "--model":
			decided["model"] = true
		case "--oss":
			decided["model"], decided["model_provider"] = true, true
		}
		args = append(args, words...)
	}
	return args, decided
}

// splitFlag takes the value off --flag=value, -f=value or -fvalue.
func splitFlag(arg string) (flag, value string) {
	if len(arg) > 2 && arg[0] == '-' && arg[1] != '-' {
		return arg[:2], strings.TrimPrefix(arg[2:], "=")
	}
	flag, value, _ = strings.Cut(arg, "=")
	return flag, value
}
