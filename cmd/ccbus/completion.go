package main

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

const (
	// completeWithin bounds how long a Tab can hang.
	completeWithin = 2 * time.Second
	// Message ids come from so many of the latest sessions, and so many of each.
	completedSessions, completedMessages = 20, 20
)

type completionScript struct {
	Shell  string `json:"shell"`
	Script string `json:"script"`
}

func newCompletionCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Long:  "Print a shell's completion script. While a daemon runs, it completes sessions, messages and claims too.",
		Example: `  source <(ccbus completion bash)
  ccbus completion zsh > "${fpath[1]}/_ccbus"
  ccbus completion fish > ~/.config/fish/completions/ccbus.fish
  ccbus completion powershell | Out-String | Invoke-Expression`,
		Args:      cobra.MatchAll(takes("the shell"), cobra.OnlyValidArgs),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var script strings.Builder
			switch root := cmd.Root(); args[0] {
			case "bash":
				err = root.GenBashCompletionV2(&script, true)
			case "zsh":
				err = root.GenZshCompletion(&script)
			case "fish":
				err = root.GenFishCompletion(&script, true)
			default:
				err = root.GenPowerShellCompletionWithDesc(&script)
			}
			if err != nil {
				return err
			}
			return a.print(completionScript{args[0], script.String()}, func(out *display.Screen) { out.Printf("%s", &script) })
		},
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // It fails only for an unknown flag.
}

// firstArg completes the first argument alone.
func firstArg(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// offer proposes a word, and reports whether it was fit to be one.
type offer func(word, description string) bool

// fromDaemon completes from a daemon that is running already. A failure has
// nowhere to be shown, and gives fewer words.
func fromDaemon(list func(ctx context.Context, client *bus.Client, typed string, add offer)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completeWithin)
		defer cancel()
		var words []cobra.Completion
		if client, err := bus.Connect(ctx, bus.Options{NoStart: true}); err == nil {
			defer client.Close()
			offered := map[string]bool{}
			list(ctx, client, typed, func(word, description string) bool {
				if offered[word] || !plainWord(word) {
					return false
				}
				if offered[word] = true; strings.HasPrefix(word, typed) {
					words = append(words, cobra.CompletionWithDesc(word, display.Inert(description)))
				}
				return true
			})
		}
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// plainWord reports whether a shell would leave word as it is.
func plainWord(word string) bool {
	return word != "" && word[0] != '-' && !strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.@/", r)
	})
}

var completeSessions = fromDaemon(func(ctx context.Context, client *bus.Client, typed string, add offer) {
	sessions, _ := client.List(ctx, bus.Filter{})
	for _, s := range sessions {
		description := joinWith(", ", string(s.ExecutionState), shortPath(s.Cwd))
		if named := add(sessionLabel(s), description); !named || typed != "" {
			add(string(s.SessionID), joinWith(", ", string(s.Name), description))
		}
	}
})

func completeMessages(wanted func(bus.Receipt) bool) cobra.CompletionFunc {
	return fromDaemon(func(ctx context.Context, client *bus.Client, typed string, add offer) {
		sessions, _ := client.List(ctx, bus.Filter{Limit: completedSessions})
		for _, s := range sessions {
			receipts, _ := client.Receipts(ctx, s.Address())
			receipts = slices.DeleteFunc(receipts, func(r bus.Receipt) bool {
				return !wanted(r) || !strings.HasPrefix(string(r.MessageID), typed)
			})
			for _, r := range slices.Backward(receipts[max(len(receipts)-completedMessages, 0):]) {
				add(string(r.MessageID), joinWith(", ", sessionLabel(s), string(r.State), string(r.Preview)))
			}
		}
	})
}

var completeProcessing = completeMessages(func(r bus.Receipt) bool { return r.State == bus.Processing })

var completeUnanswered = fromDaemon(func(ctx context.Context, client *bus.Client, _ string, add offer) {
	dropped, _ := client.Unanswered(ctx, bus.UnansweredRequest{})
	for _, u := range slices.Backward(dropped) {
		add(string(u.MessageID), joinWith(", ", string(u.SessionName), string(u.Reason), string(u.Preview)))
	}
})

var completeClaims = fromDaemon(func(ctx context.Context, client *bus.Client, _ string, add offer) {
	claims, _ := client.Claims(ctx)
	for _, c := range claims {
		add(string(c.Name), "held by "+holderLabel(c))
	}
})
