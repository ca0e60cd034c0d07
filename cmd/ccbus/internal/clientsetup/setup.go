// Package clientsetup is the command that adds ccbus to a client's settings, and
// the hook that those settings then run.
package clientsetup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/launch"
	"github.com/ccbus/ccbus/config/paths"
)

// Command declares `ccbus setup`, with a command for each client in the catalog.
func Command(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "setup CLIENT"
	cmd.Short = "Add ccbus to a client's settings"
	cmd.Long = `Shows what would change in the client's settings, and asks before it changes
anything. Your other settings stay as they are, and it is safe to run twice. If one
file cannot be changed, none is.

See docs/orchestrating.md and docs/clients.md. JSON: {client, changes, applied, notes}.`
	cmd.Example = `  ccbus setup claude
  ccbus setup claude --dry-run
  ccbus setup claude --remove --yes`

	s := &setupRun{App: a}
	var names []string
	flags := cmd.PersistentFlags()
	flags.BoolVarP(&s.yes, "yes", "y", false, "make the changes without asking")
	flags.BoolVar(&s.dryRun, "dry-run", false, "show the changes and make none")
	flags.BoolVar(&s.remove, "remove", false, "take out what setup put in")
	for _, client := range catalog.Clients {
		cmd.AddCommand(s.command(client))
		names = append(names, string(client.Name))
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return cli.BadCall("%q is no client: setup takes one of %s", args[0], strings.Join(names, ", "))
		}
		return cli.BadCall("name a client: one of %s", strings.Join(names, ", "))
	}
}

// setupRun is what the setup of every client shares.
type setupRun struct {
	*cli.App
	yes, dryRun, remove bool
	// chosen is the flag of the client's [setup.Choice].
	chosen bool
	// tap is the flag of its [setup.Tap].
	tap bool
}

// setupResult is the answer of setup under --json.
type setupResult struct {
	Client  string         `json:"client"`
	Changes []setup.Change `json:"changes"`
	// Applied says that the files are now as wanted. It is false only for --dry-run.
	Applied bool     `json:"applied"`
	Notes   []string `json:"notes"`
}

// command returns `ccbus setup NAME` for one client.
func (s *setupRun) command(client adapters.Declaration) *cobra.Command {
	name, choice, example := string(client.Name), client.Setup.Choice, "--remove --yes"
	cmd := &cobra.Command{Use: name, Short: client.Setup.Summary, Long: client.Setup.Help, Args: cli.Takes()}
	if choice != nil {
		cmd.Flags().BoolVar(&s.chosen, choice.Flag, false, choice.Usage)
		example = "--yes --" + choice.Flag
	}
	if tap := client.Setup.Tap; tap != nil {
		cmd.Flags().BoolVar(&s.tap, tap.Flag, false, tap.Usage)
	}
	cmd.Example = fmt.Sprintf("  ccbus setup %s\n  ccbus setup %[1]s %s", name, example)
	cmd.RunE = cli.WithPaths(func(ctx context.Context, p paths.Paths, _ []string) error { return s.run(ctx, p, name, client.Setup) })
	return cmd
}

// run gathers the edits for each of a client's accounts, and carries them out.
func (s *setupRun) run(ctx context.Context, p paths.Paths, name string, client setup.Client) error {
	folders, toRecord, err := daemon.Schema().Own(p)
	if err != nil {
		return err
	}
	request := setup.Request{Remove: s.remove, Tap: s.tap, Env: launch.FolderVariables(p), Needs: launch.Needs(p)}
	if request.Program, err = launch.LastingPath(); err != nil {
		return err
	}
	var edits, optional, recordings []setup.Edit
	for _, request.Dir = range folders[name] {
		if s.remove && s.tap && !s.chosen {
			edits = append(edits, client.Tap.Edit(request))
			continue
		}
		edits = append(edits, client.Edits(request)...)
		recordings = append(recordings, launch.Record(p, "setup "+name+" "+request.Dir, toRecord, s.remove))
		if client.Choice != nil {
			optional = append(optional, client.Choice.Edits(request)...)
		}
	}
	notes := append(slices.Clone(client.Notes), launch.UnkeptSettings("A daemon that the client starts")...)
	if s.remove {
		notes = client.RemovalNotes
	}
	switch plan, err := setup.NewPlan(optional); {
	case err != nil || s.chosen || len(plan.Changes) == 0:
		// There is no choice left to make, or the whole plan will name the bad file.
	case s.remove:
		notes = append(notes, client.Choice.Remains+" To undo that too, add --"+client.Choice.Flag+".")
	case s.canAsk():
		s.Stderr.Hanging(display.Span{}, display.Text(client.Choice.Explanation))
		if s.chosen, err = s.Ask(ctx, client.Choice.Question); err != nil {
			return err
		}
	default:
		notes = append(notes, client.Choice.Explanation+" To choose that, add --"+client.Choice.Flag+".")
	}
	if s.chosen {
		edits = append(edits, optional...)
	}
	return s.carryOut(ctx, name, append(edits, recordings...), notes)
}

func (s *setupRun) carryOut(ctx context.Context, client string, edits []setup.Edit, notes []string) error {
	plan, err := setup.NewPlan(edits)
	if err != nil {
		return err
	}
	if !s.JSON {
		ShowPlan(s.Stdout, plan)
	}
	if len(plan.Changes) > 0 && !s.dryRun {
		if err := s.confirm(ctx); err != nil {
			return err
		}
		if plan, err = plan.Apply(ctx); err != nil {
			return err
		}
	}
	result := setupResult{client, plan.Changes, !s.dryRun, append(append([]string{}, plan.Notes...), notes...)}
	return s.Print(result, func(out *display.Screen) {
		switch {
		case len(plan.Changes) == 0:
			out.Printf("Nothing to change.\n")
		case s.dryRun:
			out.Printf("This was a dry run: nothing was changed.\n")
		default:
			out.Printf("Changed %s.\n", display.Count(len(plan.Changes), "file"))
		}
		for _, note := range result.Notes {
			out.Hanging(display.Span{}, display.Text(note))
		}
	})
}

// ShowPlan writes each file of a plan, with its reasons and its lines.
func ShowPlan(out *display.Screen, plan setup.Plan) {
	styles := map[byte]display.Style{'+': display.Green, '-': display.Red}
	for _, change := range plan.Changes {
		out.Line(display.Bold.Of(change.Path), display.Dim.Format(" (%s)", change.Action))
		for _, why := range change.Why {
			out.Hanging(display.Text("  "), display.Text(why))
		}
		for _, line := range change.Diff {
			out.Line(display.Text("  "), styles[line[0]].Of(line))
		}
		out.Printf("\n")
	}
}

// canAsk reports whether a person is there to answer, and has not answered by a flag.
func (s *setupRun) canAsk() bool {
	return !s.yes && !s.dryRun && !s.JSON && s.Interactive()
}

func (s *setupRun) confirm(ctx context.Context) error {
	if s.yes {
		return nil
	}
	if !s.canAsk() {
		return cli.BadCall("nothing was changed: pass --yes to make the changes, or --dry-run to see them")
	}
	agreed, err := s.Ask(ctx, "Make these changes?")
	if err == nil && !agreed {
		return errors.New("nothing was changed")
	}
	return err
}
