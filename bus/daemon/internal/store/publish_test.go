package store

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

func viewsSaying(texts ...string) (list []*nats.Msg) {
	for _, text := range texts {
		list = append(list, &nats.Msg{Subject: wire.SessionSubject("here", "s"), Data: []byte(text), Header: nats.Header{}})
	}
	return list
}

func wantStored(t *testing.T, v *Views, want ...string) {
	t.Helper()
	var got []string
	livetest.Must(t, read(t.Context(), v.stream, jetstream.ConsumerConfig{}, func(_ uint64, msg jetstream.Msg) bool {
		got = append(got, string(msg.Data()))
		return true
	}))
	if !slices.Equal(got, want) {
		t.Errorf("the stream holds %q, want %q", got, want)
	}
}

func TestAChainEndsAtARefusal(t *testing.T) {
	v, views := open(t, t.TempDir()).Views, viewsSaying("first", "refused", "third")
	views[1].Header.Set(jetstream.ExpectedStreamHeader, "another")
	if stored, err := v.js.chain(views, 0); stored != 1 || err == nil {
		t.Errorf("%d are stored, %v", stored, err)
	}
	wantStored(t, v, "first")
}

// The stray message takes the first view's sequence number, so a check of numbers alone would accept the second view.
func TestAStrayMessageTakesNoViewsPlace(t *testing.T) {
	v := open(t, t.TempDir()).Views
	_, err := v.js.PublishMsg(t.Context(), viewsSaying("stray")[0])
	livetest.Must(t, err)
	livetest.Must(t, v.store(viewsSaying("first", "second", "third")))
	wantStored(t, v, "first", "second", "third")
}
