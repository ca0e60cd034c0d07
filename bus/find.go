package bus

import (
	"context"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// FindRequest asks what has become of each of up to 1,000 keys.
type FindRequest struct {
	// Keys are those that messages were sent with, or whole message ids. None is taken for the start of an id.
	Keys []string `json:"keys"`
}

// MaxFind is the most keys in a FindRequest.
const MaxFind = 1000

// FindStatus says whether a key names a message.
type FindStatus string

// The answers for a key.
const (
	// Found: the key names one message. If that has been moved or resent, a key gives its last receipt.
	Found FindStatus = "found"
	// NotFound: this machine has no such message, or has had it for longer than the retention. A send with the key stores a new one.
	NotFound FindStatus = "none"
	// Ambiguous: several messages have the key, as the copies of a broadcast do. Sent lists them.
	Ambiguous FindStatus = "ambiguous"
)

// Finding is the answer for one key.
type Finding struct {
	Key    string     `json:"key"`
	Status FindStatus `json:"status"`
	// Receipt is nil unless the key was Found.
	Receipt *Receipt `json:"receipt"`
}

var findVerb = wire.Declare[FindRequest, []Finding]("find", "`{key, status, receipt}` for each key, in order. With megabytes of replies the list ends early, so ask again for the rest")

// Find answers for each of any number of keys, in their order. Unlike Lookup, it does not fail for one that names no message.
func (c *Client) Find(ctx context.Context, keys ...string) ([]Finding, error) {
	all := make([]Finding, 0, len(keys))
	for len(all) < len(keys) {
		rest := keys[len(all):]
		some, err := call(ctx, c, findVerb, FindRequest{rest[:min(len(rest), MaxFind)]})
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}
