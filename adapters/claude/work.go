package claude

import (
	"context"
	"slices"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
)

// headlessArgs make the client wait for messages with no terminal, for as long as its input stays open.
var headlessArgs = []string{"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"}

// Work implements [adapters.Worker].
func (*Adapter) Work(ctx context.Context, job adapters.Job) error {
	args := []string{"--session-id", string(job.Session), "--name", job.Name}
	if job.Resume {
		look := new(tail.Look)
		own := transcripts{roots: below([]string{job.Account}, "projects")}
		if own.locate(look, job.Session, "").path != "" {
			args[0] = "--resume"
		}
		if err := look.Err(); err != nil {
			return err
		}
	}
	if !job.Terminal {
		args = append(args, headlessArgs...)
	}
	job.Env = inAccount(job.Env, job.Account)
	return job.Run(ctx, slices.Concat(args, job.Args)...)
}

// Foresee implements [adapters.Worker].
func (*Adapter) Foresee(job adapters.Job) []string {
	if _, err := job.Program(); err != nil {
		return []string{err.Error()}
	}
	return nil
}
