package bus

import (
	"cmp"
	"context"
	"slices"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// ReceiptRequest asks for receipts. An id may be a unique prefix, or the key
// that the message was sent with.
type ReceiptRequest struct {
	IDs []MessageID `json:"ids"`
	// AwaitAck waits until all the receipts are final. It answers for a message that has moved with its last receipt.
	AwaitAck bool `json:"awaitAck,omitempty"`
	// Any waits until the first receipt is final, and answers with that receipt alone.
	Any bool `json:"any,omitempty"`
	// ReturnOnWaiting and Timeout are as in Message.
	ReturnOnWaiting bool     `json:"returnOnWaiting,omitempty"`
	Timeout         Duration `json:"timeout,omitempty"`
}

// Receipt returns a message's receipt as it stands.
func (c *Client) Receipt(ctx context.Context, id MessageID) (Receipt, error) {
	return only(c.Lookup(ctx, ReceiptRequest{IDs: []MessageID{id}}))
}

// Await waits until a message is final, and follows it through any move. It returns the receipt with ErrNacked too.
func (c *Client) Await(ctx context.Context, id MessageID) (Receipt, error) {
	return only(c.Lookup(ctx, ReceiptRequest{IDs: []MessageID{id}, AwaitAck: true}))
}

var receiptVerb = wire.Declare[ReceiptRequest, []Receipt]("receipt", "Receipts")

// Lookup returns receipts in the order asked for. With AwaitAck the error is nil
// only if all that are returned are acked; they are returned with ErrNacked,
// ErrTimeout and ErrNeedsPerson too. If the daemon is silent at the Timeout, they are as it last
// gave them, and if it has given none the error is ErrUnavailable.
func (c *Client) Lookup(ctx context.Context, request ReceiptRequest) ([]Receipt, error) {
	var heard []Receipt
	if request.Timeout != 0 {
		ctx = withReceiptsHeard(ctx, &heard)
	}
	receipts, err := callWithin(ctx, c, receiptVerb, &request, &request.Timeout)
	switch {
	case isSilence(err) && heard == nil:
		return nil, Errorf(CodeUnavailable, "%v; no receipt could be read", err)
	case isSilence(err):
		return heard, err
	case err != nil || !request.AwaitAck:
		return receipts, err
	}
	return receipts, verdict(receipts, request.ReturnOnWaiting)
}

// withReceiptsHeard keeps the latest news of each awaited receipt in a list, in the order of their first news.
func withReceiptsHeard(ctx context.Context, heard *[]Receipt) context.Context {
	places := map[MessageID]int{}
	return onReceipt(ctx, func(r Receipt) {
		first := cmp.Or(r.FormerID, r.MessageID)
		if i, known := places[first]; known {
			(*heard)[i] = r
		} else {
			places[first], *heard = len(*heard), append(*heard, r)
		}
		if r.MovedTo != "" {
			places[r.ResentAs] = places[first]
		}
	})
}

// onReceipt passes each receipt in a call's progress to hear, before the context's own listener gets that progress.
func onReceipt(ctx context.Context, hear func(Receipt)) context.Context {
	report, _ := ctx.Value(progressKey{}).(func(Progress))
	return WithProgress(ctx, func(p Progress) {
		if p.Receipt != nil {
			hear(*p.Receipt)
		}
		if report != nil {
			report(p)
		}
	})
}

func only(receipts []Receipt, err error) (Receipt, error) {
	if len(receipts) == 0 {
		return Receipt{}, err
	}
	return receipts[0], err
}

// verdict returns the error for a wait that ended with these receipts, or nil if all are acked.
func verdict(receipts []Receipt, returnOnWaiting bool) error {
	if i := slices.IndexFunc(receipts, func(r Receipt) bool { return r.NeedsPerson }); i >= 0 && returnOnWaiting {
		return Errorf(CodeNeedsPerson, "message %s needs a person: %s", receipts[i].MessageID, receipts[i].Detail)
	}
	if i := slices.IndexFunc(receipts, func(r Receipt) bool { return !r.State.Final() }); i >= 0 {
		return Errorf(CodeTimeout, "timed out: message %s is still %s", receipts[i].MessageID, receipts[i].State)
	}
	if i := slices.IndexFunc(receipts, func(r Receipt) bool { return r.State == Nacked }); i >= 0 {
		r := receipts[i]
		return Errorf(CodeNacked, "message %s was nacked (%s): %s", r.MessageID, r.Reason, r.Detail)
	}
	return nil
}

var receiptsVerb = wire.Declare[PageRequest, []Receipt]("receipts", "The receipts after so many").OnSession((*PageRequest).session, wire.ForAnyMember)

// Receipts returns all of a session's receipts, oldest first.
func (c *Client) Receipts(ctx context.Context, session string) ([]Receipt, error) {
	return pages(ctx, c, receiptsVerb, PageRequest{Session: session, Limit: receiptsInPage}, func(page []Receipt, next *PageRequest) {
		next.Session, next.After = page[len(page)-1].Address(), next.After+receiptsInPage
	})
}

// UnansweredRequest asks for the messages that were dropped.
type UnansweredRequest struct {
	// Since is how far back to look. Default: 7 days.
	Since Duration `json:"since,omitempty"`
}

// Unanswered is a message that was dropped, with the folder in which unfinished work on it may lie.
type Unanswered struct {
	Receipt
	SessionName     Text `json:"sessionName"`
	Cwd             Text `json:"cwd"`
	UnpushedCommits *int `json:"unpushedCommits"`
}

var unansweredVerb = wire.Declare[UnansweredRequest, []Unanswered]("unanswered", "Receipts, with `sessionName`, `cwd` and `unpushedCommits`")

// Unanswered returns the messages that were nacked by nobody's choice, and have been neither resent
// nor dismissed, oldest first.
func (c *Client) Unanswered(ctx context.Context, request UnansweredRequest) ([]Unanswered, error) {
	return call(ctx, c, unansweredVerb, request)
}

// MessageRequest names the message that a verb acts on.
type MessageRequest struct {
	ID MessageID `json:"id"`
}

func (r *MessageRequest) message() *MessageID { return &r.ID }

// ResendRequest names a message to send again.
type ResendRequest struct {
	ID MessageID `json:"id"`
	// To is another session that gets the message. Default: the message's own session.
	To string `json:"to,omitempty"`
}

var resendVerb = wire.Declare[ResendRequest, Receipt]("resend", "The new receipt").OnMessage(func(r *ResendRequest) *MessageID { return &r.ID }, wire.ForAccepted)

// Resend sends a nacked message of any source again as a bus message, and returns the new receipt. A
// message is resent once: a second call returns the same receipt.
func (c *Client) Resend(ctx context.Context, id MessageID) (Receipt, error) {
	return c.ResendTo(ctx, ResendRequest{ID: id})
}

// ResendTo is Resend, and can send the message to another session. It then fails as Move does, and a wait for the message follows it there.
func (c *Client) ResendTo(ctx context.Context, request ResendRequest) (Receipt, error) {
	return call(ctx, c, resendVerb, request)
}

var dismissVerb = wire.Declare[MessageRequest, Receipt]("dismiss", "The receipt").OnMessage((*MessageRequest).message, wire.ForAccepted)

// Dismiss strikes a nacked message off the unanswered list, or closes the question that it was nacked with.
func (c *Client) Dismiss(ctx context.Context, id MessageID) (Receipt, error) {
	return call(ctx, c, dismissVerb, MessageRequest{id})
}

var cancelVerb = wire.Declare[MessageRequest, Receipt]("cancel", "The receipt").OnMessage((*MessageRequest).message, wire.ForAccepted)

// Cancel withdraws a bus message. It fails with ErrConflict once the client has the message and cannot give it back.
func (c *Client) Cancel(ctx context.Context, id MessageID) (Receipt, error) {
	return call(ctx, c, cancelVerb, MessageRequest{id})
}

// AckRequest is how the receiving agent says that the work is done.
type AckRequest struct {
	ID MessageID `json:"id"`
	// Reply replaces the turn's last text as the reply.
	Reply string `json:"reply,omitempty"`
}

var ackVerb = wire.Declare[AckRequest, Receipt]("ack", "The receipt").OnMessage(func(r *AckRequest) *MessageID { return &r.ID }, wire.ServedHere)

// Ack confirms a message, which is then acked when the running turn completes. Only the receiving
// session can call Ack, and only while the message is Processing.
func (c *Client) Ack(ctx context.Context, request AckRequest) (Receipt, error) {
	return call(ctx, c, ackVerb, request)
}

// NackRequest is how the receiving agent says that it will not do the work. The request has either a Reason or a Question.
type NackRequest struct {
	ID       MessageID `json:"id"`
	Reason   string    `json:"reason,omitempty"`
	Question string    `json:"question,omitempty"`
}

var nackVerb = wire.Declare[NackRequest, Receipt]("nack", "The receipt. The request has either `reason` or `question`").
	OnMessage(func(r *NackRequest) *MessageID { return &r.ID }, wire.ServedHere)

// Nack ends a message as nacked at once. Only the receiving session can call Nack, and only while the message is Processing.
func (c *Client) Nack(ctx context.Context, request NackRequest) (Receipt, error) {
	return call(ctx, c, nackVerb, request)
}
