package copilot

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/setup"
)

// Only the client's prompt mode applies its arguments and the user's settings without a terminal, and that mode needs a
// prompt and ends with it. So a headless worker is given a placeholder, which a hook refuses before it is recorded or
// reaches the model. Meanwhile the extension registers a background task that never ends, for which the client waits.
const (
	placeholder = "Reply with OK, and wait for the next message."
	// holdVariable names the file that the extension creates once it has registered its task. The file is named after the session.
	holdVariable = "CCBUS_COPILOT_HOLD"
	// longestWait is about the longest wait for a task that the client's timer can count: 23 days.
	longestWait = "COPILOT_TASK_WAIT_TIMEOUT_SECONDS=2000000"

	// In any other prompt the quotes would be escaped, so no message can be taken for the placeholder.
	isPlaceholder = `'"prompt":"` + placeholder + `"'`
	refusal       = `'{"decision":"block","reason":"ccbus: the worker waits for mail"}'`

	bashHook = `case "$(cat)" in *` + isPlaceholder + `*) until [ -e "$` + holdVariable + `" ]; do sleep 0.1; done; echo ` + refusal + `;; esac`

	powerShellHook = `if ([Console]::In.ReadToEnd().Contains(` + isPlaceholder + `)) { ` +
		`while (!(Test-Path -LiteralPath $env:` + holdVariable + `)) { Start-Sleep -Milliseconds 100 }; ` + refusal + ` }`
)

type pluginManifest struct {
	Name  string `json:"name"`
	Hooks string `json:"hooks,omitempty"`
}

type hookFile struct {
	Version int                      `json:"version"`
	Hooks   map[string][]hookCommand `json:"hooks"`
}

type hookCommand struct {
	Type       string `json:"type"`
	Bash       string `json:"bash"`
	PowerShell string `json:"powershell"`
	Timeout    int    `json:"timeoutSec"`
}

type mcpFile struct {
	Servers map[string]mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Tools   []string          `json:"tools"`
	Env     map[string]string `json:"env"`
}

// equip writes to an empty folder what a worker needs beyond its account, and returns the arguments and variables that apply it.
func equip(job adapters.Job, dir string) (args, env []string, err error) {
	manifest, needsPlugin := pluginManifest{Name: "ccbus-worker"}, !job.Terminal
	if installedExtension(job.Account) == "" {
		folder := filepath.Join(dir, "extensions", "ccbus")
		err, needsPlugin = errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "extension.mjs"), []byte(Extension), 0o600)), true
	}
	if !job.Terminal {
		manifest.Hooks = "hooks.json"
		hooks := hookFile{1, map[string][]hookCommand{"userPromptSubmitted": {{"command", bashHook, powerShellHook, 120}}}}
		err = errors.Join(err, writeJSON(filepath.Join(dir, manifest.Hooks), hooks))
		args, env = []string{"--prompt=" + placeholder}, []string{longestWait, holdVariable + "=" + filepath.Join(dir, string(job.Session))}
	}
	if needsPlugin {
		args, err = append(args, "--plugin-dir="+dir), errors.Join(err, writeJSON(filepath.Join(dir, "plugin.json"), manifest))
	}
	var registered struct {
		Servers struct {
			Own *struct{} `json:"ccbus"`
		} `json:"mcpServers"`
	}
	if _ = readSettings(job.Account, "mcp-config.json", &registered); registered.Servers.Own == nil { // The client reports a file that is not valid.
		path := filepath.Join(dir, "servers.json")
		args, err = append(args, "--additional-mcp-config=@"+path), errors.Join(err, writeServer(path, job))
	}
	return args, env, err
}

// writeServer registers the MCP server, as `ccbus setup copilot` would.
func writeServer(path string, job adapters.Job) error {
	server := mcpServer{"local", job.Bus, []string{"mcp"}, []string{"*"}, map[string]string{}}
	for _, name := range append([]string{adapters.WorkerVariable}, setup.FolderVariables...) {
		if value := job.Env.Get(name); value != "" {
			server.Env[name] = value
		}
	}
	return writeJSON(path, mcpFile{map[string]mcpServer{"ccbus": server}})
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
