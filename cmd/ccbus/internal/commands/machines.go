package commands

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

var machineCommands = group{hubCommand, joinCommand, rejoinCommand, acceptCommand, leaveCommand, machinesCommand}

func joinCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "join [TOKEN]"
	cmd.Short = "Make this machine a member of a hub"
	cmd.Long = `Join a hub under the name in a token from "ccbus hub invite". The token is read from
stdin if it is - or left out, which keeps it out of the shell's history. A token that
is damaged, revoked, for another hub or in use exits 2. A member may join again with
its own token, to change --creds or --nkey. JSON: the hub link.

A message is a prompt, and a prompt runs code, so this machine takes no messages
until you name their senders with --accept-from, or later with "ccbus accept".`
	cmd.Example = `  ccbus join --accept-from desk,laptop < token
  ssh hub.example.com ccbus hub invite laptop | ccbus join`

	var request bus.JoinRequest
	cli.ListFlag(cmd, &request.AcceptFrom, "accept-from", "take messages, seals and cancels from these `machines`, or all")
	cli.ListFlag(cmd, &request.URLs, "url", "reach the hub at these `urls`, and not at the token's")
	cli.FileFlag(cmd, &request.CredsFile, "creds", "log in to a team's cluster with this credentials file, and not with the token's key")
	cli.FileFlag(cmd, &request.NkeyFile, "nkey", "or with this nkey seed file")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.Token, err = a.Body(cmd.Context(), args); errors.Is(err, bus.ErrBadRequest) {
			if len(request.URLs) > 0 {
				return cli.BadCall("give the token, as an argument or on stdin; a member needs none for `ccbus rejoin URL`")
			}
			return cli.BadCall("give the token that `ccbus hub invite NAME` printed, as an argument or on stdin")
		}
		return err
	}
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, _ []string) (bus.HubStatus, error) {
		link, err := client.Join(ctx, request)
		if err == nil {
			warnOfStrangers(ctx, a, client, request.AcceptFrom)
		}
		return link, err
	}, func(out *display.Screen, link bus.HubStatus) {
		out.Printf("Joined %s as %s, accepting messages from %s.\n", strings.Join(link.URLs, ", "), link.Machine, render.MachineNames(link.AcceptFrom))
		if link.Problem != "" {
			a.Note("Warning: %s.", link.Problem)
		}
	})
}

func acceptCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "accept [NAME,...|all|none]"
	cmd.Short = "Show or change the machines that this one takes messages and tasks from"
	cmd.Long = `Show or change the members whose messages, seals and cancels this machine takes. An
argument replaces the list. Messages that were taken already stay. JSON: the hub link.

Starting programs is a grant of its own, since no permission prompt stands in the way:
tasks and "send --wake" are taken only from the members that --tasks names. Those are
accepted too, and a member that is no longer accepted, or is revoked, loses the grant.
A name that is no other member's gets a warning.`
	cmd.Example = `  ccbus accept desk,laptop
  ccbus accept --add builder
  ccbus accept --tasks laptop
  ccbus accept none`

	var add, remove, tasks []bus.Machine
	cli.ListFlag(cmd, &add, "add", "accept these `machines` too")
	cli.ListFlag(cmd, &remove, "remove", "no longer accept these `machines`")
	cli.ListFlag(cmd, &tasks, "tasks", "let only these `machines`, or all or none, start programs here")
	cmd.RunE = cli.Call(a, func(ctx context.Context, client *bus.Client, args []string) (bus.HubStatus, error) {
		status, err := client.Status(ctx)
		switch {
		case err != nil:
			return bus.HubStatus{}, err
		case status.Hub == nil:
			return bus.HubStatus{}, cli.BadCall("this machine is no member of a hub; run `ccbus join TOKEN` first")
		case cmd.Flags().Changed("tasks") && len(tasks) == 0:
			return bus.HubStatus{}, cli.BadCall("--tasks is empty; give it names, all or none")
		case slices.ContainsFunc(remove, func(m bus.Machine) bool { return slices.Contains(tasks, m) || slices.Contains(tasks, bus.Everyone) }):
			return bus.HubStatus{}, cli.BadCall("--tasks covers a machine that --remove names, and only an accepted machine can have the grant")
		case len(args)+len(add)+len(remove)+len(tasks) == 0:
			return *status.Hub, nil
		}
		list := status.Hub.AcceptFrom
		if len(args) > 0 {
			list = cli.CommaSeparated[bus.Machine](args...)
		}
		if !slices.Equal(list, []bus.Machine{bus.Everyone}) {
			list = append(list, add...)
		} else if len(remove) > 0 && !slices.Equal(remove, list) {
			return bus.HubStatus{}, cli.BadCall("this machine accepts all; name those that it is to go on accepting, as in `ccbus accept desk,laptop`")
		}
		list = slices.DeleteFunc(append([]bus.Machine{}, list...), func(m bus.Machine) bool { return slices.Contains(remove, m) })
		link, err := client.Accept(ctx, bus.AcceptRequest{AcceptFrom: list, TasksFrom: tasks})
		if err == nil {
			warnOfStrangers(ctx, a, client, slices.Concat(cli.CommaSeparated[bus.Machine](args...), add, tasks))
		}
		return link, err
	}, func(out *display.Screen, link bus.HubStatus) {
		out.Printf("%s accepts messages from %s.\n", link.Machine, render.MachineNames(link.AcceptFrom))
		out.Printf("It takes tasks and --wake from %s.\n", render.MachineNames(link.TasksFrom))
	})
}

// warnOfStrangers warns of names that no other member has. They stay in their list, since a machine may be invited later.
func warnOfStrangers(ctx context.Context, a *cli.App, client *bus.Client, names []bus.Machine) {
	names = slices.DeleteFunc(slices.Clone(names), func(name bus.Machine) bool { return name == bus.Everyone || name == "none" })
	if len(names) == 0 {
		return
	}
	members, err := client.Machines(ctx)
	names = slices.DeleteFunc(names, func(name bus.Machine) bool {
		return slices.ContainsFunc(members, func(m bus.Member) bool { return m.Machine == name && !m.IsSelf })
	})
	if slices.Sort(names); err == nil && len(names) > 0 {
		a.Warn([]string{"no other member of the hub is named " + display.Join(" or ", slices.Compact(names)...) +
			"; check `ccbus machines`, since whoever is invited under such a name will be accepted"})
	}
}

func leaveCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "leave"
	cmd.Short = "End this machine's membership of its hub"
	cmd.Long = `Leave the hub, delete this machine's keys, and give the machine its own name back.
Pending messages between it and the other members may still run. For their senders
they are nacked "unconfirmed", which their owners correct after a new join. One
that never left its sender is nacked "dropped". JSON: {left, announced, abandoned}.`
	cmd.Example = "  ccbus leave"
	cmd.RunE = cli.CallWithoutArgs(a, (*bus.Client).Leave, func(out *display.Screen, left bus.Left) {
		if !left.Left {
			a.Note("This machine is no member of a hub.")
			return
		}
		out.Printf("Left the hub.\n")
		if left.Abandoned > 0 {
			a.Note("Gave up %s for other machines. Any that has left may still run; see `ccbus report`.", display.Count(left.Abandoned, "message"))
		}
		if !left.Announced {
			a.Note("The hub was out of reach, so the others still wait for this machine; join again, or end that with `ccbus hub revoke`.")
		}
	})
}

func machinesCommand(a *cli.App, cmd *cobra.Command) {
	cmd.Use = "machines"
	cmd.Short = "List the members of the hub"
	cmd.Long = `List the members of the hub. TASKS counts those that have a worker or will get one
without a person, and WORKERS reads busy/most. JSON: an array of members.`
	cmd.Example = "  ccbus machines"
	cmd.RunE = cli.CallWithoutArgs(a, (*bus.Client).Machines, render.MachineTable)
}

// machineFlag refuses an empty name, with which an unset variable would select every machine.
func machineFlag(cmd *cobra.Command, into *bus.Machine) {
	cmd.Flags().Func("machine", "only the sessions of this `machine`", func(name string) error {
		if *into = bus.Machine(name); name == "" {
			return errors.New("it needs a machine's name")
		}
		return nil
	})
}
