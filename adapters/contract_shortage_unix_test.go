//go:build unix

package adapters_test

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

// withDescriptors calls do while this process can open only so many more files.
func withDescriptors(t *testing.T, spare int, do func()) {
	t.Helper()
	var limit syscall.Rlimit
	livetest.Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	low := limit
	if low.Cur = min(low.Cur, 200); spare == 0 {
		low.Cur = 0 // A simulated client in this process may close a descriptor meanwhile.
	}
	livetest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &low))
	defer func() { livetest.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	var taken []*os.File
	for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
		defer f.Close()
		taken = append(taken, f)
	}
	for _, f := range taken[:spare] {
		livetest.Must(t, f.Close())
	}
	do()
}

// With one descriptor to spare, a transcript can be opened, but no record of it can be read a second time meanwhile.
// The test is not parallel, since the limit is the whole process's.
func TestContractAShortageOfDescriptorsGivesAnErrorOrTheWholeTruth(t *testing.T) {
	for _, c := range clients {
		t.Run(string(c.name), func(t *testing.T) {
			box := livetest.Sandbox(t)
			s := c.start(t, box)
			later := events.At(time.Now().Add(time.Hour))
			var want adapters.Observation
			look := func(a adapters.Adapter) (adapters.Observation, error) {
				return a.Observe(events.SessionID(s.id), nil, later)
			}
			hasReply := func(e events.Event) bool {
				end, is := e.(events.TurnEnded)
				return is && end.Reply == "the reply"
			}
			steady := c.open(t, box)
			delivery := events.Delivery{BusMessage: events.BusMessage{ID: events.DeriveID("one"), Body: "one"}, To: events.SessionID(s.id), Attempt: 1}
			livetest.Must(t, steady.Deliver(t.Context(), delivery, observe(t, steady, s.id, nil).Cursor))
			livetest.WaitFor(t, "the reply, and the session to be idle", func() bool {
				want, _ = look(steady)
				end := slices.IndexFunc(want.Events, hasReply)
				return end >= 0 && slices.ContainsFunc(want.Events, func(e events.Event) bool {
					changed, is := e.(events.PresenceChanged)
					// The status is read before the records, so it may be the idle one from before the turn.
					since := changed.Presence.IdleSince
					return is && changed.Presence.Activity == events.Idle && (since == 0 || since >= want.Events[end].(events.TurnEnded).At)
				})
			})
			for spare := range 4 {
				a := c.open(t, box)
				var got adapters.Observation
				var err error
				withDescriptors(t, spare, func() { got, err = look(a) })
				if err != nil && !errors.Is(err, syscall.EMFILE) || err == nil && spare == 0 {
					t.Errorf("with %d descriptors, the error is %v", spare, err)
				}
				if err != nil {
					got, err = look(a) // Nothing of the failure may have been kept.
					livetest.Must(t, err)
				}
				if !reflect.DeepEqual(timeless(got), timeless(want)) {
					t.Errorf("with %d descriptors, it sees\n%+v\nand not\n%+v", spare, got.Events, want.Events)
				}
			}
		})
	}
}

// timeless returns the events without a process's start time, which moves a little from one look to the next.
func timeless(seen adapters.Observation) (list []events.Event) {
	for _, e := range seen.Events {
		if changed, is := e.(events.PresenceChanged); is {
			changed.Presence.Started, changed.At = 0, 0
			e = changed
		} else if described, is := e.(events.Described); is {
			described.Profile.CreatedAt = 0
			e = described
		}
		list = append(list, e)
	}
	return list
}
