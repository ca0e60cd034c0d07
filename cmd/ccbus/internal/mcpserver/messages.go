package mcpserver

import (
	"context"

	"github.com/ccbus/ccbus/bus"
)

// deliveryArgs are the arguments that send_message and broadcast_message share.
type deliveryArgs struct {
	Message string       `json:"message" jsonschema:"The text, at most 256 KiB. The receiver reads it as a prompt"`
	ID      string       `json:"id,omitempty" jsonschema:"A key of your choice: a repeat with the same key sends nothing new"`
	Notify  bool         `json:"notify,omitempty" jsonschema:"Be woken with the reply when it is acked, so that you can end your turn. You hear of a nack anyway"`
	Steer   bool         `json:"steer,omitempty" jsonschema:"Join the receiver's running turn instead of waiting for a turn of its own"`
	NoRetry bool         `json:"no_retry,omitempty" jsonschema:"Make the first failure final"`
	TTL     bus.Duration `json:"ttl,omitempty" jsonschema:"How long the bus keeps trying, such as 2h. Default: 8d"`
}

// awaitArgs are the arguments of a wait for receipts.
type awaitArgs struct {
	AwaitAck        bool         `json:"await_ack,omitempty" jsonschema:"Wait for acked or nacked. Anything but acked is an error that has the receipt"`
	Timeout         bus.Duration `json:"timeout,omitempty" jsonschema:"Stop waiting after this long, such as 90s or 2h; the message stays pending. Default: never"`
	ReturnOnWaiting bool         `json:"return_on_waiting,omitempty" jsonschema:"Stop waiting when a person is needed; the message stays pending"`
}

type sendArgs struct {
	sessionArgs
	deliveryArgs
	awaitArgs
	ExplicitAck bool `json:"explicit_ack,omitempty" jsonschema:"Have the receiver ack or nack it itself, after its background work too"`
	Wake        bool `json:"wake,omitempty" jsonschema:"Resume a gone session headlessly to take it"`
}

type broadcastArgs struct {
	deliveryArgs
	Repo string `json:"repo,omitempty" jsonschema:"Only sessions in this folder's repository, all worktrees included"`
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
	}, func(ctx context.Context, c *bus.Client, in sendArgs) (bus.Receipt, error) {
		return c.Send(ctx, bus.Message{
			To: in.SessionID, Body: in.Message, ID: in.ID, TTL: in.TTL, NoRetry: in.NoRetry, Steer: in.Steer, Notify: in.Notify,
			ExplicitAck: in.ExplicitAck, Wake: in.Wake, AwaitAck: in.AwaitAck, Timeout: in.Timeout, ReturnOnWaiting: in.ReturnOnWaiting,
		})
	})

	add(s, tool{"broadcast_message", "Send a message to every session", prompts,
		"Stores one message for each session that is not gone, but yours, and returns the receipts. " +
			"The receipt for a sealed or full inbox is already nacked. Wait for the others with get_receipts.",
	}, func(ctx context.Context, c *bus.Client, in broadcastArgs) (receiptList, error) {
		repo, err := absolute(in.Repo)
		if err != nil {
			return receiptList{}, err
		}
		return listed(c.Broadcast(ctx, bus.Broadcast{
			Body: in.Message, Repo: repo, ID: in.ID, TTL: in.TTL, NoRetry: in.NoRetry, Steer: in.Steer, Notify: in.Notify,
		}))
	})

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
