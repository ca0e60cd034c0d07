package simworker

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Turn is what the worker does about one message. It ends with the reply "ok" unless it has another ending.
// A step that fails is reported on the standard error, and the turn goes on.
type Turn []Step

// Step is one part of a Turn. The functions below make them.
type Step struct {
	Do   action        `json:"do"`
	Path string        `json:"path,omitempty"`
	Text string        `json:"text,omitempty"`
	Args []string      `json:"args,omitempty"`
	For  time.Duration `json:"for,omitempty"`
}

type action string

const (
	write      action = "write"
	commit     action = "commit"
	git        action = "git"
	reply      action = "reply"
	think      action = "think"
	await      action = "await"
	permission action = "permission"
	limit      action = "limit"
	fail       action = "fail"
	ask        action = "ask"
	decline    action = "decline"
	loop       action = "loop"
	die        action = "die"
)

// Write replaces a file of the worktree.
func Write(path, text string) Step { return Step{Do: write, Path: path, Text: text} }

// Commit commits all that is changed or untracked.
func Commit(subject string) Step { return Step{Do: commit, Text: subject} }

// Git runs git in the worktree.
func Git(args ...string) Step { return Step{Do: git, Args: args} }

// Reply is the turn's last text.
func Reply(text string) Step { return Step{Do: reply, Text: text} }

// Think takes time.
func Think(d time.Duration) Step { return Step{Do: think, For: d} }

// Await runs a tool until a file exists.
func Await(path string) Step { return Step{Do: await, Path: path} }

// Permission shows a permission prompt until a file exists.
func Permission(path string) Step { return Step{Do: permission, Path: path} }

// Limit ends the turn at a usage limit, which resets this long after the turn began.
func Limit(resetsIn time.Duration) Step { return Step{Do: limit, For: resetsIn} }

// ServerError ends the turn with an error of the model's server.
func ServerError() Step { return Step{Do: fail} }

// Ask nacks the message with a question, through the ccbus in PATH.
func Ask(question string) Step { return Step{Do: ask, Text: question} }

// Decline nacks the message with a reason, through the ccbus in PATH.
func Decline(reason string) Step { return Step{Do: decline, Text: reason} }

// Loop runs one tool after another for ever, which uses tokens.
func Loop() Step { return Step{Do: loop} }

// Die ends the process at once, as a crash does.
func Die() Step { return Step{Do: die} }

// Account is the config folder of a profile. It has a script for each task, by the task's name.
type Account string

// Script adds turns to a task's script, also while a worker plays it. A new or resumed worker in the same account
// goes on where the last one was. A turn for which the script has nothing only replies.
func (a Account) Script(task string, turns ...Turn) error {
	return appendTo(a.file(task, "script"), turns...)
}

// Heard returns the bodies of the messages that have started a task's turns in this account.
func (a Account) Heard(task string) ([]string, error) { return readAll[string](a.file(task, "heard")) }

func (a Account) file(task, kind string) string {
	return filepath.Join(string(a), "simulation", task+"."+kind)
}

// appendTo adds a line of JSON for each value, in one write.
func appendTo[T Turn | string](path string, values ...T) error {
	var lines []byte
	for _, value := range values {
		line, err := json.Marshal(value)
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(lines)
	return errors.Join(err, f.Close())
}

// readAll takes a missing file for an empty one.
func readAll[T Turn | string](path string) (values []T, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	for lines := json.NewDecoder(f); ; {
		var value T
		if err := lines.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}
