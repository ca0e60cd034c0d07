package commands

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

func newJoinCmd(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join [TOKEN]",
		Short: "Make this machine a member of a hub",
		Long: `Join a hub under the name in a token from "ccbus hub invite". The token is read
from stdin if it is - or left out, which keeps it out of the shell's history.

Mail is a prompt, and a prompt runs code, so this machine takes none until you
name its senders with --accept-from, or later with "ccbus accept".`,
		Example: `  ccbus join --accept-from desk,laptop < token
  ssh hub.example.com ccbus hub invite laptop | ccbus join`,
		Args: cli.Takes("[TOKEN]"),
	}
	accepted := cmd.Flags().StringArray("accept-from", nil, "take mail, seals and cancels from these `machines`, or all")
	urls := cmd.Flags().StringArray("url", nil, "reach the hub at these `urls`, and not at the token's")
	var request bus.JoinRequest
	cli.FileFlag(cmd, &request.CredsFile, "creds", "log in to a team's cluster with this credentials file")
	cli.FileFlag(cmd, &request.NkeyFile, "nkey", "or with this nkey seed file")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.Token, err = a.Body(cmd.Context(), args); errors.Is(err, bus.ErrBadRequest) {
			return cli.BadCall("give the token that `ccbus hub invite NAME` printed, as an argument or on stdin")
		} else if err != nil {
			return err
		}
		request.AcceptFrom, request.URLs = cli.CommaSeparated[bus.Machine](*accepted...), cli.CommaSeparated[string](*urls...)
		return a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			status, err := client.Join(ctx, request)
			if err != nil {
				return err
			}
			return a.Print(status, func(out *display.Screen) {
				out.Printf("Joined %s as %s, accepting mail from %s.\n", strings.Join(status.URLs, ", "), status.Machine, render.Machines(status.AcceptFrom))
				if status.Problem != "" {
					a.Note("Warning: %s.", status.Problem)
				}
			})
		})(cmd, args)
	}
	return cmd
}

func newAcceptCmd(a *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept [NAME,...|all|none]",
		Short: "Show or change the machines that this one takes mail from",
		Long: `Show or change the members whose mail, seals and cancels this machine takes. An
argument replaces the list. Mail that was taken already stays.`,
		Example: `  ccbus accept desk,laptop
  ccbus accept --add builder
  ccbus accept none`,
		Args: cli.Takes("[NAMES]"),
	}
	add := cmd.Flags().StringArray("add", nil, "accept these `machines` too")
	remove := cmd.Flags().StringArray("remove", nil, "no longer accept these `machines`")
	cmd.RunE = a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		if status.Hub == nil {
			return cli.BadCall("this machine is no member of a hub; run `ccbus join TOKEN` first")
		}
		hub := *status.Hub
		if len(args)+len(*add)+len(*remove) > 0 {
			list := hub.AcceptFrom
			if len(args) > 0 {
				list = cli.CommaSeparated[bus.Machine](args...)
			}
			if list, err = amended(list, cli.CommaSeparated[bus.Machine](*add...), cli.CommaSeparated[bus.Machine](*remove...)); err != nil {
				return err
			}
			if hub, err = client.AcceptFrom(ctx, list...); err != nil {
				return err
			}
		}
		return a.Print(hub, func(out *display.Screen) {
			out.Printf("%s accepts mail from %s.\n", hub.Machine, render.Machines(hub.AcceptFrom))
		})
	})
	return cmd
}

// amended returns a list of machines to accept, with some added and some removed.
func amended(list, add, remove []bus.Machine) ([]bus.Machine, error) {
	switch everyone := slices.Equal(list, []bus.Machine{bus.Everyone}); {
	case everyone && len(remove) > 0 && !slices.Equal(remove, list):
		return nil, cli.BadCall("this machine accepts all; name those that it is to go on accepting, as in `ccbus accept desk,laptop`")
	case !everyone:
		list = append(list, add...)
	}
	return slices.DeleteFunc(list, func(m bus.Machine) bool { return slices.Contains(remove, m) }), nil
}

func newLeaveCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "leave",
		Short:   "End this machine's membership of its hub",
		Long:    "Leave the hub, and delete this machine's keys. Its mail for other machines that is not final is nacked.",
		Example: "  ccbus leave",
		Args:    cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			left, err := client.Leave(ctx)
			if err != nil {
				return err
			}
			return a.Print(left, func(out *display.Screen) {
				if !left.Left {
					a.Note("This machine is no member of a hub.")
					return
				}
				out.Printf("Left the hub.\n")
				if left.Abandoned > 0 {
					a.Note("Nacked %s for other machines; see `ccbus unanswered`.", display.Count(left.Abandoned, "message"))
				}
				if !left.Announced {
					a.Note("The hub was out of reach, so the others still wait for this machine; end that with `ccbus hub revoke`.")
				}
			})
		}),
	}
}

func newMachinesCmd(a *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "machines",
		Short:   "List the members of the hub",
		Example: "  ccbus machines",
		Args:    cli.Takes(),
		RunE: a.WithClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			members, err := client.Machines(ctx)
			if err != nil {
				return err
			}
			return a.Print(members, func(out *display.Screen) { render.MachineTable(out, members, time.Now()) })
		}),
	}
}
