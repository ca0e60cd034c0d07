package copilot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
)

// refusedArgs would give a worker another session or folder, a prompt, or no session at all.
var refusedArgs = []string{
	"-p", "--prompt", "-i", "--interactive", "-r", "--resume", "--continue", "--session-id", "-n", "--name", "--connect", "--cloud",
	"-C", "-w", "--worktree", "--config-dir", "--acp", "--server", "--headless", "--fleet", "-h", "--help", "-v", "--version",
}

// featuresVariable turns features on for one run. The flag --experimental would be saved in the user's settings.
const featuresVariable = "COPILOT_CLI_ENABLED_FEATURE_FLAGS"

// Work implements [adapters.Worker]. An account that is not set up gets the extension and the MCP server for this run alone.
func (*Adapter) Work(ctx context.Context, job adapters.Job) error {
	if err := errors.Join(job.CheckArgs(refusedArgs, nil), checkExtension(job)); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "ccbus-worker")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	args, env, err := equip(job, dir)
	if err != nil {
		return err
	}
	// --session-id resumes the session if there is one, and then the client refuses a name.
	args = append(args, "--session-id="+string(job.Session))
	if !tail.StampOf((&home{dir: job.Account}).folder(job.Session)).Exists() {
		args = append(args, "--name="+job.Name)
	}
	features := strings.TrimPrefix(job.Env.Get(featuresVariable)+",EXTENSIONS", ",")
	job.Env = Declaration.Unmarked(job.Env).With(append(env, Declaration.DirVariable+"="+job.Account, featuresVariable+"="+features)...)
	return job.Run(ctx, slices.Concat(args, job.Args)...)
}

// installedExtension returns the account's copy of the extension, or "".
func installedExtension(account string) string {
	source, _ := os.ReadFile(filepath.Join(account, "extensions", "ccbus", "extension.mjs")) // The client cannot read it either.
	return strings.ReplaceAll(string(source), "\r\n", "\n")
}

// checkExtension fails if the account has an extension that cannot hold a headless session open. The client would run it
// beside one that can.
func checkExtension(job adapters.Job) error {
	if source := installedExtension(job.Account); !job.Terminal && source != "" && !strings.Contains(source, holdVariable) {
		return fmt.Errorf("%w: the ccbus extension in %s is too old for a headless worker; run `ccbus setup copilot`", adapters.ErrCannotWork, job.Account)
	}
	return nil
}
