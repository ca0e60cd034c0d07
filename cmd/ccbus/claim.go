package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newClaimCmd(a *app) *cobra.Command {
	var request bus.ClaimRequest
	cmd := &cobra.Command{
		Use:   "claim NAME",
		Short: "Take a named lock for a session",
		Long: `Take a named lock for a session, with a token higher than every earlier holder's.
It passes on only by ` + "`ccbus release`" + `, or when the holder is gone. While another
session holds it, this exits 5.`,
		Example: `  ccbus claim deploy
  ccbus claim deploy --session worker --wait --timeout 10m`,
		Args:              takes("NAME"),
		ValidArgsFunction: firstArg(completeClaims),
		PreRunE:           onlyWith("wait", "timeout"),
		RunE: a.withClient(func(ctx context.Context, client *bus.Client, args []string) error {
			request.Name = bus.ClaimName(args[0])
			claim, err := client.Claim(ctx, request)
			if err != nil {
				return err
			}
			return a.print(claim, func(out *display.Screen) {
				out.Line(display.Plain.Format("%s holds %q, with token %d.", holderLabel(claim), claim.Name, claim.Token))
			})
		}),
	}
	sessionFlag(cmd, &request.Session)
	cmd.Flags().BoolVar(&request.Wait, "wait", false, "wait until it is free")
	timeoutFlag(cmd, &request.Timeout)
	return cmd
}

func holderLabel(c bus.Claim) string { return cmp.Or(string(c.Holder), string(c.SessionID)) }
