package hubwire

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ccbus/ccbus/events"
)

// Token is all that a machine needs to be a member. It is a secret.
type Token struct {
	Name    events.Machine `msgpack:"n"`
	Secret  Secret         `msgpack:"s"`
	Hub     HubKey         `msgpack:"h"`
	Address Address        `msgpack:"a"`
}

const (
	tokenPrefix = "ccbus1_"
	// MaxToken is in bytes. It leaves room for a team's bundle of CA certificates.
	MaxToken = 64 << 10
)

// Errors of ParseToken. None repeats the text, which may be most of a secret.
var (
	ErrNoToken      = errors.New("that is not a ccbus token; get one with `ccbus hub invite NAME` on the hub")
	ErrDamagedToken = errors.New("the token is damaged: it was cut short or changed on its way here; copy it again")
	ErrNewerToken   = errors.New("the token comes from a newer version of ccbus; upgrade this machine")
)

// Encode returns the token as one word.
func (t Token) Encode() string {
	data, _ := events.Marshal(&t) // These types always encode.
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

// ParseToken reads what Encode wrote, even after an editor or a terminal has
// wrapped it, or put a byte-order mark in front.
func ParseToken(text string) (Token, error) {
	if len(text) > MaxToken {
		return Token{}, ErrNoToken
	}
	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text) // A text that fails here fails the checks below.
	text = strings.Join(strings.Fields(text), "")
	encoded, ok := strings.CutPrefix(text, tokenPrefix)
	if !ok {
		if anyVersion, _ := regexp.MatchString(`^ccbus\d+_`, text); anyVersion {
			return Token{}, ErrNewerToken
		}
		return Token{}, ErrNoToken
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if err != nil || len(data) < crc32.Size {
		return Token{}, ErrDamagedToken
	}
	data, sum := data[:len(data)-crc32.Size], data[len(data)-crc32.Size:]
	var t Token
	if !bytes.Equal(sum, binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))) || events.Unmarshal(data, &t) != nil ||
		events.CheckMachineName(t.Name) != nil || len(t.Secret) != secretSize || len(t.Address.URLs) == 0 {
		return Token{}, ErrDamagedToken
	}
	return t, nil
}
