package projections_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

var update = flag.Bool("update", false, "rewrite the expected output of the scenarios")

// TestScenarios runs each file in testdata. A line that begins with "> " is a command
// (see command_test.go), and the indented lines after it are what follows: the work that
// falls due, and the views that change. After every command, a replay of the log and a
// restored snapshot must both give the views that living through it gave.
func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join("testdata", "*.txt"))
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			must(t, err)
			want := strings.ReplaceAll(string(data), "\r\n", "\n")
			s := newScenario(t)
			for line := range strings.Lines(want) {
				if !strings.HasPrefix(line, "  ") {
					s.out.WriteString(line)
				}
				if command, ok := strings.CutPrefix(line, "> "); ok {
					s.run(strings.Fields(command))
					s.doWhatIsDue(s.now)
					s.checkReplay()
				}
			}
			if *update {
				must(t, os.WriteFile(file, []byte(s.out.String()), 0o644))
			} else if got := s.out.String(); got != want {
				t.Errorf("got this, which -update would write:\n%s", got)
			}
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var epoch = events.At(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))

type scenario struct {
	t   *testing.T
	now events.Time
	// restored is restored from its own snapshot after every command.
	state, restored *projections.State
	log             [][]byte
	sessions        []events.SessionID
	started         map[events.SessionID]events.Time

	out   strings.Builder
	shown map[string]string
}

func newScenario(t *testing.T) *scenario {
	return &scenario{
		t: t, now: epoch, state: projections.New("here"), restored: projections.New("here"),
		started: map[events.SessionID]events.Time{}, shown: map[string]string{},
	}
}

func (s *scenario) printf(format string, args ...any) { fmt.Fprintf(&s.out, "  "+format+"\n", args...) }

func (s *scenario) commit(frame events.Frame) {
	if !slices.Contains(s.sessions, frame.Session) {
		s.sessions = append(s.sessions, frame.Session)
	}
	frame.Seq, frame.At = frame.Seq+s.state.Seq(frame.Session)+1, s.now
	data, err := frame.Encode()
	must(s.t, err)
	s.log = append(s.log, data)
	changes, err := s.state.Apply(frame)
	must(s.t, err)
	s.apply(s.restored, data)
	for _, r := range changes.Receipts {
		s.show(short(r.MessageID)+"@"+string(r.SessionID), receiptWords(r))
	}
	for _, v := range changes.Sessions {
		s.show(string(v.SessionID), sessionWords(v))
	}
}

func (s *scenario) apply(st *projections.State, data []byte) {
	frame, err := events.Decode(data)
	must(s.t, err)
	_, err = st.Apply(frame)
	must(s.t, err)
}

// doWhatIsDue plays the courier until a time.
func (s *scenario) doWhatIsDue(until events.Time) {
	for {
		next, worked := until+1, false
		for _, id := range s.sessions {
			work, at := s.state.Due(id, s.now)
			if work != nil {
				s.do(id, work)
				worked = true
			} else if at != 0 {
				next = min(next, at)
			}
		}
		if !worked && next > until {
			s.now = until
			return
		} else if !worked {
			s.now = next
		}
	}
}

func (s *scenario) do(id events.SessionID, work *projections.Work) {
	switch at := since(s.now.Std()); {
	case work.Letter != nil:
		s.printf("%s hand %s to %s, attempt %d%s", at, short(work.Letter.ID), id, work.Letter.Attempt, word(work.Wake, "wake"))
	case work.Retract != "":
		s.printf("%s retract %s", at, work.Retract)
		work.Events = []events.Event{work.Then}
	case work.FollowUp != "":
		s.printf("%s follow up %s", at, work.FollowUp)
		for _, addition := range s.state.FollowUp(id, work.FollowUp, s.now) {
			s.commit(events.Frame{Session: addition.Session, Events: addition.Events})
		}
		return
	case events.KindOf(work.Events[0]) != "quiet":
		s.printf("%s %s", at, events.KindOf(work.Events[0]))
	}
	s.commit(events.Frame{Session: id, Events: work.Events})
}

func (s *scenario) checkReplay() {
	replayed := projections.New("here")
	for _, data := range s.log {
		s.apply(replayed, data)
	}
	snapshot, err := s.restored.Snapshot()
	must(s.t, err)
	s.restored, err = projections.Restore("here", snapshot)
	must(s.t, err)
	for name, other := range map[string]*projections.State{"a replay": replayed, "a snapshot": s.restored} {
		if got, want := s.dump(other), s.dump(s.state); got != want {
			s.t.Fatalf("after\n%s\n%s gives\n%s\nand not\n%s", s.out.String(), name, got, want)
		}
	}
}

// dump is all that a state can be asked.
func (s *scenario) dump(st *projections.State) string {
	all := []any{st.Claims(), st.Unanswered(0), st.Health(), st.NextToken()}
	for _, id := range s.sessions {
		view, _ := st.Session(id)
		work, next := st.Due(id, s.now.Add(time.Hour))
		all = append(all, view, st.Receipts(id), work, next)
	}
	data, err := json.Marshal(all)
	must(s.t, err)
	return string(data)
}

// show prints a view, unless what it says in brief is as before.
func (s *scenario) show(name, words string) {
	if s.shown[name] != words {
		s.shown[name] = words
		s.printf("%s: %s", name, words)
	}
}

func short(id events.MessageID) string {
	if len(id) == 36 {
		return "notice"
	}
	return string(id)
}

func since(t time.Time) string { return "+" + t.Sub(epoch.Std()).Round(100*time.Millisecond).String() }

func word(set bool, format string, args ...any) string {
	if !set {
		return ""
	}
	return " " + fmt.Sprintf(format, args...)
}

func sessionWords(v bus.Session) string {
	return string(v.ExecutionState) + word(v.LastTurnOutcome != "", "last=%s", v.LastTurnOutcome) +
		word(true, "gen=%d/%d", v.DrainedGeneration, v.QueueGeneration) + word(v.QueuedMessagesCount > 0, "queued=%d", v.QueuedMessagesCount) +
		word(v.IsDrained, "drained") + word(v.IsSealed, "sealed") + word(v.BackgroundPending, "background") +
		word(v.Attention != "", "attention=%s", v.Attention) + word(v.SupersededBy != "", "by=%s", v.SupersededBy)
}

func receiptWords(r bus.Receipt) string {
	return string(r.State) + word(r.Reason != "", "(%s)", r.Reason) + word(r.Attempts > 1, "attempts=%d", r.Attempts) +
		word(!r.RetryAt.IsZero(), "retry=%s", since(r.RetryAt.Time)) + word(r.Reply != "", "reply=%s", r.Reply) +
		word(r.Source == events.FromPeer && r.From.SessionID != "", "from=%s", r.From.SessionID) + word(r.NeedsPerson, "needs a person")
}
