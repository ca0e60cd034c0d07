package events

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"
)

// SessionID is the client's own id of a session.
type SessionID string

// MessageID identifies a message and its receipt.
type MessageID string

// Machine names one member of a bus.
type Machine string

// Client names a coding-agent product.
type Client string

// The clients that have an adapter.
const (
	Claude  Client = "claude"
	Copilot Client = "copilot"
	Codex   Client = "codex"
)

// BusSession is the pseudo-session that carries events about the bus itself.
const BusSession SessionID = "_bus"

// MarshalJSON writes an absent id as null.
func (id SessionID) MarshalJSON() ([]byte, error) { return NullIfEmpty(id) }

// MarshalJSON writes an absent id as null.
func (id MessageID) MarshalJSON() ([]byte, error) { return NullIfEmpty(id) }

// MarshalJSON writes an absent name as null.
func (m Machine) MarshalJSON() ([]byte, error) { return NullIfEmpty(m) }

// NullIfEmpty encodes s as a JSON string, or as null when it is not known.
func NullIfEmpty[S ~string](s S) ([]byte, error) {
	if s == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(s))
}

// SubjectSafe reports whether id can be one token of a NATS subject. Adapters publish only ids that can.
func SubjectSafe[S ~string](id S) bool {
	for _, c := range []byte(id) {
		alphabetic := c|0x20 >= 'a' && c|0x20 <= 'z'
		if !alphabetic && (c < '0' || c > '9') && c != '-' && c != '_' {
			return false
		}
	}
	return len(id) > 0 && len(id) <= 128
}

// DeriveID returns a message id that depends on its parts alone. It is spelled
// as a UUID (version 8), since some clients keep no other kind of id.
func DeriveID(parts ...string) MessageID {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return MessageID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

// Time is an instant in Unix milliseconds. Zero means not known.
type Time int64

// Millis is a length of time in milliseconds.
type Millis int64

// MillisOf converts d to milliseconds, rounding up so that no short time becomes zero.
func MillisOf(d time.Duration) Millis {
	return Millis(d/time.Millisecond + min(d%time.Millisecond, 1))
}

// Std converts m to a time.Duration, capped so that it cannot overflow.
func (m Millis) Std() time.Duration {
	return time.Duration(min(m, math.MaxInt64/1_000_000)) * time.Millisecond
}

// At converts t to a Time. The zero time gives zero.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMilli())
}

// Std converts t to UTC; zero gives the zero time.
func (t Time) Std() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t)).UTC()
}

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sooner returns the earlier of t and u. If either is zero, it returns the other.
func (t Time) Sooner(u Time) Time {
	if t == 0 || u != 0 && u < t {
		return u
	}
	return t
}

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t-u) * time.Millisecond }

// MarshalJSON writes RFC 3339, or null.
func (t Time) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return t.Std().MarshalJSON()
}

// AllMachines and NoMachines each stand for a whole list of machines, so no machine can have either name.
const (
	AllMachines Machine = "all"
	NoMachines  Machine = "none"
)

const maxMachineName = 63

// CheckMachineName says why a text cannot name a member of a hub, if it cannot.
func CheckMachineName(name Machine) error {
	switch {
	case !SubjectSafe(name) || len(name) > maxMachineName:
		return fmt.Errorf("%.80q is not a machine name; use 1 to %d of A-Z, a-z, 0-9, _ and -", name, maxMachineName)
	case name == AllMachines || name == NoMachines:
		return fmt.Errorf("%q has a meaning in --accept-from, so it cannot name a machine", name)
	}
	return nil
}
