package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config/paths"
)

// RunE is the body of a command. The error that it returns decides the exit code.
type RunE = func(cmd *cobra.Command, args []string) error

// Call returns the RunE of a command that calls the daemon and prints the answer.
func Call[T any](a *App, call func(ctx context.Context, client *bus.Client, args []string) (T, error), text Text[T]) RunE {
	return a.WithClient(func(ctx context.Context, client *bus.Client, args []string) error {
		result, err := call(ctx, client, args)
		return Show(a, result, err, text)
	})
}

// CallWithArg is Call for a method of the client that takes the command's one argument.
func CallWithArg[S ~string, T any](a *App, method func(*bus.Client, context.Context, S) (T, error), text Text[T]) RunE {
	return Call(a, func(ctx context.Context, client *bus.Client, args []string) (T, error) {
		return method(client, ctx, S(args[0]))
	}, text)
}

// CallWithoutArgs is Call for a method of the client that takes no request.
func CallWithoutArgs[T any](a *App, method func(*bus.Client, context.Context) (T, error), text Text[T]) RunE {
	return Call(a, func(ctx context.Context, client *bus.Client, _ []string) (T, error) { return method(client, ctx) }, text)
}

// WithClient returns the RunE of a command that needs the daemon, and prints for itself.
func (a *App) WithClient(run func(ctx context.Context, client *bus.Client, args []string) error) RunE {
	return func(cmd *cobra.Command, args []string) error {
		client, err := a.connect(cmd.Context(), cmd.Flags().Changed("timeout"))
		if err != nil {
			return err
		}
		defer client.Close()
		return run(bus.WithProgress(cmd.Context(), a.Progress()), client, args)
	}
}

// WithPaths returns the RunE of a command that needs ccbus's folders.
func WithPaths(run func(ctx context.Context, p paths.Paths, args []string) error) RunE {
	return func(cmd *cobra.Command, args []string) error {
		p, err := paths.Default()
		if err != nil {
			return err
		}
		return run(cmd.Context(), p, args)
	}
}
