package link_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/internal/hubwire"
)

const madeName = "Rotate the zebra key"

// nameAfterPrompt has a session take its title for its name, as Claude Code does after the first prompt.
func (m *machine) nameAfterPrompt(s *claudesim.Session) {
	m.t.Helper()
	entry := s.Entry()
	entry.Name, entry.NameSource = madeName, "auto"
	m.must(os.WriteFile(s.EntryPath(), entry.JSON(), 0o600))
	m.wait(madeName, bus.UntilAlive)
}

// shows waits until this machine lists a session with a name and an error.
func (m *machine) shows(s *claudesim.Session, name, failure bus.Text) {
	m.t.Helper()
	livetest.WaitFor(m.t, fmt.Sprintf("the name %q and the error %q", name, failure), func() bool {
		list, err := m.List(m.ctx, bus.Filter{All: true})
		m.must(err)
		for _, v := range list {
			if string(v.SessionID) == s.ID() {
				return v.HasPrivateName && v.Name == name && v.LastTurnError == failure
			}
		}
		return false
	})
}

func TestANameOrAnErrorThatMayQuoteAMessageGoesOnlyToAcceptedMembers(t *testing.T) {
	home, away, worker := pair(t)
	third := home.member("third", "away")
	other := third.session("other", away)
	worker.Script(claudesim.Turn{claudesim.ServerError()})
	_, err := away.Send(away.ctx, bus.Message{To: "worker", Body: "fail", NoRetry: true, AwaitAck: true})
	away.wantError(err, bus.ErrNacked)
	away.must(worker.WaitStatus(away.ctx, claudesim.Idle))
	away.nameAfterPrompt(worker)
	failure := away.wait(worker.ID(), bus.UntilAlive).LastTurnError
	if failure == "" {
		t.Fatal("the turn left no error")
	}
	home.shows(worker, madeName, failure)
	third.shows(worker, "", "")

	// Nor does the name cross as a sender's, in an answer, or among the candidates of a refusal.
	colleague := away.session("colleague")
	for _, to := range []*claudesim.Session{colleague, other} {
		_, err = away.Send(away.as(worker), bus.Message{To: to.ID(), Body: "hello", AwaitAck: true})
		away.must(err)
	}
	detail, err := third.Get(third.ctx, worker.ID())
	third.must(err)
	receipts, err := third.Receipts(third.ctx, colleague.ID())
	third.must(err)
	_, err = third.Get(third.ctx, "nobody@away")
	refusal, _ := errors.AsType[*bus.Error](err)
	if got := fmt.Sprint(detail, receipts, refusal.Candidates, other.Prompts()); strings.Contains(got, "zebra") || len(refusal.Candidates) != 2 {
		t.Errorf("a machine that is not accepted got %s", got)
	}
	listener := home.fakeMember("listener")
	for _, stream := range []string{hubwire.ViewsStream, hubwire.ReceiptsStream} {
		for _, stored := range listener.stored(stream, ">") {
			if bytes.Contains(stored.Data, []byte("zebra")) || bytes.Contains(stored.Data, []byte(failure[:10])) {
				t.Errorf("the hub holds %s", stored.Data)
			}
		}
	}

	// Both follow the list of accepted machines, and outlast a restart while their owner is away.
	_, err = away.AcceptFrom(away.ctx, "third")
	away.must(err)
	third.shows(worker, madeName, failure)
	home.shows(worker, "", "")
	away.daemon.Stop()
	third.daemon.Restart()
	third.shows(worker, madeName, failure)
}

func TestAMemberThatJoinsLaterReadsWhatIsPrivateIfAllAreAccepted(t *testing.T) {
	r := newRig(t)
	away := r.member("away", bus.Everyone)
	worker := away.session("worker")
	away.nameAfterPrompt(worker)
	home := r.member("home")
	home.shows(worker, madeName, "")
	home.send(bus.Message{To: madeName, Body: "hello", AwaitAck: true})
}

// A transcript names the sender of a bus message that the store no longer has.
func TestASendersNameThatIsReadFromATranscriptStaysPrivate(t *testing.T) {
	home, away, worker := pair(t)
	away.nameAfterPrompt(worker)
	colleague := away.session("colleague")
	_, err := away.Send(away.as(worker), bus.Message{To: colleague.ID(), Body: "hello", AwaitAck: true})
	away.must(err)
	away.daemon.Stop()
	away.must(os.RemoveAll(away.daemon.Options.Paths.Store()))
	away.daemon.Restart()

	var receipts []bus.Receipt
	livetest.WaitFor(t, "the owner to be back", func() bool {
		receipts, _ = home.Receipts(home.ctx, colleague.ID())
		return len(receipts) > 0
	})
	if receipts[0].From.Name != "" {
		t.Errorf("a public receipt names its sender: %+v", receipts[0])
	}
}
