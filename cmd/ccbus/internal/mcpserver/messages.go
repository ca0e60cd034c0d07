package mcpserver

import (
	"cmp"
	"context"

	"github.com/ccbus/ccbus/bus"
)

// deliveryArgs are the arguments that send_message and broadcast_message share.
type deliveryArgs struct {
	Message string       `json:"message" jsonschema:"The text, at most 256 KiB. The receiver reads it as a prompt"`
	ID      string       `json:"id,omitempty" jsonschema:"A key of your choice: a repeat with the same key sends nothing new"`
	As      string       `json:"as,omitempty" jsonschema:"A name to send under, by which list_sent finds it from another session"`
	Notify  bool         `json:"notify,omitempty" jsonschema:"Be woken with the reply when it is acked, so that you can end your turn. You hear of a nack anyway"`
	Steer   bool         `json:"steer,omitempty" jsonschema:"Join the receiver's running turn instead of waiting for a turn of its own"`
	NoRetry bool         `json:"no_retry,omitempty" jsonschema:"Make the first failure final"`
	TTL     bus.Duration `json:"ttl,omitempty" jsonschema:"How long the bus keeps trying, such as 2h. Default: 8d"`
}

// awaitArgs are the arguments of a wait for receipts.
type awaitArgs struct {
	AwaitAck        bool         `json:"await_ack,omitempty" jsonschema:"Wait for acked or nacked. Anything but acked is an error that has the receipt"`
	Timeout         bus.Duration `json:"timeout,omitempty" jsonschema:"Stop waiting after this long, such as 90s or 2h; the message stays pending. Default: 50s"`
	ReturnOnWaiting bool         `json:"return_on_waiting,omitempty" jsonschema:"Stop waiting when a person is needed; the message stays pending"`
}

func (a awaitArgs) timeout() bus.Duration { return a.Timeout }

type sendArgs struct {
	sessionArgs
	deliveryArgs
	awaitArgs
	ExplicitAck bool `json:"explicit_ack,omitempty" jsonschema:"Have the receiver ack or nack it itself, after its background work too"`
	Wake        bool `json:"wake,omitempty" jsonschema:"Resume a gone session headlessly to take it"`
}

type broadcastArgs struct {
	deliveryArgs
	Repo    string      `json:"repo,omitempty" jsonschema:"Only sessions in this folder's repository, all worktrees included"`
	Machine bus.Machine `json:"machine,omitempty" jsonschema:"Only sessions of this machine"`
}

type messageArgs struct {
	MessageID bus.MessageID `json:"message_id" jsonschema:"A receipt's messageId, or the id in the first line of a message from ccbus"`
}

type ackArgs struct {
	messageArgs
	Reply string `json:"reply,omitempty" jsonschema:"What the sender gets as the reply. Default: the last text of your turn"`
}

type nackArgs struct {
	messageArgs
	Reason   string `json:"reason,omitempty" jsonschema:"Why you will not do it"`
	Question string `json:"question,omitempty" jsonschema:"What you need to know first, instead of a reason"`
}

func (s *server) addMessageTools() {
	add(s, tool{"send_message", "Send a message", prompts,
		"Stores a message for another session and returns its receipt. The bus delivers it when that session is free, " +
			"and sends it again after a usage limit or a crash. Success without await_ack shows only that it is stored.\n" + receiptStates,
	}, s.send)

	add(s, tool{"broadcast_message", "Send a message to every session", prompts,
		"Stores one message for each session that is not gone, but yours, and returns the receipts. " +
			"The receipt for a sealed or full inbox is already nacked. Wait for the others with get_receipts.",
	}, s.broadcast)

	add(s, tool{"cancel_message", "Cancel a message", withdraws,
		"Withdraws a message that no turn has taken. It fails with conflict once the receiver has it.",
	}, ofMessage((*bus.Client).Cancel))

	add(s, tool{"ack_message", "Ack a message you received", records,
		"Tells the sender that the work a message asked of you is done. It counts when your turn completes. " +
			"Needed only if the message asks for it.",
	}, func(ctx context.Context, c *bus.Client, in ackArgs) (bus.Receipt, error) {
		return c.Ack(ctx, bus.AckRequest{ID: in.MessageID, Reply: in.Reply})
	})

	add(s, tool{"nack_message", "Nack a message you received", records,
		"Tells the sender that you will not do what a message asks, with a reason or a question. It is final at once.",
	}, func(ctx context.Context, c *bus.Client, in nackArgs) (bus.Receipt, error) {
		return c.Nack(ctx, bus.NackRequest{ID: in.MessageID, Reason: in.Reason, Question: in.Question})
	})
}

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
	HasMore  bool          `json:"hasMore" jsonschema:"Some are left out, and next says how to get them"`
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

// receiptPage is the latest of a session's receipts.
type receiptPage receiptList

func (receiptPage) keepsEnd() bool { return true }

type unansweredArgs struct {
	Since bus.Duration `json:"since,omitempty" jsonschema:"How far back to look, such as 12h. Default: 7d"`
	Limit count        `json:"limit,omitempty" jsonschema:"How many of the latest to return. Default: 20"`
}

type unansweredPage struct {
	Unanswered []bus.Unanswered `json:"unanswered"`
	HasMore    bool             `json:"hasMore" jsonschema:"Older ones are left out, and next says how to get them"`
}

func (unansweredPage) keepsEnd() bool { return true }

// latest returns the end of a list that is oldest first, and whether there is more.
func latest[T any](all []T, limit count) ([]T, bool) {
	skip := max(0, len(all)-int(cmp.Or(limit, defaultCount)))
	return all[skip:], skip > 0
}

func (s *server) addReceiptTools() {
	add(s, tool{"get_receipts", "Get or await receipts", reads,
		"Gives the receipts of messages as they stand, or with await_ack once they are final.\n" + receiptStates,
	}, func(ctx context.Context, c *bus.Client, in getReceiptsArgs) (receiptList, error) {
		receipts, err := c.Lookup(ctx, bus.ReceiptRequest{
			IDs: in.MessageIDs, AwaitAck: in.AwaitAck, Any: in.Any, Timeout: s.limit(ctx, in), ReturnOnWaiting: in.ReturnOnWaiting,
		})
		return receiptList{Receipts: receipts}, err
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
	}, resend)

	add(s, tool{"dismiss_message", "Dismiss a dropped message", withdraws,
		"Strikes a message off the unanswered list, so that it no longer fails a barrier. Its work stays undone.",
	}, ofMessage((*bus.Client).Dismiss))
}
