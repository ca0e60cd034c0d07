package cli

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

const (
	// completeWithin bounds how long a Tab can hang.
	completeWithin = 2 * time.Second
	// Completion offers the latest completedMessages of each of the latest completedSessions.
	completedSessions, completedMessages = 20, 20
)

func firstArgOnly(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// offer adds a completion. It returns false for a word that was offered before, or that needs quoting.
type offer func(word, description string) bool

// fromDaemon completes with the words that list offers. It never starts a daemon.
// Completion has no way to show an error, so an error only gives fewer words.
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
		description := display.Join(", ", string(s.ExecutionState), display.ShortPath(s.Cwd))
		if named := add(render.SessionLabel(s), description); !named || typed != "" {
			add(string(s.SessionID), display.Join(", ", string(s.Name), description))
		}
	}
})

// CompleteMessages completes the ids of the messages whose receipts are wanted.
func CompleteMessages(wanted func(bus.Receipt) bool) cobra.CompletionFunc {
	return fromDaemon(func(ctx context.Context, client *bus.Client, typed string, add offer) {
		sessions, _ := client.List(ctx, bus.Filter{Limit: completedSessions})
		for _, s := range sessions {
			receipts, _ := client.Receipts(ctx, s.Address())
			receipts = slices.DeleteFunc(receipts, func(r bus.Receipt) bool {
				return !wanted(r) || !strings.HasPrefix(string(r.MessageID), typed)
			})
			for _, r := range slices.Backward(receipts[max(len(receipts)-completedMessages, 0):]) {
				add(string(r.MessageID), display.Join(", ", render.SessionLabel(s), string(r.State), string(r.Preview)))
			}
		}
	})
}

// CompleteUnanswered completes the ids of unanswered messages.
var CompleteUnanswered = fromDaemon(func(ctx context.Context, client *bus.Client, _ string, add offer) {
	dropped, _ := client.Unanswered(ctx, bus.UnansweredRequest{})
	for _, u := range slices.Backward(dropped) {
		add(string(u.MessageID), display.Join(", ", string(u.SessionName), string(u.Reason), string(u.Preview)))
	}
})

// CompleteClaims completes the names of the locks that are held.
var CompleteClaims = fromDaemon(func(ctx context.Context, client *bus.Client, _ string, add offer) {
	claims, _ := client.Claims(ctx)
	for _, c := range claims {
		add(string(c.Name), "held by "+render.HolderLabel(c))
	}
})
