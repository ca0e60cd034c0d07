package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newAcceptCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "accept [NAME,...|all|none]",
		Short: "Show or change the machines that this one takes mail from",
		Long: `Show or change the members whose mail, seals and cancels this machine takes. An
argument replaces the list. Mail that was taken already stays.`,
		Example: `  ccbus accept desk,laptop
  ccbus accept --add builder
  ccbus accept none`,
		Args: takes("[NAMES]"),
	}
	add := cmd.Flags().StringArray("add", nil, "accept these `machines` too")
	remove := cmd.Flags().StringArray("remove", nil, "no longer accept these `machines`")
	cmd.RunE = a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
		status, err := client.Status(ctx)
		if err != nil {
			return err
		}
		if status.Hub == nil {
			return badCall("this machine is no member of a hub; run `ccbus join TOKEN` first")
		}
		hub := *status.Hub
		if len(args)+len(*add)+len(*remove) > 0 {
			list := hub.AcceptFrom
			if len(args) > 0 {
				list = commaSeparated[bus.Machine](args...)
			}
			if list, err = amended(list, commaSeparated[bus.Machine](*add...), commaSeparated[bus.Machine](*remove...)); err != nil {
				return err
			}
			if hub, err = client.AcceptFrom(ctx, list...); err != nil {
				return err
			}
		}
		return a.print(hub, func(out *display.Screen) {
			out.Printf("%s accepts mail from %s.\n", hub.Machine, acceptText(hub.AcceptFrom))
		})
	})
	return cmd
}

// amended returns a list of machines to accept, with some added and some removed.
func amended(list, add, remove []bus.Machine) ([]bus.Machine, error) {
	switch everyone := slices.Equal(list, []bus.Machine{bus.Everyone}); {
	case everyone && len(remove) > 0 && !slices.Equal(remove, list):
		return nil, badCall("this machine accepts all; name those that it is to go on accepting, as in `ccbus accept desk,laptop`")
	case !everyone:
		list = append(list, add...)
	}
	return slices.DeleteFunc(list, func(m bus.Machine) bool { return slices.Contains(remove, m) }), nil
}

func acceptText(list []bus.Machine) string {
	if len(list) == 0 {
		return "none"
	}
	names := make([]string, len(list))
	for i, name := range list {
		names[i] = string(name)
	}
	return strings.Join(names, ",")
}
