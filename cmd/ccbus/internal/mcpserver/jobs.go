package mcpserver

import (
	"cmp"
	"context"

	"github.com/ccbus/ccbus/bus"
)

type listSentArgs struct {
	From      string `json:"from,omitempty" jsonschema:"A session, or name:NAME for what was sent with as. Default: me"`
	SessionID string `json:"session_id,omitempty" jsonschema:"Only those to this session"`
	Pending   bool   `json:"pending,omitempty" jsonschema:"Only those that are not final"`
	Limit     count  `json:"limit,omitempty" jsonschema:"How many of the latest to return. Default: 20"`
}

type findArgs struct {
	Keys []bus.MessageID `json:"keys" jsonschema:"The keys that messages were sent with, or whole messageIds"`
}

type findingList struct {
	Findings []bus.Finding `json:"findings"`
	HasMore  bool          `json:"hasMore" jsonschema:"Some are left out, and next says how to get them"`
}

// addJobTools adds the tools by which a sender finds its messages again.
func (s *server) addJobTools() {
	add(s, tool{"list_sent", "List a sender's receipts", reads,
		"Lists what became of the latest messages that you or another sender sent, oldest first, with their keys.",
	}, func(ctx context.Context, c *bus.Client, in listSentArgs) (page receiptPage, err error) {
		all, err := c.Sent(ctx, bus.SentRequest{From: cmp.Or(in.From, bus.Me), Session: in.SessionID, Pending: in.Pending})
		page.Receipts, page.HasMore = latest(all, in.Limit)
		return page, err
	})

	add(s, tool{"find_receipts", "Find receipts by key", reads,
		"Answers for each key in order: found, with its receipt; none, if no message has it; or ambiguous, for a broadcast's.",
	}, func(ctx context.Context, c *bus.Client, in findArgs) (list findingList, err error) {
		keys := make([]string, len(in.Keys))
		for i, key := range in.Keys {
			keys[i] = string(key)
		}
		list.Findings, err = c.Find(ctx, keys...)
		return list, err
	})

	add(s, tool{"get_message_text", "Read a message's whole text", reads,
		"Gives the whole text of a message, of which its receipt has only the start.",
	}, ofMessage((*bus.Client).Body))
}
