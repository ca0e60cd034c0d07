package projections

import (
	"slices"
	"time"

	"github.com/ccbus/ccbus/bus"
)

// HubAddresses are where a hub says that it is. A hub whose addresses have never changed has the zero value.
type HubAddresses struct {
	// Serial rises with each change, so that an earlier list cannot be passed off as new.
	Serial int64    `json:"serial"`
	URLs   []string `json:"urls"`
	// Former are the latest of the addresses that the hub has given up.
	Former []string `json:"former"`
}

const maxFormerAddresses = 32

// Changed returns the hub's addresses once they are urls. tokens has those that its invitations have held until now.
func (a HubAddresses) Changed(tokens, urls []string, now time.Time) HubAddresses {
	former := slices.DeleteFunc(distinct(a.Former, tokens, a.URLs), func(url string) bool { return slices.Contains(urls, url) })
	return HubAddresses{Serial: max(a.Serial+1, now.UnixMicro()), URLs: distinct(urls), Former: lastOf(former, maxFormerAddresses)}
}

// Follow returns the addresses that a member is to have, in place of its present ones. It is connected to one of these.
//
// A member that has none of the hub's own addresses, as one that uses a tunnel, keeps what it has. Any other takes the
// hub's, and drops the former ones. It keeps the address that works, since the new ones may not work for it.
func (a HubAddresses) Follow(present []string, connected string) []string {
	isFormer := func(url string) bool { return slices.Contains(a.Former, url) }
	if !slices.ContainsFunc(present, func(url string) bool { return isFormer(url) || slices.Contains(a.URLs, url) }) {
		return present
	}
	// An address that lacks its port is connected to under another spelling.
	canDrop := slices.Contains(present, connected)
	return distinct(slices.DeleteFunc(slices.Clone(present), func(url string) bool { return canDrop && url != connected && isFormer(url) }), a.URLs)
}

func distinct(lists ...[]string) (all []string) {
	for _, item := range slices.Concat(lists...) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}

// ErrNoAddress refuses a request to rejoin that names no address.
var ErrNoAddress = bus.Errorf(bus.CodeBadRequest, "give the hub's address, as in `ccbus rejoin tls://hub.example.com:7411`")
