package hubwire

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/projections"
)

// AddressesHeader carries the hub's addresses beside its roster, so that members need no further permission to hear them.
const AddressesHeader = "Ccbus-Addresses"

// SignedAddresses are a hub's addresses as they are stored and sent: a signature in base64, a space, and JSON.
type SignedAddresses string

const addressesContext = "ccbus addresses\n"

// SignAddresses signs with the hub's keys, which no member has.
func (k Keys) SignAddresses(a projections.HubAddresses) SignedAddresses {
	body, _ := json.Marshal(a) // These types always encode.
	signature := ed25519.Sign(k.sign, append([]byte(addressesContext), body...))
	return SignedAddresses(base64.StdEncoding.EncodeToString(signature) + " " + string(body))
}

// Addresses reads what the hub has signed. Anything else gives the zero value.
func (h HubKey) Addresses(signed SignedAddresses) (a projections.HubAddresses) {
	encoded, body, _ := strings.Cut(string(signed), " ")
	signature, _ := base64.StdEncoding.DecodeString(encoded) // One that does not parse fails the check.
	if !verify(ed25519.PublicKey(h), []byte(addressesContext+body), signature) || json.Unmarshal([]byte(body), &a) != nil {
		return projections.HubAddresses{}
	}
	return a
}

// AddressesIn returns the addresses that came with a roster, if any.
func AddressesIn(msg *nats.Msg) SignedAddresses {
	return SignedAddresses(msg.Header.Get(AddressesHeader))
}

// RosterMessage is what the hub publishes of itself.
func (k Keys) RosterMessage(r Roster, addresses SignedAddresses) *nats.Msg {
	msg := &nats.Msg{Subject: RosterSubject, Data: k.SignRoster(r)}
	if addresses != "" {
		msg.Header = nats.Header{AddressesHeader: {string(addresses)}}
	}
	return msg
}
