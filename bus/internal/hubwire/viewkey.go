package hubwire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"golang.org/x/crypto/nacl/secretbox"
)

// ViewKey encrypts the private part of a machine's views, once for all the members that it accepts.
type ViewKey [32]byte

// ViewKey derives the key for an audience. A member that has one audience's key learns nothing of another's.
func (k Keys) ViewKey(audience string) ViewKey { return ViewKey(mac(k.views, audience)) }

// ID tells keys apart, and gives nothing of a key away.
func (k ViewKey) ID() string { return hex.EncodeToString(mac(k[:], "id")[:8]) }

// Encrypt gives the same result for the same subject and text, so that a view's digest changes only with the view.
func (k ViewKey) Encrypt(subject string, plain []byte) []byte {
	nonce := [nonceSize]byte(mac(mac(k[:], "nonce"), subject+"\n"+string(plain)))
	return secretbox.Seal(nonce[:], plain, &nonce, k.cipher())
}

// Decrypt returns what Encrypt was given, if that had this key.
func (k ViewKey) Decrypt(encrypted []byte) ([]byte, bool) {
	if len(encrypted) < nonceSize {
		return nil, false
	}
	return secretbox.Open(nil, encrypted[nonceSize:], (*[nonceSize]byte)(encrypted), k.cipher())
}

func (k ViewKey) cipher() *[32]byte { return (*[32]byte)(mac(k[:], "cipher")) }

func mac(key []byte, text string) []byte {
	sum := hmac.New(sha256.New, key)
	sum.Write([]byte(text))
	return sum.Sum(nil)
}
