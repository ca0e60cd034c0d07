package projections_test

import (
	"bytes"
	"cmp"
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
// (see command_test.go and request_test.go), and the indented lines after it are what follows:
// an answer or a refusal, the steps that fall due, and the views that change.
// A restored snapshot after every command, and a replay of the log at the end, must give the views that living through it gave.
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
					s.checkSnapshot()
				}
			}
			s.checkReplay()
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
	// fleet is what the machine sees of the others.
	machine bus.Machine
	fleet   func() projections.Prospects
	// restored is restored from its own snapshot after every command.
	state, restored *projections.State
	log             [][]byte
	started         map[events.SessionID]events.Time
	// running has the effects that have no result yet, and world says how effects go.
	running []projections.Effect
	world   map[string]string
	// barriers has the barriers whose requests are waiting.
	barriers []waitingBarrier
	// names stand in for the ids that ccbus derives.
	names map[events.MessageID]string
	calls int
	tally projections.Tally

	out   strings.Builder
	shown map[string]string
	// showsOnlyTasks leaves out the views of sessions and messages, and the steps that only log.
	showsOnlyTasks bool
}

func newScenario(t *testing.T) *scenario { return newScenarioOn(t, "here") }

func newScenarioOn(t *testing.T, machine bus.Machine) *scenario {
	return &scenario{
		t: t, now: epoch, machine: machine, state: projections.New(machine), restored: projections.New(machine), fleet: func() projections.Prospects { return projections.Prospects{} },
		started: map[events.SessionID]events.Time{}, shown: map[string]string{}, world: map[string]string{}, names: map[events.MessageID]string{},
	}
}

func (s *scenario) printf(format string, args ...any) { fmt.Fprintf(&s.out, "  "+format+"\n", args...) }

// decide commits a command, or prints its refusal.
func (s *scenario) decide(c projections.Command) bool {
	frames, err := s.state.Decide(c, s.now)
	if err != nil {
		s.printf("refused (%s): %v", bus.ErrorOf(err).Code, err)
	}
	for _, frame := range frames {
		s.commit(frame)
	}
	return err == nil
}

func (s *scenario) commit(frame events.Frame) {
	data, err := frame.Encode()
	must(s.t, err)
	s.log = append(s.log, data)
	changes, err := s.state.Apply(frame)
	must(s.t, err)
	s.apply(s.restored, data)
	s.tally.Add(changes.Ends)
	if s.showLetter(frame); s.showsOnlyTasks {
		changes.Receipts, changes.Sessions = nil, nil
	}
	for _, v := range changes.Tasks {
		s.show(v.Name, taskWords(v))
	}
	for range changes.RemovedTasks {
		s.printf("a task is forgotten")
	}
	for _, r := range changes.Receipts {
		s.show(s.short(r.MessageID)+"@"+string(r.SessionID), receiptWords(r))
	}
	for _, v := range changes.Sessions {
		s.show(string(v.SessionID), sessionWords(v))
	}
	s.answerBarriers()
}

func (s *scenario) apply(st *projections.State, data []byte) {
	frame, err := events.Decode(data)
	must(s.t, err)
	_, err = st.Apply(frame)
	must(s.t, err)
}

func entities(st *projections.State) []projections.Entity {
	// A session's steps go before those of its barrier.
	return slices.SortedFunc(slices.Values(st.Entities()), func(a, b projections.Entity) int {
		return cmp.Or(cmp.Compare(a.Session(), b.Session()), cmp.Compare(b.Key(), a.Key()))
	})
}

// doWhatIsDue takes the steps that fall due until a time.
func (s *scenario) doWhatIsDue(until events.Time) {
	for {
		s.running = slices.DeleteFunc(s.running, func(e projections.Effect) bool {
			if name, _ := s.describe(e); !s.state.Wants(e) && name == "" {
				s.printf("%s stop: %s", since(s.now.Std()), e.Terms().ID)
			}
			return !s.state.Wants(e)
		})
		next, worked := until+1, false
		for _, e := range entities(s.state) {
			if slices.ContainsFunc(s.running, func(r projections.Effect) bool { return r.Terms().Key == e.Key() }) {
				continue
			}
			step, at := s.state.Due(e, s.now)
			if step != nil {
				s.take(e, step)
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

// take prints and logs a step. Its effect has a result at once, unless it is one that lasts or the world is slow.
func (s *scenario) take(e projections.Entity, step *projections.Step) {
	if s.takeForTask(e, step) {
		return
	}
	at, last := since(s.now.Std()), step.Frames[len(step.Frames)-1].Events
	switch effect := step.Effect.(type) {
	case projections.Deliver:
		s.printf("%s deliver %s to %s, attempt %d", at, s.short(effect.ID), effect.To, effect.Attempt)
	case projections.Wake:
		s.printf("%s deliver %s to %s, attempt %d %s", at, s.short(effect.ID), effect.To, effect.Attempt, strings.TrimSpace("wake "+string(effect.Agent)))
	case projections.Ping:
	case projections.Inspect:
		if !s.showsOnlyTasks {
			s.printf("%s ask git about %s", at, effect.Session)
		}
	case projections.SendAlert:
		s.printf("%s alert %.4s to %s", at, effect.ID, effect.To)
	case projections.Reread:
		s.printf("%s rescanned", at)
	case nil:
		if settled, ok := last[0].(events.NoticeSettled); ok {
			s.printf("%s follow up %s", at, s.short(settled.ID))
		} else if kind := events.KindOf(last[0]); kind != "quiet" && !s.showsOnlyTasks {
			s.printf("%s %s", at, kind)
		}
	default:
		s.printf("%s %s", at, effect.Terms().ID)
	}
	if step.Effect != nil && last[0] != events.Event(step.Effect.Terms()) {
		s.t.Fatalf("%+v starts without being logged", step.Effect)
	}
	s.decide(projections.TakeStep{Entity: e, Effect: step.EffectID(), SkipsReading: step.SkipsReading})
	switch effect := step.Effect.(type) {
	case nil:
	case projections.Ping:
		s.ping(effect)
	case projections.Wake, projections.LiftRemoteBarrier, projections.WithdrawBid, projections.AwaitPrerequisite:
		s.running = append(s.running, step.Effect)
	default:
		if s.running = append(s.running, step.Effect); s.world["slow"] == "" {
			s.finish(nil)
		}
	}
}

func (s *scenario) checkReplay() {
	replayed := projections.New(s.machine)
	for _, data := range s.log {
		s.apply(replayed, data)
	}
	s.mustEqual("a replay", replayed)
}

func (s *scenario) checkSnapshot() {
	var snapshot bytes.Buffer
	err := s.restored.Snapshot(&snapshot)
	must(s.t, err)
	s.restored, err = projections.Restore(s.machine, &snapshot)
	must(s.t, err)
	s.mustEqual("a snapshot", s.restored)
}

func (s *scenario) mustEqual(name string, other *projections.State) {
	if got, want := s.dump(other), s.dump(s.state); got != want {
		s.t.Fatalf("after\n%s\n%s gives\n%s\nand not\n%s", s.out.String(), name, got, want)
	}
}

// dump is all that a state can be asked.
func (s *scenario) dump(st *projections.State) string {
	all := []any{st.Claims(), st.Bids, st.EndedBids, st.Unanswered(bus.UnansweredRequest{Since: 1 << 60}, s.now), st.Health(), st.AccountUsage(0, s.now), st.Token, st.Verdicts, st.Served}
	alerts, _ := st.RecentAlerts(bus.AlertsRequest{}, s.now)
	all = append(all, alerts, st.AlertTargets(), st.ListTasks(bus.TasksRequest{All: true}, s.now))
	for _, e := range entities(st) {
		view, _ := st.Session(e.Session())
		step, next := st.Due(e, s.now.Add(time.Hour))
		all = append(all, view, st.Receipts(e.Session()), step, next)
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

func (s *scenario) short(id events.MessageID) string {
	if len(id) == 36 {
		return cmp.Or(s.names[id], "notice")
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
		word(v.Attention != "", "attention=%s", v.Attention) + word(v.SupersededBy != "", "by=%s", v.SupersededBy) + needWords(v) +
		word(v.Account != "", "account=%s", v.Account)
}

func receiptWords(r bus.Receipt) string {
	return string(r.State) + word(r.Reason != "", "(%s)", r.Reason) + word(r.Key != "", "key=%s", r.Key) + word(r.Attempts > 1, "attempts=%d", r.Attempts) +
		word(!r.RetryAt.IsZero(), "retry=%s", since(r.RetryAt.Time)) + word(r.Reply != "", "reply=%s", r.Reply) +
		word(r.Source == events.FromPeer && r.From.SessionID != "", "from=%s", r.From.SessionID) + word(r.NeedsPerson, "needs a person")
}

func needWords(v bus.Session) (text string) {
	if v.Stall != nil {
		text += fmt.Sprintf(" stall=%s since=%s", v.Stall.Cause, since(v.Stall.Since.Time))
	}
	if v.Question != nil {
		text += fmt.Sprintf(" asks=%s:%.20q", v.Question.MessageID, v.Question.Preview)
	}
	return text
}
