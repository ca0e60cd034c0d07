package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/plan"
	"github.com/ccbus/ccbus/config/paths"
)

// TaskFlags adds a flag for each option of a task. A plan's keys are read by the same rules.
func TaskFlags(cmd *cobra.Command, spec *bus.TaskSpec) {
	completions := map[plan.Kind]cobra.CompletionFunc{
		plan.Folder:   cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		plan.Profiles: inList(CompleteProfiles),
		plan.Machines: inList(completeOwners),
		plan.Tasks:    inList(CompleteTasks(func(bus.Task) bool { return true })),
	}
	for _, option := range plan.Options() {
		complete := completions[option.Kind]
		if complete == nil {
			complete = cobra.NoFileCompletions
		}
		parse := func(text string) error {
			// An empty text is most often an unset variable, and would silently drop a check or a dependency.
			if err := parseText(new(string))(text); err != nil {
				return err
			}
			return option.Set(spec, text)
		}
		if option.Kind == plan.Switch {
			cmd.Flags().BoolFunc(option.Flag(), option.Usage, parse)
		} else {
			addFlag(cmd, option.Flag(), string(option.Kind), option.Usage, complete, parse)
		}
	}
}

// OnFlag adds the flag --on of a task to a command that takes no other of its options.
func OnFlag(cmd *cobra.Command, into *[]bus.Machine, usage string) {
	addFlag(cmd, "on", string(plan.Machines), usage, inList(completeOwners), func(text string) error {
		machines, err := plan.MachinesIn(text)
		*into = append(*into, machines...)
		return err
	})
}

var completeOwners = fromDaemon(func(ctx context.Context, client *bus.Client, _ string, add offer) {
	add(string(bus.AnyMachine), "any that takes your tasks")
	members, _ := client.Machines(ctx)
	for _, m := range members {
		add(string(m.Machine), "")
	}
})

// inList completes the last word of a list such as "a,b".
func inList(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		last := strings.LastIndex(typed, ",") + 1
		words, directive := complete(cmd, nil, typed[last:])
		for i := range words {
			words[i] = typed[:last] + words[i]
		}
		return words, directive
	}
}

// CompleteTasks completes the names of the tasks that are wanted.
func CompleteTasks(wanted func(bus.Task) bool) cobra.CompletionFunc {
	return fromDaemon(func(ctx context.Context, client *bus.Client, _ string, add offer) {
		tasks, _ := client.Tasks(ctx, bus.TasksRequest{All: true})
		for _, t := range slices.Backward(tasks) {
			if wanted(t) {
				add(t.Name, display.Join(", ", string(t.State), display.ShortPath(t.Repo)))
			}
		}
	})
}

// CompleteProfiles completes the names of the agent profiles. It needs no daemon.
func CompleteProfiles(_ *cobra.Command, _ []string, typed string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
	p, err := paths.Default()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	settings, _ := daemon.Schema().Load(p, nil) // Completion has no way to show an error.
	for _, profile := range settings.Profiles(slices.Sorted(maps.Keys(settings.Clients))...) {
		if strings.HasPrefix(profile.Name, typed) {
			words = append(words, cobra.CompletionWithDesc(profile.Name, display.Inert(profile.Client+", "+display.ShortPath(profile.Dir))))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
