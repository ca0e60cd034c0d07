package bus

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

// Cursor says how far a watch has come. It is a short text to save as it is.
type Cursor string

// Place is a place in the stream of views, just after one message.
type Place struct {
	// StreamCreated tells the stream from that of another store.
	StreamCreated time.Time `json:"streamCreated"`
	// Sequence, At and LogSeq are the message's number, its time and its header Ccbus-Log-Seq.
	Sequence uint64    `json:"sequence"`
	At       time.Time `json:"at"`
	LogSeq   uint64    `json:"logSeq"`
}

// Sequel says where a reader goes on from a Place.
type Sequel struct {
	// Sequence is the number of the first message to read.
	Sequence uint64 `json:"sequence"`
}

var seekVerb = wire.Declare[Place, Sequel]("seek", "`{sequence}`, from which to read `CCBUS_VIEWS` to miss nothing after the message that is described")

// progress is what a Cursor holds.
type progress struct {
	Place
	// session is what the watch's session was resolved to.
	session SessionID
	// opening means that the watch has yet to give all of its first views.
	opening bool
}

// cursorHead is the start of a cursor's bytes. The session and a checksum follow it.
type cursorHead struct {
	Created, At      int64
	Sequence, LogSeq uint64
	Opening          bool
}

func (p progress) cursor() Cursor {
	head := cursorHead{p.StreamCreated.UnixNano(), p.At.UnixNano(), p.Sequence, p.LogSeq, p.opening}
	data, _ := binary.Append(nil, binary.BigEndian, head) // Its size is fixed.
	data = append(data, p.session...)
	return Cursor(base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))))
}

func (c Cursor) progress() (progress, error) {
	var head cursorHead
	data, err := base64.RawURLEncoding.DecodeString(string(c))
	data, sum := data[:max(len(data)-crc32.Size, 0)], data[max(len(data)-crc32.Size, 0):]
	size, cut := binary.Decode(data, binary.BigEndian, &head)
	if err != nil || cut != nil || binary.BigEndian.Uint32(sum) != crc32.ChecksumIEEE(data) {
		return progress{}, Errorf(CodeBadRequest, "%.120q is not a cursor that a watch has given, or has been cut or changed", c)
	}
	return progress{Place{time.Unix(0, head.Created), head.Sequence, time.Unix(0, head.At), head.LogSeq}, SessionID(data[size:]), head.Opening}, nil
}
