package mcpserver

import (
	"cmp"
	"context"

	"github.com/ccbus/ccbus/bus"
)

const receiptStates = `A receipt's state:
- stored: on disk in the bus. The session has not shown that it has it.
- held: a person must approve it.
- queued: in the session's own queue, not yet read.
- processing: a turn has taken it up, and may yet fail.
- retrying: an attempt failed and the bus will send it again. Do not resend it.
- acked: final. The turn completed, and reply is its last text. It does not show that the work is right or finished.
- nacked: final, with a reason. Part of the work may be done.`

type receiptList struct {
	Receipts []bus.Receipt `json:"receipts"`
}

func listed(receipts []bus.Receipt, err error) (receiptList, error) {
	return receiptList{receipts}, err
}

type getReceiptsArgs struct {
	MessageIDs []bus.MessageID `json:"message_ids" jsonschema:"The messageIds, or the keys that they were sent with"`
	awaitArgs
	Any bool `json:"any,omitempty" jsonschema:"With await_ack, return the first to become final, alone"`
}

type listReceiptsArgs struct {
	sessionArgs
	Limit count `json:"limit,omitempty" jsonschema:"How many of the latest to return. Default: 20"`
}

type receiptPage struct {
	receiptList
	HasMore bool `json:"hasMore" jsonschema:"The limit left older ones out"`
}

type unansweredArgs struct {
	Since bus.Duration `json:"since,omitempty" jsonschema:"How far back to look, such as 12h. Default: 7d"`
	Limit count        `json:"limit,omitempty" jsonschema:"How many of the latest to return. Default: 20"`
}

type unansweredPage struct {
	Unanswered []bus.Unanswered `json:"unanswered"`
	HasMore    bool             `json:"hasMore" jsonschema:"The limit left older ones out"`
}

// latest returns the end of a list that is oldest first, and whether there is more.
func latest[T any](all []T, limit count) ([]T, bool) {
	skip := max(0, len(all)-int(cmp.Or(limit, defaultCount)))
	return all[skip:], skip > 0
}

func (s *server) addReceiptTools() {
	add(s, tool{"get_receipts", "Get or await receipts", reads,
		"Gives the receipts of messages as they stand, or with await_ack once they are final.\n" + receiptStates,
	}, func(ctx context.Context, c *bus.Client, in getReceiptsArgs) (receiptList, error) {
		return listed(c.Lookup(ctx, bus.ReceiptRequest{
			IDs: in.MessageIDs, AwaitAck: in.AwaitAck, Any: in.Any, Timeout: in.Timeout, ReturnOnWaiting: in.ReturnOnWaiting,
		}))
	})

	add(s, tool{"list_receipts", "List a session's receipts", reads,
		"Lists what became of a session's latest messages, oldest first: those sent through ccbus, its client's own, and typed prompts.",
	}, func(ctx context.Context, c *bus.Client, in listReceiptsArgs) (page receiptPage, err error) {
		all, err := c.Receipts(ctx, in.SessionID)
		page.Receipts, page.HasMore = latest(all, in.Limit)
		return page, err
	})

	add(s, tool{"list_unanswered", "List dropped messages", reads,
		"Lists messages that were dropped by nobody's choice, as at a usage limit or a crash, and neither resent nor dismissed. " +
			"A later turn that completed does not answer them.",
	}, func(ctx context.Context, c *bus.Client, in unansweredArgs) (page unansweredPage, err error) {
		all, err := c.Unanswered(ctx, bus.UnansweredRequest{Since: in.Since})
		page.Unanswered, page.HasMore = latest(all, in.Limit)
		return page, err
	})

	add(s, tool{"resend_message", "Resend a dropped message", prompts,
		"Sends an unanswered message again, whole, and returns the new receipt. The receiver is told that part of the work may be done.",
	}, ofMessage((*bus.Client).Resend))

	add(s, tool{"dismiss_message", "Dismiss a dropped message", withdraws,
		"Strikes a message off the unanswered list, so that it no longer fails a barrier. Its work stays undone.",
	}, ofMessage((*bus.Client).Dismiss))
}
