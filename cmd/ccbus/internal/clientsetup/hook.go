package clientsetup

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/adapters/claude/claudesetup"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/cli"
	"github.com/ccbus/ccbus/config/paths"
)

const (
	// hookPatience is the longest that a prompt waits for the daemon.
	hookPatience = 3 * time.Second
	// hookPromptBytes fits in a request even if JSON escapes every byte.
	hookPromptBytes = 320 << 10
)

func HookCommand(a *cli.App) *cobra.Command {
	hook := &cobra.Command{Use: "hook", Short: "Answer a client's hook; setup installs these", Hidden: true}
	hook.AddCommand(&cobra.Command{
		Use:   "claude",
		Short: "Refuse the prompt on stdin if its session is sealed",
		// The client takes exit 2 for a refusal, so no call may be a bad one.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			prompt, err := claudesetup.ReadPrompt(a.Stdin)
			if err != nil {
				return nil
			}
			// Without the proof a barrier says that it is not enforced. The prompt must not suffer for that.
			if folders, err := paths.Default(); err == nil {
				_ = prompt.LeaveProof(folders.State)
			}
			if !prompt.Refusable() {
				return nil
			}
			refusal, refused := askToAdmit(cmd.Context(), bus.AdmitRequest{Client: bus.Claude, Session: prompt.Session, Prompt: prompt.Text})
			if !refused {
				return nil
			}
			return claudesetup.Refuse(a.Stdout.Raw, refusal)
		},
	})
	return hook
}

// askToAdmit refuses only on the word of a daemon that runs and answers in time:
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
