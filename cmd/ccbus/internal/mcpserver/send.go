package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/ccbus/ccbus/bus"
)

// sendDigest recognises a send with the same target and text.
type sendDigest [sha256.Size]byte

// send stores a message, and perhaps waits for it. A model whose wait was cut short tends to repeat
// its call. While the first message is pending, such a repeat is refused unless it has an id.
func (s *server) send(ctx context.Context, c *bus.Client, in sendArgs) (bus.Receipt, error) {
	digest := sendDigest(sha256.Sum256([]byte(in.SessionID + "\x00" + in.Message)))
	if key, repeated := s.cutShort.get(digest); repeated && in.ID == "" {
		earlier, err := c.Receipt(ctx, bus.MessageID(key))
		switch {
		case err != nil && !errors.Is(err, bus.ErrUnknownMessage):
			return bus.Receipt{}, err
		case err == nil && !earlier.State.Final():
			return earlier, advised{
				bus.Errorf(bus.CodeConflict, "nothing was sent: your earlier message %s has the same text, and is still %s", earlier.MessageID, earlier.State),
				awaitAdvice(earlier) + " To send the text a second time, give it a new id.",
			}
		}
		s.cutShort.remove(digest, key)
	}

	key := cmp.Or(in.ID, bus.RandomID())
	m := bus.Message{
		To: in.SessionID, Body: in.Message, ID: key, TTL: in.TTL, NoRetry: in.NoRetry, Steer: in.Steer, Notify: in.Notify,
		ExplicitAck: in.ExplicitAck, Wake: in.Wake, AwaitAck: in.AwaitAck, ReturnOnWaiting: in.ReturnOnWaiting, Timeout: s.limit(ctx, in),
	}
	receipt, err := c.Send(bus.WithSender(ctx, in.As), m)
	if err != nil && ctx.Err() != nil || timedOut(err) && in.Timeout == 0 {
		s.cutShort.put(digest, key)
	}
	if err != nil && receipt.MessageID != "" && !receipt.State.Final() {
		return receipt, advised{err, "The message is stored and pending: do not send it again. " + awaitAdvice(receipt)}
	}
	return receipt, inDoubt(err, key)
}

func awaitAdvice(r bus.Receipt) string {
	return fmt.Sprintf("To go on waiting, call get_receipts with message_ids [%q] and await_ack true.", r.MessageID)
}

// inDoubt says how to repeat a send safely, if the daemon may have stored it without answering.
func inDoubt(err error, key string) error {
	if !timedOut(err) && !errors.Is(err, bus.ErrUnavailable) {
		return err
	}
	return advised{err, fmt.Sprintf("The message may have been stored. Repeat the call with id %.200q, which sends nothing twice.", key)}
}

func (s *server) broadcast(ctx context.Context, c *bus.Client, in broadcastArgs) (receiptList, error) {
	repo, err := s.folder(in.Repo)
	if err != nil {
		return receiptList{}, err
	}
	key := cmp.Or(in.ID, bus.RandomID())
	receipts, err := c.Broadcast(bus.WithSender(ctx, in.As), bus.Broadcast{
		Body: in.Message, Repo: repo, Machine: in.Machine, ID: key, TTL: in.TTL, NoRetry: in.NoRetry, Steer: in.Steer, Notify: in.Notify,
	})
	return receiptList{Receipts: receipts}, inDoubt(err, key)
}
