package events

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"os"
	"reflect"
	"runtime"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

// fill gives every field below v a value that depends on its Go name alone.
func fill(v reflect.Value, name string) {
	number := DigestOf(name) % 1e6
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			fill(value, name+"."+cmp.Or(namesInVersion1[field.Type], field.Name))
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.String:
		v.SetString(name)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(number))
	case reflect.Float64:
		v.SetFloat(0.5)
	default:
		v.SetUint(uint64(number))
	}
}

// namesInVersion1 gives the names from which the fields of these types were filled in the stored frame.
var namesInVersion1 = map[reflect.Type]string{reflect.TypeFor[Message](): "Input", reflect.TypeFor[BusMessage](): "Mail"}

func filled(kind Kind) Event {
	v := reflect.New(reflect.TypeOf(prototypes[kind])).Elem()
	fill(v, string(kind))
	return v.Interface().(Event)
}

func frameOf(list ...Event) Frame {
	return Frame{Session: "s-1", Seq: 7, At: 1772701687250, Client: Claude, History: true, Cursor: Cursor{0, 1}, Events: list}
}

func encode(t testing.TB, f Frame) []byte {
	t.Helper()
	data, err := f.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryKindSurvivesARoundTrip(t *testing.T) {
	for kind, empty := range prototypes {
		want := frameOf(filled(kind), empty)
		if got, err := Decode(encode(t, want)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", kind, got, err, want)
		}
	}
}

// The file holds one filled event of each kind that version 1 began with. Users have
// such logs on disk, so the file is never rewritten.
func TestAStoredFrameIsStillRead(t *testing.T) {
	data, err := os.ReadFile("testdata/version1.msgpack")
	if err != nil {
		t.Fatal(err)
	}
	frame, err := Decode(data)
	want := frameOf(frame.Events...)
	if want.Format = 1; err != nil || !reflect.DeepEqual(frame, want) {
		t.Fatalf("got %+v, %v", frame, err)
	}
	for _, e := range frame.Events {
		keepsItsMeaning(t, string(KindOf(e)), reflect.ValueOf(e), reflect.ValueOf(filled(KindOf(e))))
	}
	// A key that no field reads any more would be missing when the frame is encoded again.
	var stored, again any
	if err := errors.Join(msgpack.Unmarshal(data, &stored), msgpack.Unmarshal(encode(t, frame), &again)); err != nil {
		t.Fatal(err)
	}
	if was, is := stored.(map[string]any)["events"], again.(map[string]any)["events"]; !reflect.DeepEqual(was, is) {
		t.Errorf("the events were\n%v\nand are read as\n%v", was, is)
	}
}

// keepsItsMeaning allows a field to be zero, because the stored frame lacks the fields that were added later.
func keepsItsMeaning(t *testing.T, name string, got, want reflect.Value) {
	if got.Kind() == reflect.Struct {
		for field, value := range got.Fields() {
			keepsItsMeaning(t, name+"."+field.Name, value, want.FieldByIndex(field.Index))
		}
	} else if !got.IsZero() && !reflect.DeepEqual(got.Interface(), want.Interface()) {
		t.Errorf("%s is read as %v, want %v", name, got, want)
	}
}

func TestDecodeRefuses(t *testing.T) {
	with := func(key string, value any) []byte {
		fields := map[string]any{"version": 1, "session": "s", "seq": 1, key: value}
		data, err := Marshal(&fields)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if _, err := Decode(with("added later", 1)); err != nil {
		t.Fatalf("an unknown field: %v", err)
	}
	if _, err := Decode(with("version", Version+1)); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("a newer version: %v", err)
	}
	bad := [][]byte{
		[]byte(`{"sessionId":"s"}`), with("version", 0), with("seq", 0), with("session", "a.>"),
		with("events", []any{[]any{7, nil}}), with("events", []any{[]any{"quiet"}}), with("events", []any{[]any{"quiet", "no fields"}}),
	}
	whole := encode(t, frameOf(filled("turn_ended")))
	for n := range whole {
		bad = append(bad, whole[:n])
	}
	for _, data := range bad {
		if got, err := Decode(data); !errors.Is(err, ErrNotFrame) {
			t.Errorf("%q: %+v, %v", data, got, err)
		}
	}
}

func TestAnEventOfAnUnknownKindIsKeptBesideTheOthers(t *testing.T) {
	for want, fields := range map[string]any{
		`{"fields":{"count":3},"kind":"later"}`:     map[string]any{"count": 3},
		`{"fields":null,"kind":"later"}`:            nil,
		`{"kind":"later","msgpack":"y3/wAAAAAAAA"}`: math.Inf(1),
	} {
		stored := map[string]any{"version": Version, "session": "s", "seq": 1, "cursor": []byte{7}, "events": []any{
			[]any{"sealed", nil}, []any{"later", fields}, []any{"unsealed", nil},
		}}
		data, err := Marshal(&stored)
		if err != nil {
			t.Fatal(err)
		}
		frame, err := Decode(data)
		if err != nil || len(frame.Events) != 3 || KindOf(frame.Events[0]) != "sealed" || KindOf(frame.Events[2]) != "unsealed" || string(frame.Cursor) != "\a" {
			t.Fatalf("got %+v, %v", frame, err)
		}
		if shown, err := json.Marshal(frame.Events[1]); string(shown) != want || KindOf(frame.Events[1]) != "unknown" {
			t.Errorf("the event is shown as %s %s (%v), want %s", KindOf(frame.Events[1]), shown, err, want)
		}
		if event, _ := Marshal(&[]any{"later", fields}); !bytes.Contains(encode(t, frame), event) {
			t.Errorf("the frame is encoded again without %q", event)
		}
	}
}

func TestALengthThatTheBytesDoNotHoldTakesNoMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Decode([]byte("\x81\xa6cursor\xc6\x40\x00\x00\x00"))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrNotFrame) || allocated > 16<<20 {
		t.Errorf("%v, after %d bytes", err, allocated)
	}
}

func FuzzDecode(f *testing.F) {
	for kind := range prototypes {
		f.Add(encode(f, frameOf(filled(kind))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := Decode(data)
		if err != nil {
			if !errors.Is(err, ErrNotFrame) && !errors.Is(err, ErrNewerFormat) {
				t.Fatal(err)
			}
			return
		}
		once := encode(t, frame)
		if frame, err = Decode(once); err != nil || string(encode(t, frame)) != string(once) {
			t.Fatalf("%q does not survive a round trip: %v", once, err)
		}
	})
}
