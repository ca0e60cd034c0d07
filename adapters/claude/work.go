package claude

import (
	"context"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
)

// headlessArgs make the client wait for messages with no terminal, for as long as its input stays open.
var headlessArgs = []string{"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"}

// refusedArgs would give a worker another session or folder, or leave it without an inbox or a transcript.
var refusedArgs = []string{
	"-p", "--print", "--input-format", "--output-format", "-r", "--resume", "-c", "--continue", "--session-id", "--fork-session",
	"--from-pr", "--teleport", "--cloud", "--environment", "--desktop", "--bg", "--background", "-w", "--worktree", "--tmux",
	"--bare", "--restricted", "--no-session-persistence", "-h", "--help", "-v", "--version",
}

// resumeWhole keeps the client from asking whether to resume an old and long session from a summary.
const resumeWhole = "CLAUDE_CODE_RESUME_THRESHOLD_MINUTES=100000000"

func checkArgs(job adapters.Job) error {
	return job.CheckArgs(refusedArgs, []string{"--system-prompt", "--append-system-prompt", "--name", "-n"})
}

// Work implements [adapters.Worker]. A session that has no transcript yet is started anew under its id.
func (*Adapter) Work(ctx context.Context, job adapters.Job) error {
	if err := checkArgs(job); err != nil {
		return err
	}
	args := []string{"--session-id", string(job.Session), "--name", job.Name}
	job.Env = inAccount(Declaration.Unmarked(job.Env), job.Account)
	if job.Resume {
		look := new(tail.Look)
		own := transcripts{roots: below([]string{job.Account}, "projects")}
		if own.locate(look, job.Session, "").path != "" {
			args[0], job.Env = "--resume", job.Env.With(resumeWhole)
		}
		if err := look.Err(); err != nil {
			return err
		}
	}
	if !job.Terminal {
		args = append(args, headlessArgs...)
	}
	return job.Run(ctx, slices.Concat(args, job.Args)...)
}
