package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// The ways to give SentRequest.From, besides a session.
const (
	// Me is the caller: the name that it sends under if it has one, else its session, else user@machine. Self means the same.
	Me = "me"
	// NamePrefix, with a name after it, is whoever sends under that name, even if a session has the name too.
	NamePrefix = "name:"
)

// SentRequest asks for the receipts of one sender's messages, of those that this machine has sent or received.
type SentRequest struct {
	// From is Me, a session, or a name after NamePrefix. A name that no session answers to needs no prefix.
	From string `json:"from"`
	// Session narrows the list to one receiver.
	Session string `json:"session,omitempty"`
	// Pending leaves out the receipts that are final.
	Pending bool `json:"pending,omitempty"`
	// After is the Next of the page before.
	After string `json:"after,omitempty"`
	// Limit is the most receipts in a page. Default and most: 1,000. A page with long replies has fewer.
	Limit int `json:"limit,omitempty"`
}

func (r *SentRequest) session() *string {
	if r.Session == "" {
		return nil
	}
	return &r.Session
}

// SentPage is part of a sender's receipts, oldest first.
type SentPage struct {
	Receipts []Receipt `json:"receipts"`
	// Next is the After that gives the next page. It is empty on the last.
	Next Text `json:"next"`
}

var sentVerb = wire.Declare[SentRequest, SentPage]("sent", "`{receipts, next}`: a page of one sender's receipts. Until `next` is `null`, it is the `after` of another").
	OnSession((*SentRequest).session, wire.ServedHere)

// SentPage returns one page of Sent.
func (c *Client) SentPage(ctx context.Context, request SentRequest) (SentPage, error) {
	return call(ctx, c, sentVerb, request)
}

// Sent returns all of a sender's receipts, oldest first.
func (c *Client) Sent(ctx context.Context, request SentRequest) ([]Receipt, error) {
	for all := []Receipt{}; ; {
		page, err := c.SentPage(ctx, request)
		if err != nil {
			return nil, err
		}
		if all, request.After = append(all, page.Receipts...), string(page.Next); page.Next == "" {
			return all, nil
		}
	}
}
