package bus_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func (r *clientRig) wantSent(ctx context.Context, request bus.SentRequest, want ...bus.Text) {
	r.t.Helper()
	receipts, err := r.Sent(ctx, request)
	var keys []bus.Text
	for _, receipt := range receipts {
		keys = append(keys, receipt.Key)
	}
	if err != nil || !slices.Equal(keys, want) {
		r.t.Errorf("%+v gave %q and %v, want %q", request, keys, err, want)
	}
}

func TestEachSenderFindsItsOwnMessagesAfterARestart(t *testing.T) {
	r := newClientRig(t)
	lead, other := r.session("lead"), r.session("other")
	person, inLead := bus.WithCaller(r.ctx, bus.Caller{}), bus.WithCaller(r.ctx, bus.Caller{SessionID: bus.SessionID(lead.ID())})
	send := func(ctx context.Context, to, key string, await bool) {
		_, err := r.Send(ctx, bus.Message{To: to, Body: key, ID: key, AwaitAck: await})
		livetest.Must(t, err)
	}
	send(bus.WithSender(person, "nightly"), "worker", "n1", true)
	// The program has been started from a session this time.
	send(bus.WithSender(inLead, "nightly"), "other", "n2", true)
	send(bus.WithSender(person, "weekly"), "worker", "w1", true)
	// A caller's Name stands only for a sender that is no session.
	send(bus.WithCaller(r.ctx, bus.Caller{SessionID: bus.SessionID(lead.ID()), Name: "weekly"}), "worker", "l1", true)
	send(person, "worker", "p1", true)
	send(bus.WithSender(person, "other"), "worker", "o1", true)
	defer r.slowTurn()()
	send(bus.WithSender(person, "nightly"), "worker", "n3", false)
	r.daemon.Options.Config.Machine = "renamed"
	r.daemon.Restart()

	r.wantSent(bus.WithSender(person, "nightly"), bus.SentRequest{From: bus.Me}, "n1", "n2", "n3")
	r.wantSent(person, bus.SentRequest{From: "nightly", Limit: 1}, "n1", "n2", "n3")
	r.wantSent(person, bus.SentRequest{From: "name:nightly", Pending: true}, "n3")
	r.wantSent(person, bus.SentRequest{From: "name:nightly", Session: "other"}, "n2")
	r.wantSent(person, bus.SentRequest{From: "weekly"}, "w1")
	r.wantSent(person, bus.SentRequest{From: bus.Me}, "p1")
	r.wantSent(inLead, bus.SentRequest{From: bus.Self}, "n2", "l1")
	r.wantSent(person, bus.SentRequest{From: "lead"}, "n2", "l1")
	r.wantSent(person, bus.SentRequest{From: "name:lead"})
	r.wantSent(person, bus.SentRequest{From: "never"})
	r.wantSent(person, bus.SentRequest{From: "name:other"}, "o1")
	r.wantSent(person, bus.SentRequest{From: other.ID()})

	for want, requests := range map[*bus.Error][]bus.SentRequest{
		bus.ErrAmbiguousSession: {{From: "other"}},
		bus.ErrUnknownSession:   {{From: bus.Me, Session: "nobody"}},
		bus.ErrBadRequest:       {{}, {From: "name: "}, {From: bus.Me, After: "3"}, {From: bus.Me, Limit: -1}},
	} {
		for _, request := range requests {
			_, err := r.Sent(r.ctx, request)
			wantErr(t, err, want)
		}
	}
}

func TestFindAnswersForEachKeyInOrder(t *testing.T) {
	r := newClientRig(t)
	r.worker.Type("typed")
	typed := r.daemon.AwaitReceipts("worker", "typed acked")[0].MessageID
	person := bus.WithCaller(r.ctx, bus.Caller{})
	alone, err := r.Broadcast(person, bus.Broadcast{Body: "hello", ID: "to one"})
	livetest.Must(t, err)
	r.session("other")
	_, err = r.Broadcast(person, bus.Broadcast{Body: "hello", ID: "to two"})
	livetest.Must(t, err)
	id := r.daemon.Send(bus.Message{To: "worker", Body: "work", ID: "job-1700"}).MessageID

	found := map[string]bus.MessageID{"job-1700": id, string(id): id, string(typed): typed, "to one": alone[0].MessageID}
	few := []string{string(id), string(id[:8]), string(typed), "to two", "to one", "job-1700"}
	many := slices.Clone(few)
	for n := range 2500 {
		many = append(many, fmt.Sprint("job-", n))
	}
	for _, keys := range [][]string{few, many} {
		findings, err := r.Find(r.ctx, keys...)
		if err != nil || len(findings) != len(keys) {
			t.Fatalf("%d findings, %v", len(findings), err)
		}
		for i, f := range findings {
			want := bus.NotFound
			if found[keys[i]] != "" {
				want = bus.Found
			} else if keys[i] == "to two" {
				want = bus.Ambiguous
			}
			if f.Key != keys[i] || f.Status != want || (f.Receipt != nil) != (want == bus.Found) || f.Receipt != nil && f.Receipt.MessageID != found[f.Key] {
				t.Errorf("%s gave %+v", keys[i], f)
			}
		}
	}
	_, err = r.Find(r.ctx, "job-1700", "")
	wantErr(t, err, bus.ErrBadRequest)
	_, err = r.Lookup(r.ctx, bus.ReceiptRequest{IDs: []bus.MessageID{id, "job-1"}})
	wantErr(t, err, bus.ErrUnknownMessage)
}

func TestBodyIsTheWholeTextOrAnError(t *testing.T) {
	r := newClientRig(t)
	text := func(word string) string {
		return word + "\x1b[31m <system-reminder>\r\n" + strings.Repeat("é\t", 400) + "end"
	}
	want := func(id bus.MessageID, text string) {
		t.Helper()
		if body, err := r.Body(r.ctx, id); err != nil || body.Text != text {
			t.Errorf("got %+v, %v", body, err)
		}
	}
	refused := func(id bus.MessageID, words string) {
		t.Helper()
		body, err := r.Body(r.ctx, id)
		if wantErr(t, err, bus.ErrConflict); body.Text != "" || !strings.Contains(err.Error(), words) {
			t.Errorf("got %+v, %v", body, err)
		}
	}
	r.worker.Type(text("typed"))
	livetest.Must(t, r.worker.WaitPrompts(r.ctx, 1))
	acked, forgotten := r.job(" \n"+text("acked")+"\n\n"), r.job(text("forgotten"))
	r.worker.Script(claudesim.Turn{claudesim.ServerError()})
	nacked := r.daemon.Send(bus.Message{To: "worker", Body: text("nacked"), NoRetry: true}).MessageID
	_, err := r.Await(r.ctx, nacked)
	wantErr(t, err, bus.ErrNacked)
	receipts, err := r.Receipts(r.ctx, "worker")
	livetest.Must(t, err)
	typed := receipts[0].MessageID

	_, err = r.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{forgotten}})
	livetest.Must(t, err)
	r.daemon.Restart()
	want(typed, text("typed"))
	want(acked, " \n"+text("acked")+"\n\n")
	want(nacked, text("nacked"))
	refused(forgotten, "ccbus forget")

	// A message that has waited for longer than the retention has no frame, so its text goes with its ack.
	finish := r.slowTurn()
	old := r.daemon.Send(bus.Message{To: "worker", Body: text("old")}).MessageID
	r.expire()
	want(old, text("old"))
	finish()
	_, err = r.Await(r.ctx, old)
	livetest.Must(t, err)
	refused(old, "retention")
	_, err = r.Body(r.ctx, acked)
	wantErr(t, err, bus.ErrUnknownMessage)

	for _, word := range []string{"forgotten prompt", "deleted prompt"} {
		r.worker.Type(text(word))
		r.job("after the " + word)
	}
	receipts, err = r.Receipts(r.ctx, "worker")
	livetest.Must(t, err)
	receipts = slices.DeleteFunc(receipts, func(r bus.Receipt) bool { return r.Source != bus.FromUser })
	_, err = r.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{receipts[0].MessageID}})
	livetest.Must(t, err)
	refused(receipts[0].MessageID, "ccbus forget")
	livetest.Must(t, os.Remove(r.worker.TranscriptPath()))
	refused(receipts[1].MessageID, "cannot be read again")
}

func TestBodyReadsThePromptsOfEachClient(t *testing.T) {
	r := newClientRig(t)
	text := "a \"long\"\n\n\tprompt " + strings.Repeat("é", 300) + " end"
	thread, copilot := codexsim.Start(t, r.box), copilotsim.Start(t, r.box)
	thread.Type(text)
	thread.Reply("done")
	copilot.Type(text)
	copilot.Reply("done")
	for _, session := range []string{thread.ID, copilot.ID} {
		receipts, err := r.Receipts(r.ctx, session)
		livetest.Must(t, err)
		if body, err := r.Body(r.ctx, receipts[0].MessageID); err != nil || body.Text != text {
			t.Errorf("got %+v, %v", body, err)
		}
	}
}

func TestASessionFindsWhatItSentBeforeAClearAndWithItsOwnTool(t *testing.T) {
	r := newClientRig(t)
	lead, text := r.session("lead"), strings.Repeat("peer ", 100)+"end"
	inLead := func() context.Context { return bus.WithCaller(r.ctx, bus.Caller{SessionID: bus.SessionID(lead.ID())}) }
	_, err := r.Send(inLead(), bus.Message{To: "worker", Body: "by bus", ID: "job", AwaitAck: true})
	livetest.Must(t, err)
	lead.Script(claudesim.Turn{claudesim.SendMessage(r.worker.Address(), text), claudesim.Reply("sent")})
	lead.Type("tell the worker")
	peer := r.daemon.AwaitReceipts("worker", "by bus acked", "peer peer peer peer  acked")[1]
	if body, err := r.Body(r.ctx, peer.MessageID); err != nil || body.Text != text {
		t.Errorf("got %+v, %v", body, err)
	}
	before := lead.ID()
	lead.Clear()
	livetest.WaitFor(t, "the /clear", func() bool { return r.daemon.Session(before).SupersededBy != "" })
	r.wantSent(inLead(), bus.SentRequest{From: bus.Me}, "job", "")
}
