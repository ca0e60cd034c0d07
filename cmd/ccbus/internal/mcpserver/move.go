package mcpserver

import (
	"context"

	"github.com/ccbus/ccbus/bus"
)

type moveArgs struct {
	To         string          `json:"to" jsonschema:"The id or name of the session that gets them"`
	From       string          `json:"from,omitempty" jsonschema:"Move all that waits for this session"`
	MessageIDs []bus.MessageID `json:"message_ids,omitempty" jsonschema:"Move only these, instead of from"`
}

type resendArgs struct {
	messageArgs
	To string `json:"to,omitempty" jsonschema:"Send it to this session instead of its own"`
}

func (s *server) addMoveTools() {
	add(s, tool{"move_messages", "Move waiting messages", prompts,
		"Gives pending messages to another session, in order, all or none, and returns the new receipts. Waits for the old ones follow. " +
			"It fails with conflict while the first session may still run one.",
	}, func(ctx context.Context, c *bus.Client, in moveArgs) (receiptList, error) {
		receipts, err := c.Move(ctx, bus.MoveRequest{From: in.From, IDs: in.MessageIDs, To: in.To})
		return receiptList{Receipts: receipts}, err
	})
}

func resend(ctx context.Context, c *bus.Client, in resendArgs) (bus.Receipt, error) {
	return c.ResendTo(ctx, bus.ResendRequest{ID: in.MessageID, To: in.To})
}
