package hubwire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"golang.org/x/crypto/nacl/box"
)

// The headers of a signed message. Its payload stays plain JSON.
const (
	StampHeader     = "Ccbus-Stamp"
	ForgottenHeader = "Ccbus-Forgotten"
	SignatureHeader = "Ccbus-Signature"
)

// Stamp orders what one machine has published, so that a replay changes nothing.
// Stamps of different machines are never compared.
type Stamp uint64

// Announcement is a signed message that every member may read: a view or a heartbeat.
type Announcement struct {
	Subject string
	Stamp   Stamp
	// Forgotten marks the last view of a session that its machine no longer keeps.
	Forgotten bool
	Body      []byte
}

func (a Announcement) signed() []byte {
	return append(fmt.Appendf(nil, "ccbus notice\n%s\n%d\n%t\n", a.Subject, a.Stamp, a.Forgotten), a.Body...)
}

// Sign returns the message that carries an announcement.
func (k Keys) Sign(a Announcement) *nats.Msg {
	header := nats.Header{
		StampHeader:     {strconv.FormatUint(uint64(a.Stamp), 10)},
		SignatureHeader: {base64.StdEncoding.EncodeToString(ed25519.Sign(k.sign, a.signed()))},
	}
	if a.Forgotten {
		header.Set(ForgottenHeader, "true")
	}
	return &nats.Msg{Subject: a.Subject, Header: header, Data: a.Body}
}

// Verify returns the announcement in msg, if p's owner signed it for that subject.
func (p PublicKeys) Verify(msg *nats.Msg) (Announcement, bool) {
	// A header that does not parse fails the check of the signature.
	stamp, _ := strconv.ParseUint(msg.Header.Get(StampHeader), 10, 64)
	signature, _ := base64.StdEncoding.DecodeString(msg.Header.Get(SignatureHeader))
	a := Announcement{Subject: msg.Subject, Stamp: Stamp(stamp), Forgotten: msg.Header.Get(ForgottenHeader) != "", Body: msg.Data}
	return a, verify(p.Sign, a.signed(), signature)
}

// Channel encrypts and authenticates what passes between two members.
type Channel struct{ shared [32]byte }

// Channel returns k's end of its channel with peer.
func (k Keys) Channel(peer PublicKeys) *Channel {
	var c Channel
	var public [32]byte
	copy(public[:], peer.Box)
	box.Precompute(&c.shared, &public, (*[32]byte)(k.box.Bytes()))
	return &c
}

const nonceSize = 24

// Encrypt returns a message that only the other end can read. The subject is encrypted
// with the body. It names the sender and the receiver, so the message cannot be sent back as the other's.
func (c *Channel) Encrypt(subject string, body []byte) *nats.Msg {
	var nonce [nonceSize]byte
	rand.Read(nonce[:])
	plain := append([]byte(subject+"\n"), body...)
	return &nats.Msg{Subject: subject, Data: box.SealAfterPrecomputation(nonce[:], plain, &nonce, &c.shared)}
}

// Decrypt returns the body of msg, if it was encrypted on this channel for that subject.
func (c *Channel) Decrypt(msg *nats.Msg) ([]byte, bool) {
	if len(msg.Data) < nonceSize {
		return nil, false
	}
	plain, ok := box.OpenAfterPrecomputation(nil, msg.Data[nonceSize:], (*[nonceSize]byte)(msg.Data), &c.shared)
	if !ok {
		return nil, false
	}
	return bytes.CutPrefix(plain, []byte(msg.Subject+"\n"))
}
