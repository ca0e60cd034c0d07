package store

import (
	"io"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

func TestARequestActsOnceAfterManyRewrites(t *testing.T) {
	s := open(t, t.TempDir())
	at := s.mustAppend(t, decision(1))[0]
	for range 3 {
		livetest.Must(t, s.Rewrite(t.Context(), Rewrite{Position: at, State: func(io.Writer) error { return nil }}))
	}
	// Each time that this request is served, it makes a consumer with a new name.
	_, err := s.Conn.RequestWithContext(t.Context(), jetstream.DefaultAPIPrefix+"CONSUMER.CREATE."+wire.ViewsStream,
		[]byte(`{"stream_name": "`+wire.ViewsStream+`", "config": {"inactive_threshold": 3600000000000}}`))
	livetest.Must(t, err)
	info, err := s.Views.stream.Info(t.Context())
	if livetest.Must(t, err); info.State.Consumers != 1 {
		t.Errorf("one request made %d consumers", info.State.Consumers)
	}
}
