package simworker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
)

// pace is how often a waiting step looks for its file, and a looping one runs a tool.
const pace = 50 * time.Millisecond

// player plays one task's script. What it has heard says how far it has come, so it keeps nothing in memory.
type player struct {
	account Account
	task    string
}

// next is a [claudesim.Model].
func (p player) next(prompt claudesim.Prompt) (played claudesim.Turn) {
	script, scriptErr := readAll[Turn](p.account.file(p.task, "script"))
	heard, heardErr := p.account.Heard(p.task)
	if err := errors.Join(scriptErr, heardErr, appendTo(p.account.file(p.task, "heard"), adapters.Unmarked(prompt.Body()))); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return claudesim.Turn{claudesim.ServerError()}
	}
	if len(heard) < len(script) {
		for _, step := range script[len(heard)] {
			played = append(played, step.play(prompt))
		}
	}
	return played
}

func (s Step) play(prompt claudesim.Prompt) claudesim.Step {
	switch s.Do {
	case reply:
		return claudesim.Reply(s.Text)
	case think:
		return claudesim.Think(claudesim.For(s.For))
	case await:
		return claudesim.Tool(untilExists(s.Path))
	case permission:
		return claudesim.Permission(untilExists(s.Path))
	case limit:
		return claudesim.UsageLimit(prompt.At.Add(s.For))
	case fail:
		return claudesim.ServerError()
	case loop:
		return claudesim.Repeat(claudesim.Tool(claudesim.For(pace)))
	default:
		return claudesim.Tool(func(ctx context.Context) {
			if err := s.act(ctx, prompt); err != nil {
				fmt.Fprintf(os.Stderr, "%s: %v\n", s.Do, err)
			}
		})
	}
}

// act carries out a step that has an effect outside the session.
func (s Step) act(ctx context.Context, prompt claudesim.Prompt) error {
	message, _ := adapters.ReadMark(prompt.Body())
	switch s.Do {
	case write:
		return errors.Join(os.MkdirAll(filepath.Dir(s.Path), 0o755), os.WriteFile(s.Path, []byte(s.Text), 0o644))
	case commit:
		return errors.Join(call(ctx, "git", "add", "--all"), call(ctx, "git", "commit", "--quiet", "--message", s.Text))
	case git:
		return call(ctx, "git", s.Args...)
	case ask:
		return call(ctx, "ccbus", "nack", string(message.ID), "--question", s.Text)
	case decline:
		return call(ctx, "ccbus", "nack", string(message.ID), "--reason", s.Text)
	case die:
		fmt.Fprintln(os.Stderr, "The script has this worker die.")
		os.Exit(1)
	}
	return errors.New("there is no such step")
}

func call(ctx context.Context, program string, args ...string) error {
	if out, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func untilExists(path string) claudesim.Wait {
	return func(ctx context.Context) {
		for _, err := os.Stat(path); err != nil && ctx.Err() == nil; _, err = os.Stat(path) {
			claudesim.For(pace)(ctx)
		}
	}
}
