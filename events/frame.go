package events

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// Version is the version of the stored format that this build writes.
const Version = 2

// Errors of Decode.
var (
	// ErrNotFrame says that the bytes are not a frame, or are a damaged frame.
	ErrNotFrame = errors.New("not a ccbus frame")
	// ErrNewerFormat says that a later version of ccbus wrote the frame.
	ErrNewerFormat = errors.New("written by a newer version of ccbus")
)

// Cursor is an adapter's own record of how far it has read a session.
type Cursor []byte

// Frame is one entry of the log: events of one session, and the read position that commits with them.
type Frame struct {
	// Format is the Version in which the frame was stored, or zero for the current version.
	Format  int       `msgpack:"version"`
	Session SessionID `msgpack:"session"`
	// Seq counts the session's frames from 1, so that a gap or a repeat shows.
	Seq uint64 `msgpack:"seq"`
	// At is when the daemon logged the frame.
	At Time `msgpack:"at"`
	// Client is set on frames from an adapter.
	Client Client `msgpack:"client,omitempty"`
	// History marks a frame from the first scan of a session's files. Its peer messages cause no notice.
	History bool `msgpack:"history,omitempty"`
	// Cursor is nil when the frame leaves the read position as it is.
	Cursor Cursor `msgpack:"cursor,omitempty"`
	Events List   `msgpack:"events"`
}

// List is the events of a frame. Each is stored as a pair of its kind and its fields.
type List []Event

// Encode returns the frame as msgpack.
func (f Frame) Encode() ([]byte, error) {
	f.Format = cmp.Or(f.Format, Version)
	return Marshal(&f)
}

// Decode reads a frame that Encode wrote, in this format or an earlier one. An event
// of a kind that this build lacks is returned as Unknown.
func Decode(data []byte) (Frame, error) {
	var f Frame
	// The decoder allocates as much as a stored length claims. Skip first checks that the bytes are there.
	err := msgpack.NewDecoder(bytes.NewReader(data)).Skip()
	if err == nil {
		err = msgpack.Unmarshal(data, &f)
	}
	switch {
	case f.Format > Version:
		return Frame{}, fmt.Errorf("frame format %d: %w", f.Format, ErrNewerFormat)
	case err != nil:
		return Frame{}, fmt.Errorf("%w: %w", ErrNotFrame, err)
	case f.Format < 1 || f.Seq == 0 || !SubjectSafe(f.Session):
		return Frame{}, ErrNotFrame
	case f.Format == Version:
		f.Format = 0
	}
	return f, nil
}

// scratch has buffers for Marshal to reuse. A buffer that has grown past largestScratch is not kept.
var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

const largestScratch = 256 << 10

// Marshal encodes v as compact msgpack. Adapters use it for their cursors.
func Marshal[T any](v *T) ([]byte, error) {
	buf := scratch.Get().(*bytes.Buffer)
	buf.Reset()
	err := MarshalTo(buf, v)
	if buf.Cap() > largestScratch {
		return buf.Bytes(), err
	}
	defer scratch.Put(buf)
	return bytes.Clone(buf.Bytes()), err
}

// Unmarshal decodes what Marshal wrote. Empty data leaves v as it is.
func Unmarshal[T any](data []byte, v *T) error {
	if len(data) == 0 {
		return nil
	}
	return msgpack.Unmarshal(data, v)
}

// MarshalTo is Marshal for a value that is too large to copy.
func MarshalTo[T any](w io.Writer, v *T) error {
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(w)
	enc.UseCompactInts(true)
	enc.SetSortMapKeys(true)
	return enc.Encode(v)
}

// UnmarshalFrom decodes what MarshalTo wrote. It reads no further than that if r is an io.ByteScanner.
func UnmarshalFrom[T any](r io.Reader, v *T) error { return msgpack.NewDecoder(r).Decode(v) }

// EncodeMsgpack implements msgpack.CustomEncoder.
func (list List) EncodeMsgpack(enc *msgpack.Encoder) error {
	if err := enc.EncodeArrayLen(len(list)); err != nil {
		return err
	}
	for _, e := range list {
		kind, fields := KindOf(e), any(e)
		if unknown, ok := e.(Unknown); ok {
			kind, fields = unknown.Kind, unknown.Fields
		}
		if err := errors.Join(enc.EncodeArrayLen(2), enc.EncodeString(string(kind)), enc.Encode(fields)); err != nil {
			return err
		}
	}
	return nil
}

// DecodeMsgpack implements msgpack.CustomDecoder.
func (list *List) DecodeMsgpack(dec *msgpack.Decoder) error {
	count, err := dec.DecodeArrayLen()
	if err != nil {
		return err
	}
	for range count {
		e, err := decodeEvent(dec)
		if err != nil {
			return err
		}
		*list = append(*list, e)
	}
	return nil
}

func decodeEvent(dec *msgpack.Decoder) (Event, error) {
	if n, err := dec.DecodeArrayLen(); err != nil || n != 2 {
		return nil, errors.New("an event is a kind and its fields")
	}
	kind, err := dec.DecodeString()
	if err != nil {
		return nil, err
	}
	prototype, known := prototypes[Kind(kind)]
	if !known {
		fields, err := dec.DecodeRaw()
		return Unknown{Kind(kind), fields}, err
	}
	value := reflect.New(reflect.TypeOf(prototype)).Elem()
	if err := dec.DecodeValue(value); err != nil {
		return nil, fmt.Errorf("%s: %w", kind, err)
	}
	return value.Interface().(Event), nil
}
