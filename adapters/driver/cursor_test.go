package driver

import (
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

func TestOnlyNewsIsReported(t *testing.T) {
	named, alive := events.Profile{Name: "api"}, events.Presence{Liveness: events.Alive}
	clean, broken := events.Damage{Path: "f"}, events.Damage{Path: "f", Broken: 1}
	var r Reported
	var got []events.Event
	for range 2 {
		got = r.Damaged(r.Present(r.Describe(got, named), &events.Presence{}, 0), clean)
	}
	for range 2 {
		got = r.Damaged(r.Present(r.Describe(got, named), &alive, 5), broken)
	}
	got = r.Damaged(r.Present(got, nil, 0), clean)
	want := []events.Event{
		events.Described{Profile: named}, events.PresenceChanged{},
		events.PresenceChanged{Presence: alive, At: 5}, events.Damaged{Damage: broken},
		events.Damaged{Damage: clean},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestDamageAddsUpWithinBounds(t *testing.T) {
	read := tail.FromReader(strings.NewReader("\x00a\n"))
	defer read.Close()
	total := events.Damage{NULs: 2}
	new(Reader).Read(read, &total, func(tail.Line) Step { return Taken })
	for n := range 100 {
		NoteUnknownType(&total, strconv.Itoa(n/2))
	}
	if total.NULs != 3 || len(total.UnknownTypes) != maxUnknownTypes || total.UnknownTypes[1] != "1" {
		t.Errorf("got %+v", total)
	}
}
