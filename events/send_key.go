package events

import (
	"crypto/rand"
	"strings"
)

// MaxSendKey is the most bytes that a sender's key may have.
const MaxSendKey = 1 << 10

const madeUpPrefix = "ccbus_made_up_"

// MadeUpKey returns a key for a send whose sender has chosen none, so that the request is safe to repeat.
func MadeUpKey() string { return madeUpPrefix + rand.Text() }

// ChosenKey returns the key of a send, or "" if MadeUpKey gave it.
func ChosenKey(key string) string {
	if strings.HasPrefix(key, madeUpPrefix) {
		return ""
	}
	return key
}
