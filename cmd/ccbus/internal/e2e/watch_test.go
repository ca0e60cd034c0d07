package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func TestAWatchThatCannotBeginSaysWhyAndSoDoesDoctor(t *testing.T) {
	t.Parallel()
	c := newCLI(t, livetest.Sandbox(t))
	js, err := jetstream.New(c.connectNATS())
	livetest.Must(t, err)
	for range 1000 {
		_, err := js.CreateConsumer(t.Context(), "CCBUS_VIEWS", jetstream.ConsumerConfig{MemoryStorage: true, InactiveThreshold: time.Hour})
		livetest.Must(t, err)
	}
	const cause = "maximum consumers limit reached, with 1000 consumers"
	watch, doctor := c.start("watch"), c.start("doctor", "--json")
	if got := watch(); got.code != 1 || !strings.Contains(got.stderr, cause) || strings.Contains(got.stderr, "Lost the daemon") {
		t.Errorf("watch gave %+v", got)
	}
	if got := doctor().want(t, 1); !strings.Contains(got, `"watch_fails"`) || !strings.Contains(got, cause) {
		t.Errorf("doctor gave %s", got)
	}
}
