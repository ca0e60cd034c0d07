package hubwire

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/rand"
	"log/slog"

	"github.com/nats-io/nkeys"
)

// Secret is what the keys of a member, or of a hub, are derived from.
type Secret []byte

const secretSize = 32

// NewSecret draws a secret.
func NewSecret() Secret {
	s := make(Secret, secretSize)
	rand.Read(s)
	return s
}

// String keeps the secret out of what is printed.
func (Secret) String() string { return "[secret]" }

// LogValue keeps the secret out of logs.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// Keys are one party's private keys. Each use has its own key. Otherwise a server,
// which chooses the text that a login signs, could obtain a signature for a false view.
type Keys struct {
	// Login is the nkey that the server knows.
	Login nkeys.KeyPair
	sign  ed25519.PrivateKey
	box   *ecdh.PrivateKey
	views []byte
}

// PublicKeys identify a party.
type PublicKeys struct {
	Login string            `json:"nkey"`
	Sign  ed25519.PublicKey `json:"sign"`
	Box   []byte            `json:"box"`
}

// Keys derives the keys.
func (s Secret) Keys() Keys {
	derive := func(use string) []byte { return mac(s, "ccbus "+use) }
	// Each fails only for a seed that is not 32 bytes long.
	login, _ := nkeys.FromRawSeed(nkeys.PrefixByteUser, derive("login"))
	box, _ := ecdh.X25519().NewPrivateKey(derive("box"))
	return Keys{Login: login, sign: ed25519.NewKeyFromSeed(derive("sign")), box: box, views: derive("views")}
}

// Public returns the halves that others may know.
func (k Keys) Public() PublicKeys {
	login, _ := k.Login.PublicKey() // A pair made from a seed always has one.
	return PublicKeys{Login: login, Sign: k.sign.Public().(ed25519.PublicKey), Box: k.box.PublicKey().Bytes()}
}

func verify(key ed25519.PublicKey, message, signature []byte) bool {
	return len(key) == ed25519.PublicKeySize && ed25519.Verify(key, message, signature)
}
