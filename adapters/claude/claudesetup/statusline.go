package claudesetup

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/internal/layers"
	"github.com/ccbus/ccbus/adapters/claude/internal/quota"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/adapters/tail"
)

// The tap is a here-document, in which ccbus copies the client's input, or cat does if ccbus has gone. The client's
// shell then replaces itself with a fresh one for the user's command, which so keeps its pid, parent, output and exit code:
//
//	exec "$0" -c 'THE USER'S COMMAND' <<CCBUS
//	$(ccbus statusline claude 2>/dev/null || cat)
//	CCBUS
const (
	tapOpen   = " <<CCBUS\n$("
	tapClose  = " 2>/dev/null || cat)\nCCBUS"
	ownOpen   = `exec "$0" -c '`
	ownClose  = `'`
	noCommand = ":"
	// afterQuote follows each quote of the user's command: the quote ends the word, and this puts it in and goes on.
	afterQuote = `\''`
)

var (
	statusLineCommand = []string{layers.StatusLineKey, "command"}
	quotedCommand     = regexp.MustCompile(`^exec "\$0" -c '(?:[^']|'\\'')*'$`)
)

var statusLineTap = &setup.Tap{
	Flag:     "statusline",
	Usage:    "also read the quota from the status line, which prints what it did; with --remove, take out only this",
	Edit:     statusLine,
	Take:     takeQuota,
	HiddenBy: tapHiddenBy,
}

// takeQuota notes the quota in a status line's input. The environment names the client's process.
func takeQuota(input []byte, stateDir string) error {
	pid, err := strconv.Atoi(os.Getenv("CLAUDE_PID"))
	if err != nil {
		return err
	}
	return quota.Take(stateDir, pid, input, time.Now())
}

func tapHiddenBy(dir, cwd string, pid int) string {
	look, client := new(tail.Look), layers.Process{ConfigDir: dir, ManagedDir: layers.ManagedDir(), Cwd: cwd}
	client.Launch, _ = layers.ReadLaunch(look, pid, dir, cwd)
	return layers.Read(look, client).HidesStatusLine(func(command string) bool { return strings.Contains(command, layers.TapArgs) })
}

// statusLine adds the tap if it is asked for. A tap that is there is brought up to date, or removed.
func statusLine(r setup.Request) setup.Edit {
	why := r.Either("Read the quota from the status line's input. Your own command runs as before. "+
		"If you have none, the client keeps an empty row for the line, and leaves out its hint `? for shortcuts`.", "Put the status line back as it was.")
	return editSettings(r, why, func(d *setup.Document) error {
		command, isText := d.Literal(statusLineCommand...)
		head, tap, rest, tapped := cutTap(command)
		if tapped {
			h, _ := layers.ParseCall(tap.String(), layers.TapArgs)
			d.Runs("status line", h.Program)
		}
		wanted := commandWith(r, layers.TapArgs)
		var kind string
		switch {
		case tapped && r.Remove && head.String() == noCommand && len(rest) == 0:
			return d.Delete(layers.StatusLineKey)
		case tapped && r.Remove:
			return d.SetLiteral(unwrapped(slices.Concat(head, rest)), "- "+tap.String(), statusLineCommand...)
		case tapped && tap.String() != wanted:
			return d.SetLiteral(slices.Concat(head, setup.Spell(tapOpen+wanted+tapClose), rest), "+ "+wanted, statusLineCommand...)
		case tapped, r.Remove, !r.Tap:
			return nil
		case !d.Get(new(any), layers.StatusLineKey):
			return d.Set(struct {
				Type    string `json:"type"`
				Command string `json:"command"`
			}{"command", noCommand + tapOpen + wanted + tapClose}, layers.StatusLineKey)
		case !isText || !d.Get(&kind, layers.StatusLineKey, "type") || kind != "command":
			return errors.New(`statusLine needs the type "command" and a command; mend it or take it out`)
		}
		return d.SetLiteral(slices.Concat(wrapped(command), setup.Spell(tapOpen+wanted+tapClose)), "+ "+wanted, statusLineCommand...)
	})
}

// cutTap returns the call of ccbus in a command, and what is before and after its here-document.
func cutTap(command setup.Literal) (head, tap, rest setup.Literal, found bool) {
	head, rest, _ = command.Cut(tapOpen)
	tap, rest, found = rest.Cut(tapClose)
	_, isOurs := layers.ParseCall(tap.String(), layers.TapArgs)
	return head, tap, rest, found && isOurs
}

func wrapped(command setup.Literal) setup.Literal {
	quoted := setup.Spell(ownOpen)
	for _, c := range command {
		if quoted = append(quoted, c); c.Rune == '\'' {
			quoted = append(quoted, setup.Spell(afterQuote)...)
		}
	}
	return append(quoted, setup.Spell(ownClose)...)
}

// unwrapped undoes wrapped. A command that the user has given another shape does the same without the tap, and stays as it is.
func unwrapped(command setup.Literal) (own setup.Literal) {
	if !quotedCommand.MatchString(command.String()) {
		return command
	}
	for i := len(ownOpen); i < len(command)-len(ownClose); i++ {
		if own = append(own, command[i]); command[i].Rune == '\'' {
			i += len(afterQuote)
		}
	}
	return own
}
