package clientsetup

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/config/paths"
)

const (
	// hookPatience is the longest that a prompt waits for the daemon.
	hookPatience = 3 * time.Second
	// hookPromptBytes is how much of a prompt fits in a request, even if JSON escapes every byte.
	hookPromptBytes = 320 << 10
)

// HookCommand returns `ccbus hook`, with a command for each client that has a hook.
func HookCommand(a *cli.App) *cobra.Command {
	hook := &cobra.Command{
		Use: "hook", Short: "Answer a client's hook; setup installs these", Hidden: true,
		Long: "The hook that setup installs, for a prompt and for a session's start. It starts the daemon if none runs.\nThe client runs it; it is not in the help.",
	}
	for _, client := range catalog.Clients {
		if client.Hook == nil {
			continue
		}
		hook.AddCommand(&cobra.Command{
			Use:   string(client.Name),
			Short: "Refuse the prompt on stdin if its session is sealed",
			// A client may take exit code 2 for a refusal, so no argument may cause that code.
			DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, _ []string) error {
				folders, err := paths.Default()
				if err != nil {
					return nil // No daemon can be found either, so the prompt is admitted.
				}
				defer a.StartDaemonForSession()
				return client.Hook(a.Stdin, a.Stdout.Raw, folders.State, func(session bus.SessionID, prompt string) (string, bool) {
					return askToAdmit(cmd.Context(), bus.AdmitRequest{Client: client.Name, Session: session, Prompt: prompt})
				})
			},
		})
	}
	return hook
}

// askToAdmit refuses a prompt only if a running daemon says so in time:
// ccbus must never stand between a person and their session.
func askToAdmit(ctx context.Context, request bus.AdmitRequest) (refusal string, refused bool) {
	ctx, cancel := context.WithTimeout(ctx, hookPatience)
	defer cancel()
	client, err := bus.Connect(ctx, bus.Options{NoStart: true})
	if err != nil {
		return "", false
	}
	defer client.Close()
	if len(request.Prompt) > hookPromptBytes {
		request.Prompt = strings.ToValidUTF8(request.Prompt[:hookPromptBytes], "")
	}
	admission, err := client.Admit(ctx, request)
	return string(admission.Message), err == nil && !admission.Admit
}
