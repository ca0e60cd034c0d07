package projections_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// withJobs returns a state in which the sender nightly has had jobs declined by ten sessions, each with a detail, and their keys.
func withJobs(t testing.TB, count int, detail string) (st *projections.State, keys []string) {
	st = projections.New("here")
	for n := range count {
		key, session := fmt.Sprint("job-", n), events.SessionID(fmt.Sprint("s", n%10))
		m := events.BusMessage{ID: st.IDOfKey(key), SendKey: key, From: events.Party{Name: "nightly", Machine: "here", Named: true}, Body: key}
		// Several are sent in each millisecond.
		_, err := st.Apply(events.Frame{Session: session, Seq: st.Seq(session) + 1, At: epoch + events.Time(n/7), Events: []events.Event{
			events.MessageStored{Message: m}, events.Nacked{ID: m.ID, Reason: events.ReasonDeclined, Detail: detail},
		}})
		must(t, err)
		keys = append(keys, key)
	}
	return st, keys
}

func eachPage(t testing.TB, st *projections.State, limit int, visit func(bus.SentPage)) {
	for request := (bus.SentRequest{Limit: limit}); ; {
		page, err := st.Sent(projections.Sender{Name: "nightly"}, bus.Session{}, request)
		must(t, err)
		visit(page)
		if request.After = string(page.Next); page.Next == "" {
			return
		}
	}
}

func TestPagesHaveEachReceiptOnceAndInOrder(t *testing.T) {
	st, keys := withJobs(t, 1100, "no")
	for _, limit := range []int{0, 11, 550, 5000} {
		seen, last := map[bus.Text]bool{}, bus.Time{}
		eachPage(t, st, limit, func(page bus.SentPage) {
			if count := len(page.Receipts); count == 0 || count > 1000 || limit != 0 && count > limit {
				t.Errorf("with the limit %d, a page has %d", limit, count)
			}
			for _, r := range page.Receipts {
				if seen[r.Key] || r.SentAt.Before(last.Time) {
					t.Fatalf("with the limit %d, %s is out of order", limit, r.Key)
				}
				seen[r.Key], last = true, r.SentAt
			}
		})
		if len(seen) != len(keys) {
			t.Errorf("with the limit %d, the pages have %d", limit, len(seen))
		}
	}
}

func TestAnAnswerWithLongTextsEndsEarly(t *testing.T) {
	st, keys := withJobs(t, 100, strings.Repeat("x", events.MaxReply))
	var counts []int
	eachPage(t, st, 0, func(page bus.SentPage) { counts = append(counts, len(page.Receipts)) })
	if found := st.FindEach(keys); len(counts) != 2 || counts[0]+counts[1] != len(keys) || len(found) != counts[0] {
		t.Errorf("the pages have %v, and %d keys have an answer", counts, len(found))
	}
}

func BenchmarkSixtyThousandJobs(b *testing.B) {
	st, keys := withJobs(b, 60_000, "no")
	b.Run("a page", func(b *testing.B) {
		for b.Loop() {
			_, err := st.Sent(projections.Sender{Name: "nightly"}, bus.Session{}, bus.SentRequest{})
			must(b, err)
		}
	})
	b.Run("all pages as JSON", func(b *testing.B) {
		for b.Loop() {
			eachPage(b, st, 0, func(page bus.SentPage) {
				_, err := json.Marshal(page)
				must(b, err)
			})
		}
	})
	b.Run("1000 keys", func(b *testing.B) {
		for b.Loop() {
			st.FindEach(append(keys[:999:999], "missing"))
		}
	})
}
