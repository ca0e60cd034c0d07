package claudesim

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type rig struct {
	*Session
	t   *testing.T
	ctx context.Context
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, opts Options) rig {
	t.Helper()
	box, err := sandbox.New()
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	return startIn(t, box, opts)
}

func startIn(t *testing.T, box *sandbox.Sandbox, opts Options) rig {
	t.Helper()
	s, err := Start(box, opts)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return rig{s, t, ctx}
}

func (r rig) send(text string, priority Priority) {
	r.t.Helper()
	f := NewFrame(text)
	f.Priority = priority
	must(r.t, f.Send(r.Entry().Socket))
}

// shows waits for the transcript to have exactly this outline.
func (r rig) shows(want string) {
	r.t.Helper()
	var got string
	err := r.await(r.ctx, "the transcript", func() bool {
		data, _ := os.ReadFile(TranscriptPath(r.opts.ConfigDir, r.opts.Cwd, r.transcript.sessionID))
		got = outline(r.t, data)
		return got == want
	})
	if err != nil {
		r.t.Fatalf("%v\n got: %s\nwant: %s", err, got, want)
	}
}

func (r rig) registers(want Status) {
	r.t.Helper()
	must(r.t, r.WaitStatus(r.ctx, want))
	entry, err := ReadEntry(r.EntryPath())
	must(r.t, err)
	if entry.Status != want || entry.SessionID != r.ID() {
		r.t.Fatalf("registry has %+v, want %s", entry, want)
	}
}

const (
	peerTurn = "enqueue dequeue peer"
	clean    = " end_turn turn_duration"
)

func TestTurns(t *testing.T) {
	soon, nextWeek := time.Now(), time.Now().AddDate(0, 0, 7)
	for name, c := range map[string]struct {
		turn   Turn
		want   string
		status Status
	}{
		"default":    {nil, clean, Idle},
		"tool":       {Turn{Tool(For(time.Millisecond))}, " tool_use tool_result" + clean, Idle},
		"stop hook":  {Turn{Reply("a"), StopHook("more"), Reply("b")}, " end_turn user stop_hook_summary" + clean, Idle},
		"throttle":   {Turn{Throttle(), Reply("never")}, " rate_limit", Idle},
		"error":      {Turn{ServerError()}, " server_error", Idle},
		"cut":        {Turn{CutStream("half")}, " end_turn server_error", Idle},
		"limit":      {Turn{UsageLimit(soon)}, " rate_limit", Idle},
		"continue":   {Turn{UsageLimitThenContinue(soon)}, " rate_limit Usage enqueue dequeue Usage auto_continuation" + clean, Idle},
		"limit menu": {Turn{UsageLimitThenContinue(nextWeek)}, " rate_limit", Waiting},
		"permission": {Turn{Permission(Forever)}, " tool_use", Waiting},
		"thinking":   {Turn{Think(Forever)}, "", Busy},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Options{Model: func(p Prompt) Turn {
				if p.Origin == OriginPeer {
					return c.turn
				}
				return nil
			}})
			r.send("go", Next)
			r.shows(peerTurn + c.want)
			r.registers(c.status)
		})
	}
}

func TestPrioritiesAtAToolBoundary(t *testing.T) {
	r, done := start(t, Options{}), make(chan struct{})
	r.Script(Turn{Tool(On(done))})
	r.Type("work")
	r.shows("human tool_use")
	r.send("later 1", Later)
	r.send("later 2", Later)
	r.send("next", "unheard of")
	r.shows("human tool_use enqueue enqueue enqueue")
	close(done)
	r.shows("human tool_use enqueue enqueue enqueue tool_result remove attachment" + clean + " dequeue dequeue peer peer" + clean)
	if p := r.Prompts(); len(p) != 4 || p[1].Text != "next" || !p[1].Absorbed || p[3].Text != "later 2" {
		t.Errorf("prompts: %+v", p)
	}
}

func TestNowCutsATurnWithNoMarker(t *testing.T) {
	r := start(t, Options{})
	r.Script(Turn{Think(Forever)})
	r.Type("work")
	r.shows("human")
	r.send("stop", Now)
	r.shows("human " + peerTurn + clean)
}

func TestInterrupt(t *testing.T) {
	r := start(t, Options{})
	r.Script(Turn{Think(Forever)}, Turn{Tool(Forever)}, Turn{Tool(Forever)})
	r.Type("withdrawn")
	r.Interrupt()
	r.registers(Idle)
	r.Type("rejected")
	r.shows("human human tool_use")
	r.Interrupt()
	const sofar = "human human tool_use tool_result marker"
	r.shows(sofar)
	r.Type("overtaken")
	r.shows(sofar + " human tool_use")
	r.send("queued", Next)
	r.shows(sofar + " human tool_use enqueue")
	r.Interrupt()
	r.shows(sofar + " human tool_use " + peerTurn + " tool_result marker" + clean)
}

func TestBackgroundShellWakesTheSession(t *testing.T) {
	r, done := start(t, Options{FlushLag: time.Millisecond}), make(chan struct{})
	r.Script(Turn{Background(On(done))})
	r.Type("work")
	r.registers(Shell)
	close(done)
	r.shows("human tool_use tool_result" + clean + " enqueue dequeue task_notification" + clean)
	r.registers(Idle)
}

func TestRegistryRunsAheadOfTheTranscript(t *testing.T) {
	r := start(t, Options{FlushLag: time.Hour})
	r.Type("work")
	must(t, r.await(r.ctx, "idle", func() bool { return r.proc.entry.Status == Idle }))
	r.Kill()
	must(t, r.Resume())
	r.Exit()
	r.shows("")
}

func TestResumeLosesTheQueueAndClosesTheCutTurn(t *testing.T) {
	for name, end := range map[string]func(*Session){"exit": (*Session).Exit, "kill": (*Session).Kill} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Options{})
			r.Script(Turn{Tool(Forever)})
			r.Type("work")
			r.shows("human tool_use")
			r.Type("lost")
			old := r.Entry()
			end(r.Session)
			for _, path := range []string{r.EntryPath(), old.Socket} {
				if _, err := os.Lstat(path); (err == nil) != (name == "kill") {
					t.Errorf("%s: %v", path, err)
				}
			}
			if NewFrame("x").Send(old.Socket) == nil {
				t.Error("the old socket still accepts")
			}
			must(t, r.Resume())
			if now := r.Entry(); now.PID == old.PID || now.SessionID != old.SessionID {
				t.Errorf("%+v resumed as %+v", old, now)
			}
			r.send("again", Next)
			r.shows("human tool_use enqueue enqueue dequeue tool_result synthetic peer" + clean)
		})
	}
}

func TestClearDropsFramesPinnedToTheOldID(t *testing.T) {
	r := start(t, Options{})
	stale := NewFrame("stale")
	stale.SessionID = r.ID()
	r.Clear()
	must(t, stale.Send(r.Entry().Socket))
	r.send("fresh", Next)
	r.shows("user local_command " + peerTurn + clean)
	r.registers(Idle)
	if p := r.Prompts(); len(p) != 1 || p[0].Text != "fresh" {
		t.Errorf("prompts: %+v", p)
	}
}

func TestPromptHook(t *testing.T) {
	r := start(t, Options{PromptHook: func(Message) error { return errors.New("sealed") }})
	r.send("go", Next)
	r.shows("enqueue dequeue UserPromptSubmit")
	if p := r.Prompts(); len(p) != 0 {
		t.Errorf("prompts: %+v", p)
	}
}

func TestSendMessageByName(t *testing.T) {
	lead := start(t, Options{Name: "lead"})
	worker := startIn(t, lead.box, Options{Name: "worker"})
	lead.Script(Turn{SendMessage("worker", "build it")})
	lead.Type("delegate")
	must(t, worker.WaitPrompts(worker.ctx, 1))
	lead.registers(Idle)
	got := worker.Prompts()[0]
	sent, err := os.ReadFile(lead.TranscriptPath())
	must(t, err)
	if got.Body() != "build it" || got.From != lead.Address() || !strings.Contains(string(sent), `"msg_id":"`+got.MessageID+`"`) {
		t.Errorf("received %+v from\n%s", got, sent)
	}
}
