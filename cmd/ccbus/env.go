package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newEnvCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print what a NATS client needs to connect",
		Long:  "Start the daemon if need be, and print its address and key file as the variables of the nats CLI.",
		Example: `  eval "$(ccbus env)" && nats sub 'ccbus.session.>'
  ccbus env --json`,
		Args: takes(),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			env, err := client.Env(ctx)
			if err != nil {
				return err
			}
			return a.print(env, func(out *display.Screen) {
				out.Printf("export NATS_URL=%s\nexport NATS_NKEY=%s\nexport CCBUS_MACHINE=%s\n",
					singleQuoted(env.NatsURL), singleQuoted(env.NkeyFile), singleQuoted(string(env.Machine)))
			})
		}),
	}
}

// singleQuoted makes text one word to a POSIX shell.
func singleQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
