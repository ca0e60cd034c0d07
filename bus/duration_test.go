package bus_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestDurationReadsDays(t *testing.T) {
	for text, want := range map[string]time.Duration{`"90s"`: 90 * time.Second, `"8d"`: 192 * time.Hour, `"1d30m"`: 1470 * time.Minute, `"1.5d"`: 36 * time.Hour, `null`: 0} {
		var got bus.Duration
		if err := json.Unmarshal([]byte(text), &got); err != nil || time.Duration(got) != want {
			t.Errorf("%s: got %v, %v", text, time.Duration(got), err)
		}
	}
	for _, text := range []string{`30`, `"30"`, `"-1s"`, `"1d5"`, `"1.5.d"`, `"999999d"`, `""`} {
		if json.Unmarshal([]byte(text), new(bus.Duration)) == nil {
			t.Errorf("%s was taken for a duration", text)
		}
	}
}

// The request is written out, since a Go client always sends hours.
func TestTheAPITakesAFractionOfADay(t *testing.T) {
	r := newClientRig(t)
	env, err := r.Env(r.ctx)
	livetest.Must(t, err)
	key, err := nats.NkeyOptionFromSeed(env.NkeyFile)
	livetest.Must(t, err)
	conn, err := nats.Connect(env.NatsURL, key)
	livetest.Must(t, err)
	defer conn.Close()
	ask := func(verb, request string) string {
		answer, err := conn.RequestWithContext(r.ctx, "ccbus.api.v1."+verb, []byte(request))
		livetest.Must(t, err)
		return string(answer.Data)
	}
	if got := ask("send", `{"to":"worker","body":"hello","ttl":"1.5d"}`); !strings.Contains(got, `"preview":"hello"`) {
		t.Errorf("send answered %s", got)
	}
	if got := ask("wait", `{"session":"worker","until":"gone","timeout":"0.000001d"}`); !strings.Contains(got, `"code":"timeout"`) {
		t.Errorf("wait answered %s", got)
	}
}
