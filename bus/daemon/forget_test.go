package daemon_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// A scene puts its secrets on the disk. It returns the messages that have them, and a session that goes on.
type scene struct {
	secrets []string
	play    func(r *rig) (ids []bus.MessageID, session string)
}

func (r *rig) first(session string) bus.MessageID {
	r.t.Helper()
	var receipts []bus.Receipt
	livetest.WaitFor(r.t, "a final receipt", func() bool {
		receipts, _ = r.Client.Receipts(r.ctx, session)
		return len(receipts) > 0 && receipts[0].State.Final()
	})
	return receipts[0].MessageID
}

// nameAfterPrompt has a session take a name after its first prompt, as Claude Code does.
func (r *rig) nameAfterPrompt(prompt, name string) (ids []bus.MessageID, session string) {
	r.t.Helper()
	s := r.session("")
	s.Type(prompt)
	id := r.first(s.ID())
	r.drained(s.ID())
	entry := s.Entry()
	entry.Name, entry.NameSource = name, "auto"
	livetest.Must(r.t, os.WriteFile(s.EntryPath(), entry.JSON(), 0o600))
	r.drained(name)
	return []bus.MessageID{id}, s.ID()
}

// nackedMidTurn has a worker decline a message. finish lets its turn end.
func (r *rig) nackedMidTurn() (_ bus.MessageID, finish func()) {
	r.t.Helper()
	done := make(chan struct{})
	worker := r.session("worker", claudesim.Turn{claudesim.Tool(claudesim.On(done)), claudesim.Reply("SECRET-REPLY")})
	sent := r.send(bus.Message{To: "worker", Body: "work", ExplicitAck: true})
	livetest.WaitFor(r.t, "the nack", func() bool {
		_, err := r.Client.Nack(r.as(worker), bus.NackRequest{ID: sent.MessageID, Reason: "SECRET-REASON"})
		return err == nil
	})
	return sent.MessageID, func() {
		close(done)
		r.drained("worker")
	}
}

var scenes = map[string]scene{
	"a body and its reply": {[]string{"SECRET-START", "SECRET-END", "SECRET-REPLY"}, func(r *rig) ([]bus.MessageID, string) {
		r.session("worker", claudesim.Turn{claudesim.Reply("SECRET-REPLY")})
		sent := r.send(bus.Message{To: "worker", Body: "SECRET-START" + strings.Repeat(" and more", 100) + " SECRET-END", AwaitAck: true})
		return []bus.MessageID{sent.MessageID}, "worker"
	}},
	"a nacked message, its resend and its sender's notice": {[]string{"SECRET-BODY"}, func(r *rig) ([]bus.MessageID, string) {
		boss := r.session("boss")
		r.session("worker", claudesim.Turn{claudesim.ServerError()})
		r.drained("boss")
		sent, err := r.Client.Send(r.as(boss), bus.Message{To: "worker", Body: "SECRET-BODY", NoRetry: true})
		livetest.Must(r.t, err)
		r.heard(boss, 1, "SECRET-BODY")
		_, err = r.Client.Resend(r.ctx, sent.MessageID)
		livetest.Must(r.t, err)
		r.drained("worker")
		r.drained("boss")
		return []bus.MessageID{sent.MessageID}, "boss"
	}},
	"an agent's nack, and the reply after it": {[]string{"SECRET-REASON", "SECRET-REPLY"}, func(r *rig) ([]bus.MessageID, string) {
		id, finish := r.nackedMidTurn()
		finish()
		return []bus.MessageID{id}, "worker"
	}},
	"a turn's error": {[]string{"SECRET-ERROR"}, func(r *rig) ([]bus.MessageID, string) {
		s := copilotsim.Start(r.t, r.box)
		s.Type("hello")
		s.Fail("query", 400, "no such key: SECRET-ERROR")
		return []bus.MessageID{r.first(s.ID)}, s.ID
	}},
	"Claude Code's error": {[]string{"API Error"}, func(r *rig) ([]bus.MessageID, string) {
		r.session("worker", claudesim.Turn{claudesim.ServerError()}).Type("hello")
		return []bus.MessageID{r.first("worker")}, "worker"
	}},
	"a broadcast": {[]string{"SECRET-BODY"}, func(r *rig) ([]bus.MessageID, string) {
		r.session("one")
		r.session("two")
		copies, err := r.Client.Broadcast(r.ctx, bus.Broadcast{Body: "SECRET-BODY"})
		livetest.Must(r.t, err)
		r.drained("one")
		r.drained("two")
		return []bus.MessageID{copies[0].MessageID}, "two"
	}},
	"a barrier's final message": {[]string{"SECRET-FINAL", "SECRET-REPLY"}, func(r *rig) ([]bus.MessageID, string) {
		r.session("worker", claudesim.Turn{claudesim.Reply("SECRET-REPLY")})
		_, err := r.Client.Barrier(r.ctx, bus.BarrierRequest{Session: "worker", Final: "SECRET-FINAL", Expect: "SECRET-REPLY"}, nil)
		livetest.Must(r.t, err)
		return []bus.MessageID{r.first("worker")}, "worker"
	}},
	"a barrier that fails on its reply": {[]string{"SECRET-FINAL", "SECRET-REPLY"}, func(r *rig) ([]bus.MessageID, string) {
		r.session("worker", claudesim.Turn{claudesim.Reply("SECRET-REPLY")})
		if _, err := r.Client.Barrier(r.ctx, bus.BarrierRequest{Session: "worker", Final: "SECRET-FINAL", Expect: "ready"}, nil); !errors.Is(err, bus.ErrBarrierFailed) {
			r.t.Fatal(err)
		}
		return []bus.MessageID{r.first("worker")}, "worker"
	}},
	"a final message that is never sent": {[]string{"SECRET-FINAL"}, func(r *rig) ([]bus.MessageID, string) {
		worker := r.session("worker", claudesim.Turn{claudesim.Think(claudesim.Forever)})
		worker.Type("work")
		livetest.Must(r.t, worker.WaitStatus(r.ctx, claudesim.Busy))
		if _, err := r.Client.Barrier(r.ctx, bus.BarrierRequest{Session: "worker", Final: "SECRET-FINAL", Timeout: bus.Duration(time.Second)}, nil); err == nil {
			r.t.Fatal("the barrier passes")
		}
		worker.Interrupt()
		r.drained("worker")
		return nil, "worker"
	}},
	"a prompt that is Claude Code's name": {[]string{"SECRET-PROMPT"}, func(r *rig) ([]bus.MessageID, string) {
		return r.nameAfterPrompt("Rotate SECRET-PROMPT", "Rotate SECRET-PROMPT")
	}},
	"Codex's first prompt": {[]string{"SECRET-PROMPT"}, func(r *rig) ([]bus.MessageID, string) {
		thread := codexsim.Start(r.t, r.box)
		thread.Type("Rotate SECRET-PROMPT")
		thread.Reply("done")
		return []bus.MessageID{r.first(thread.ID)}, thread.ID
	}},
	"Copilot's first prompt": {[]string{"SECRET-PROMPT"}, func(r *rig) ([]bus.MessageID, string) {
		s := copilotsim.Start(r.t, r.box)
		s.Type("Rotate SECRET-PROMPT")
		s.Reply("done")
		return []bus.MessageID{r.first(s.ID)}, s.ID
	}},
}

// staysErased requires that no secret is on disk, and that none comes back from the clients' files.
func (r *rig) staysErased(session string, secrets []string) {
	r.t.Helper()
	r.WantOnDisk(false, "at once", secrets...)
	_, err := r.Client.Rebuild(r.ctx, bus.RebuildRequest{Rescan: true})
	livetest.Must(r.t, err)
	r.Restart()
	r.drained(session)
	if status := r.status(); len(status.Store.Problems) > 0 || strings.Contains(r.picture().String(), "SECRET") {
		r.t.Errorf("the problems are %q, and the views %s", status.Store.Problems, r.picture())
	}
	r.Stop()
	r.WantOnDisk(false, "after a rescan and a restart", secrets...)
}

func TestForgetErasesTextFromEveryFile(t *testing.T) {
	t.Parallel()
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ids, session := s.play(r)
			r.session("bystander")
			other := r.send(bus.Message{To: "bystander", Body: "an open word", AwaitAck: true})
			r.Restart()
			r.WantOnDisk(true, "at first", s.secrets...)
			before, request := r.picture(), bus.ForgetRequest{IDs: ids}
			if ids == nil {
				request.Session = session
			}
			_, err := r.Client.Forget(r.ctx, request)
			livetest.Must(t, err)
			for i, now := range r.picture().Receipts {
				if was := before.Receipts[i]; now.MessageID != was.MessageID || now.State != was.State || now.MessageID == other.MessageID && now.Preview != was.Preview {
					t.Errorf("%+v has become %+v", was, now)
				}
			}
			r.staysErased(session, s.secrets)
		})
	}
}

func TestForgetErasesANameThatAModelMadeFromThePrompt(t *testing.T) {
	r := newRig(t)
	ids, session := r.nameAfterPrompt("Rotate the key", "SECRET-NAME")
	r.WantOnDisk(true, "at first", "SECRET-NAME")
	_, err := r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: ids})
	livetest.Must(t, err)
	r.staysErased(session, []string{"SECRET-NAME"})
}

func TestForgetCoversTheReplyOfATurnThatIsStillOpen(t *testing.T) {
	r := newRig(t)
	id, finish := r.nackedMidTurn()
	_, err := r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{id}})
	livetest.Must(t, err)
	finish()
	r.staysErased("worker", []string{"SECRET"})
}

func TestAStartErasesWhatIsPastTheRetention(t *testing.T) {
	t.Parallel()
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, session := s.play(r)
			away := r.session("away")
			away.Type("hello")
			r.drained("away")
			away.Exit()
			r.send(bus.Message{To: "away", Body: "still waiting"})
			r.Stop()
			r.WantOnDisk(true, "at first", s.secrets...)
			r.Options.Config.Retention = time.Millisecond
			time.Sleep(2 * time.Millisecond)
			r.Restart()
			r.WantOnDisk(false, "at the start", s.secrets...)
			r.Options.Config.Retention = time.Hour
			r.Restart()
			r.WantReceipts(away.ID(), "still waiting stored")
			r.staysErased(session, s.secrets)
		})
	}
}

func TestALargeStoreIsErasedEvenByAShortRun(t *testing.T) {
	r := newRig(t)
	r.session("worker")
	r.send(bus.Message{To: "worker", Body: "SECRET-BODY", AwaitAck: true})
	r.drained("worker")
	r.Stop()
	ballast := r.storePath("ballast")
	livetest.Must(t, errors.Join(os.WriteFile(ballast, nil, 0o600), os.Truncate(ballast, 33<<20)))
	r.Options.Config.Retention = time.Millisecond
	r.Restart()
	r.Stop()
	r.WantOnDisk(false, "after the stop", "SECRET-BODY")
}

func TestARunningDaemonErasesWhatIsPastTheRetention(t *testing.T) {
	r := newRig(t)
	r.Options.Config.Retention = 200 * time.Millisecond
	r.Restart()
	r.session("worker", claudesim.Turn{claudesim.Reply("SECRET-REPLY")})
	r.send(bus.Message{To: "worker", Body: "SECRET-BODY"})
	r.drained("worker")
	livetest.WaitFor(t, "the text to go", func() bool { return len(r.FilesWith("SECRET")) == 0 })
}

func TestForgetReachesAFullBlock(t *testing.T) {
	r := newRig(t)
	away := r.session("away")
	away.Type("hello")
	r.drained("away")
	away.Exit()
	secret := r.send(bus.Message{To: "away", Body: "SECRET-BODY"})
	const count = 36
	for n := range count {
		r.send(bus.Message{To: "away", Body: fmt.Sprint(n, strings.Repeat(" and so on", 25_000), " END-", n)})
	}
	request := bus.ForgetRequest{IDs: []bus.MessageID{secret.MessageID}}
	if _, err := r.Client.Forget(r.ctx, request); !errors.Is(err, bus.ErrConflict) || !livetest.Exists(r.storePath("jetstream", "$G", "streams", "CCBUS_LOG", "msgs", "2.blk")) {
		t.Fatalf("a waiting message is forgotten, or no block is full: %v", err)
	}
	_, err := r.Client.Cancel(r.ctx, secret.MessageID)
	livetest.Must(t, err)
	_, err = r.Client.Forget(r.ctx, request)
	livetest.Must(t, err)
	r.WantOnDisk(false, "at once", "SECRET-BODY")
	r.Restart()
	if status := r.status(); status.PendingMessages != count || len(status.Store.Problems) > 0 {
		t.Errorf("%d messages wait, and the problems are %q", status.PendingMessages, status.Store.Problems)
	}
	livetest.Must(t, away.Resume())
	r.heard(away, 2, " END-0")
}

func TestAWatchGoesOnThroughAnErasure(t *testing.T) {
	r := newRig(t)
	r.session("worker")
	r.session("other")
	first := r.send(bus.Message{To: "other", Body: "first", AwaitAck: true})
	var erasing sync.WaitGroup
	defer erasing.Wait()
	erase := sync.OnceFunc(func() {
		erasing.Go(func() {
			time.Sleep(time.Second) // The watch is then waiting on its consumer.
			_, unerased := r.Client.Forget(r.ctx, bus.ForgetRequest{IDs: []bus.MessageID{first.MessageID}})
			if _, err := r.Client.Send(r.ctx, bus.Message{To: "worker", Body: "second"}); unerased != nil || err != nil {
				t.Error(unerased, err)
			}
		})
	})
	for update, err := range r.Client.Watch(r.ctx, bus.WatchOptions{Session: "worker", Receipts: true}) {
		switch {
		case err != nil || update.Lost:
			t.Fatalf("the watch is cut off: %v", err)
		case update.Current:
			erase()
		case update.Receipt != nil && update.Receipt.Preview == "second" && update.Receipt.State == bus.Acked:
			return
		}
	}
	t.Error("the watch has missed the ack")
}
