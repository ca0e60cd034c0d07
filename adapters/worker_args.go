package adapters

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// CheckArgs fails with [ErrCannotWork] if the profile's arguments begin with a prompt, or have one of the refused flags:
// those with which the client would not wait for mail, in the job's session and folder. The value of a flag in
// freeText may look like a flag.
func (j Job) CheckArgs(refused, freeText []string) error {
	for i := 0; i < len(j.Args); i++ {
		name, _, joined := strings.Cut(j.Args[i], "=")
		switch {
		case i == 0 && !strings.HasPrefix(name, "-"), name == "--":
			return fmt.Errorf("%w: a worker takes no prompt or subcommand; take %q out of the profile's args", ErrCannotWork, name)
		case slices.Contains(refused, name):
			return fmt.Errorf("%w: a worker cannot run with %s; take it out of the profile's args", ErrCannotWork, name)
		case !joined && slices.Contains(freeText, name):
			i++
		}
	}
	return nil
}

// Unmarked returns env without the variables that make a process part of one of the client's sessions.
func (d Declaration) Unmarked(env Environment) Environment {
	marks := slices.Concat(d.IdentityVariables, d.SessionVariables)
	return env.where(func(name string) bool { return !MarksSession(name, marks) })
}

// Obstacles returns the text of each error that is not nil, for [Worker.Foresee].
func Obstacles(errs ...error) (list []string) {
	for _, err := range errs {
		if err != nil {
			list = append(list, err.Error())
		}
	}
	return list
}

// Invocation is how a person starts the client in the job's account.
func (j Job) Invocation(client Declaration) string {
	if j.Account == filepath.Join(j.Env.Get("HOME"), client.Dir) && j.Env.Get(client.DirVariable) == "" {
		return j.Command
	}
	return client.DirVariable + "=" + events.ShellQuote(j.Account) + " " + j.Command
}
