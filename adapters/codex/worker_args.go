package codex

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/ccbus/ccbus/adapters"
)

// workerArgs are a profile's arguments, sorted by what takes them. `codex app-server` accepts the flags of `codex`
// and ignores all but those that change a setting, so the others must be given when the thread is loaded.
type workerArgs struct {
	// settings are the KEY=VALUE pairs of -c. server and terminal are the arguments of those two programs.
	settings, server, terminal []string
	thread                     threadSettings
}

const takenFlags = "-c, -m, -s, -a, --add-dir, --approve-for-me, --dangerously-bypass-approvals-and-sandbox, " +
	"--enable, --disable, --search, --strict-config, --no-alt-screen and --no-daemon"

// parseArgs reads a job's arguments. It refuses any that would have no effect, with an error that wraps [adapters.ErrCannotWork].
func parseArgs(job adapters.Job) (a workerArgs, err error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringArrayVarP(&a.settings, "config", "c", nil, "")
	flags.StringVarP(&a.thread.Model, "model", "m", "", "")
	var (
		sandbox  = flags.StringP("sandbox", "s", "", "")
		approval = flags.StringP("ask-for-approval", "a", "", "")
		profile  = flags.StringP("profile", "p", "", "")
		added    = flags.StringArray("add-dir", nil, "")
		enabled  = flags.StringArray("enable", nil, "")
		disabled = flags.StringArray("disable", nil, "")
		reviewed = flags.Bool("approve-for-me", false, "")
		bypass   = flags.Bool("dangerously-bypass-approvals-and-sandbox", false, "")
		search   = flags.Bool("search", false, "")
		strict   = flags.Bool("strict-config", false, "")
		inline   = flags.Bool("no-alt-screen", false, "")
	)
	flags.BoolVar(bypass, "yolo", false, "")
	flags.Bool("no-daemon", false, "") // A worker never uses Codex's daemon.

	switch err = flags.Parse(job.Args); {
	case err != nil:
		err = fmt.Errorf("%w; a Codex worker takes %s", err, takenFlags)
	case flags.NArg() > 0:
		err = fmt.Errorf("%q is no flag, and a worker takes no prompt or subcommand; remove it", flags.Arg(0))
	case *profile != "":
		err = errors.New("--profile does not apply to Codex's app server, in which a worker runs; give its settings with -c")
	case !slices.Contains([]sandboxMode{"", readOnly, workspaceWrite, fullAccess}, sandboxMode(*sandbox)):
		err = fmt.Errorf("%q is no sandbox; give %s, %s or %s", *sandbox, readOnly, workspaceWrite, fullAccess)
	case *bypass && *reviewed, (*bypass || *reviewed) && *sandbox+*approval != "":
		err = errors.New("--approve-for-me and --dangerously-bypass-approvals-and-sandbox each set the sandbox and the approvals; give no other flag for those")
	case *bypass:
		*sandbox, *approval = string(fullAccess), "never"
	case *reviewed:
		*sandbox, *approval, a.thread.Reviewer = string(workspaceWrite), "on-request", "auto_review"
	}
	if err != nil {
		return a, fmt.Errorf("%w: the profile's args: %w", adapters.ErrCannotWork, err)
	}

	if a.thread.Sandbox = sandboxMode(*sandbox); *approval != "" {
		a.thread.Approval = []byte(asTOML(*approval))
	}
	a.thread.Roots = []string{job.Dir}
	for _, dir := range *added {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(job.Dir, dir)
		}
		a.thread.Roots = append(a.thread.Roots, dir)
	}
	if *search {
		a.settings = append(a.settings, `web_search="live"`)
	}
	shared := slices.Concat(each("--config", a.settings), each("--enable", *enabled), each("--disable", *disabled))
	a.server, a.terminal = slices.Concat([]string{"-c", awaitTools}, shared), shared
	if *strict {
		a.server = append(a.server, "--strict-config")
	}
	if *inline {
		a.terminal = append(a.terminal, "--no-alt-screen")
	}
	return a, nil
}

// each repeats a flag for each value.
func each(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag+"="+value)
	}
	return args
}
