package main

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func newJoinCmd(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join [TOKEN]",
		Short: "Make this machine a member of a hub",
		Long: `Join a hub under the name in a token from "ccbus hub invite". The token is read
from stdin if it is - or left out, which keeps it out of the shell's history.

Mail is a prompt, and a prompt runs code, so this machine takes none until you
name its senders with --accept-from, or later with "ccbus accept".`,
		Example: `  ccbus join --accept-from desk,laptop < token
  ssh hub.example.com ccbus hub invite laptop | ccbus join`,
		Args: takes("[TOKEN]"),
	}
	accepted := cmd.Flags().StringArray("accept-from", nil, "take mail, seals and cancels from these `machines`, or all")
	urls := cmd.Flags().StringArray("url", nil, "reach the hub at these `urls`, and not at the token's")
	var request bus.JoinRequest
	fileFlag(cmd, &request.CredsFile, "creds", "log in to a team's cluster with this credentials file")
	fileFlag(cmd, &request.NkeyFile, "nkey", "or with this nkey seed file")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.Token, err = a.body(cmd.Context(), args); errors.Is(err, bus.ErrBadRequest) {
			return badCall("give the token that `ccbus hub invite NAME` printed, as an argument or on stdin")
		} else if err != nil {
			return err
		}
		request.AcceptFrom, request.URLs = commaSeparated[bus.Machine](*accepted...), commaSeparated[string](*urls...)
		return a.withClient(func(ctx context.Context, client *bus.Client, _ []string) error {
			status, err := client.Join(ctx, request)
			if err != nil {
				return err
			}
			return a.print(status, func(out *display.Screen) {
				out.Printf("Joined %s as %s, accepting mail from %s.\n", strings.Join(status.URLs, ", "), status.Machine, acceptText(status.AcceptFrom))
				if status.Problem != "" {
					a.note("Warning: %s.", status.Problem)
				}
			})
		})(cmd, args)
	}
	return cmd
}

// fileFlag gives the file in full, since the daemon runs elsewhere.
func fileFlag(cmd *cobra.Command, into *string, name, usage string) {
	cmd.Flags().Var(&parsedFlag{kind: "file", parse: func(path string) (err error) {
		*into, err = filepath.Abs(path)
		return err
	}}, name, usage)
}
