package wire_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/wire"
)

var streams = []string{wire.LogStream, wire.ViewsStream}

func TestOnlyTheKeyGetsIn(t *testing.T) {
	r := newRig(t)
	if !strings.HasPrefix(r.daemon.Env.NatsURL, "nats://127.0.0.1:") {
		t.Errorf("the server is at %s", r.daemon.Env.NatsURL)
	}
	stranger, err := nkeys.CreateUser()
	r.must(err)
	public, err := stranger.PublicKey()
	r.must(err)
	for name, options := range map[string][]nats.Option{"no key": nil, "another key": {nats.Nkey(public, stranger.Sign)}} {
		nc, err := nats.Connect(r.daemon.Env.NatsURL, options...)
		if nc.Close(); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// protectedSubjects are where the worker's frames and views are kept, and those of a session that does not exist.
func protectedSubjects(receipt bus.Receipt) (subjects []string) {
	for _, id := range []bus.SessionID{receipt.SessionID, "phantom"} {
		subjects = append(subjects,
			wire.LogPrefix+string(id), wire.SessionSubject(receipt.Machine, id), wire.ReceiptSubject(receipt.Machine, id, receipt.MessageID))
	}
	return subjects
}

func TestTheUsersKeyCannotWriteTheLogOrAView(t *testing.T) {
	r := newRig(t)
	subjects := protectedSubjects(r.sendAndAwait("hello"))
	before := r.history()
	for _, stream := range append(streams, "MINE") {
		for _, verb := range []string{"CREATE", "UPDATE", "DELETE", "PURGE", "MSG.DELETE", "RESTORE"} {
			subjects = append(subjects, "$JS.API.STREAM."+verb+"."+stream)
		}
	}
	for _, subject := range subjects {
		r.must(r.nc.PublishRequest(subject, nats.NewInbox(), []byte(`{}`)))
		select {
		case err := <-r.violations:
			if !strings.Contains(err.Error(), subject) {
				t.Errorf("%s: got %v", subject, err)
			}
		case <-r.ctx.Done():
			t.Fatalf("publishing to %s was not refused", subject)
		}
	}
	if after := r.history(); after != before {
		t.Errorf("before: %s\nafter:  %s", before, after)
	}
}

// steer asks everything that answers to send its answer to subject: the daemon,
// the server's own API, and consumers that repeat true but old frames and views.
func (r *rig) steer(subject string) {
	requests := map[string]string{
		"ccbus.api.v1.show": `{"session":"worker"}`,
		"ccbus.api.v1.env":  `{`,
		"$SRV.PING":         ``,
	}
	for i, stream := range streams {
		name := fmt.Sprint("copier", i)
		requests["$JS.API.STREAM.INFO."+stream] = ``
		requests["$JS.API.STREAM.MSG.GET."+stream] = `{"seq":1}`
		requests["$JS.API.DIRECT.GET."+stream] = `{"seq":1,"batch":20}`
		requests["$JS.API.CONSUMER.MSG.NEXT."+stream+"."+name] = `{"batch":20,"no_wait":true}`
		// The server may refuse any of these, which is as good.
		_ = r.js.DeleteConsumer(r.ctx, stream, name)
		_, _ = r.js.CreateConsumer(r.ctx, stream, jetstream.ConsumerConfig{Name: name, AckPolicy: jetstream.AckNonePolicy})
	}
	for to, payload := range requests {
		r.must(r.nc.PublishRequest(to, subject, []byte(payload)))
	}
	r.must(r.nc.FlushWithContext(r.ctx))
}

func TestNothingSteeredThroughAReplySubjectCounts(t *testing.T) {
	r := newRig(t)
	ask[bus.Claim](r, "claim", `{"name":"main","session":"worker"}`)
	ask[bus.Session](r, "seal", `{"session":"worker"}`)
	ask[bus.Session](r, "unseal", `{"session":"worker"}`)
	ask[bus.Released](r, "release", `{"name":"main","session":"worker"}`)
	first := r.sendAndAwait("first")
	before := r.history()

	var last bus.Receipt
	revision, steered := uint64(0), false
	for update, err := range r.daemon.Client.Watch(r.ctx, bus.WatchOptions{Receipts: true}) {
		r.must(err)
		switch s, receipt := update.Session, update.Receipt; {
		case update.Current && !steered:
			steered = true
			for _, subject := range protectedSubjects(first) {
				r.steer(subject)
			}
			if after := r.history(); after != before {
				t.Errorf("before: %s\nafter:  %s", before, after)
			}
			last = r.sendAndAwait("second")
		case s != nil && (s.SessionID != first.SessionID || s.Revision <= revision):
			t.Errorf("the watch gave %+v after revision %d", s, revision)
		case s != nil:
			revision = s.Revision
		case receipt != nil && receipt.MessageID != last.MessageID:
			t.Errorf("the watch gave the old receipt %+v", receipt)
		}
		if update.Receipt != nil && update.Receipt.MessageID == last.MessageID && update.Receipt.State == bus.Acked {
			break
		}
	}

	for _, subject := range protectedSubjects(first) {
		r.steer(subject)
	}
	before = r.history()
	r.restart()
	if after := r.history(); after != before {
		t.Errorf("before the restart: %s\nafter:  %s", before, after)
	}
	if r.sendAndAwait("third"); len(r.worker.Prompts()) != 3 {
		t.Errorf("the worker got %+v", r.worker.Prompts())
	}
}
