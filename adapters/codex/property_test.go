package codex_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// line is one record that a writer will append, with the messages that are answered once the record is written whole.
type line struct {
	text    string
	answers []string
}

// writer is a process with turns to write.
type writer struct {
	path  string
	lines []line
	// script makes the writer's records in a scratch file, from which they are appended one at a time.
	script *codexsim.Thread
}

// world has two writers on one thread, and knows which messages were really answered.
type world struct {
	t        *testing.T
	box      *sandbox.Sandbox
	thread   *codexsim.Thread
	writers  [2]*writer
	messages int
	// answered holds the messages whose own turn has completed.
	answered map[string]bool
	// intact: no writer has moved to a copy of the rollout, which could hide an answer.
	intact  bool
	copies  int
	adapter *codex.Adapter
	state   *projections.State
}

func (w *world) message(th *codexsim.Thread) string {
	w.messages++
	text := fmt.Sprint("message ", w.messages)
	th.Message("", text)
	return text
}

// plan draws a writer's next turn.
func (w *world) plan(t *rapid.T, wr *writer) {
	th := wr.script
	var messages, heard []string
	if trigger := rapid.SampledFrom([]string{"user", "user", "queue", "", "goal", "unmarked goal"}).Draw(t, "trigger"); strings.HasSuffix(trigger, "goal") {
		th.Begin(strings.Replace(trigger, "unmarked goal", "", 1))
		th.Record("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":"<goal_context>"}]`)
	} else {
		th.Begin(trigger)
		messages = append(messages, w.message(th))
	}
	for _, step := range rapid.SliceOfN(rapid.SampledFrom([]string{"tool", "say", "steer", "unknown"}), 0, 3).Draw(t, "steps") {
		switch step {
		case "tool":
			th.Call("ls")
		case "say":
			th.Say("at work")
		case "steer":
			messages = append(messages, w.message(th))
		case "unknown":
			th.Record("turn_result", `"type":"task_complete","last_agent_message":"done"`)
			th.Event("task_done", `"last_agent_message":"done"`)
			th.Item("FinalAnswer", `"text":"done"`)
		}
	}
	switch rapid.SampledFrom([]string{"reply", "reply", "fail", "limit", "interrupt", "silence"}).Draw(t, "end") {
	case "reply":
		th.Reply(rapid.SampledFrom([]string{"done", fmt.Sprint("done ", w.messages)}).Draw(t, "reply"))
		heard = messages
	case "fail":
		th.Fail(`"internal_server_error"`)
	case "limit":
		th.UsageLimit(time.Now().Add(time.Hour))
	case "interrupt":
		th.Interrupt()
	case "silence":
		th.Call("ls")
		th.Event("task_complete", `"last_agent_message":null`)
	}
	for text := range strings.Lines(livetest.Read(w.t, th.Path)) {
		wr.lines = append(wr.lines, line{text: text})
	}
	wr.lines[len(wr.lines)-1].answers = heard
	livetest.Must(w.t, os.Remove(th.Path))
}

// next returns a writer's next record, stamped now.
func (w *world) next(t *rapid.T, wr *writer) line {
	if len(wr.lines) == 0 {
		w.plan(t, wr)
	}
	l := wr.lines[0]
	wr.lines = wr.lines[1:]
	const head, layout = `{"timestamp":"`, "2006-01-02T15:04:05.000Z"
	l.text = head + time.Now().UTC().Format(layout) + l.text[len(head)+len(layout):]
	return l
}

func (w *world) pick(t *rapid.T) *writer { return w.writers[rapid.IntRange(0, 1).Draw(t, "writer")] }

func (w *world) write(t *rapid.T) {
	wr := w.pick(t)
	for range rapid.IntRange(1, 8).Draw(t, "records") {
		l := w.next(t, wr)
		livetest.Append(w.t, wr.path, l.text)
		for _, message := range l.answers {
			w.answered[message] = true
		}
	}
}

// cut kills a writer, perhaps in the middle of a record. The next record then continues the same line.
func (w *world) cut(t *rapid.T) {
	wr := w.pick(t)
	l := w.next(t, wr)
	livetest.Append(w.t, wr.path, l.text[:rapid.IntRange(0, len(l.text)-2).Draw(t, "bytes")])
	wr.lines = nil
}

// copy makes a sync tool's conflict copy of the rollout, in which a writer may continue.
func (w *world) copy(t *rapid.T) {
	wr := w.pick(t)
	w.copies++
	path := fmt.Sprintf("%s-LAPTOP%d.jsonl", strings.TrimSuffix(w.thread.Path, ".jsonl"), w.copies)
	livetest.Put(w.t, path, livetest.Read(w.t, wr.path))
	if rapid.Bool().Draw(t, "resumed there") {
		wr.path, wr.lines, w.intact = path, nil, false
	}
}

func (w *world) restart(*rapid.T) {
	if w.adapter != nil {
		w.adapter.Close()
	}
	w.adapter = codex.New(adapters.Options{Dirs: []string{filepath.Join(w.box.Home, ".codex")}, Env: w.box.Env()})
	w.adapter.Open(livetest.DeafHost{})
}

// observe reads the thread as the daemon does, fails on a false ack, and returns the messages that are acked.
func (w *world) observe(t *rapid.T) (acked []string) {
	id, now := events.SessionID(w.thread.ID), events.At(time.Now())
	w.adapter.Survey(adapters.All, new(tail.Look))
	_, cursor := w.state.Cursor(id)
	seen, err := w.adapter.Observe(id, cursor, now)
	if err == nil && len(seen.Events) > 0 {
		_, err = w.state.Apply(events.Frame{Session: id, Seq: w.state.Seq(id) + 1, At: now, Client: events.Codex, Cursor: seen.Cursor, Events: seen.Events})
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range w.state.Receipts(id) {
		if r.State != bus.Acked {
			continue
		}
		if message := string(r.Preview); !w.answered[message] || slices.Contains(acked, message) {
			t.Fatalf("%s is acked falsely, or twice:\n%s", message, livetest.Read(w.t, w.thread.Path))
		}
		acked = append(acked, string(r.Preview))
	}
	return acked
}

func TestNoInterleavingOfTwoWritersGivesAFalseAck(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(rt *rapid.T) {
		box := &sandbox.Sandbox{Home: t.TempDir()}
		w := &world{t: t, box: box, thread: codexsim.Start(t, box), answered: map[string]bool{}, intact: true, state: projections.New("here")}
		defer w.thread.Kill()
		legacy := rapid.Bool().Draw(rt, "legacy")
		for i := range w.writers {
			script := w.thread.Beside()
			if script.Path = box.Path("script"); legacy {
				script.Legacy()
			}
			w.writers[i] = &writer{path: w.thread.Path, script: script}
		}
		w.restart(rt)
		defer func() { w.adapter.Close() }()
		rt.Repeat(map[string]func(*rapid.T){
			"write": w.write, "write more": w.write, "write on": w.write, "cut": w.cut, "copy": w.copy, "restart": w.restart,
			"observe": func(rt *rapid.T) { w.observe(rt) },
		})
		for _, wr := range w.writers {
			livetest.Append(t, wr.path, "\n")
		}
		w.thread.Kill()
		// When every record gives its task id, every answered message must also be acked.
		if acked := w.observe(rt); w.intact && !legacy && len(acked) != len(w.answered) {
			rt.Fatalf("%q are acked, of %v", acked, w.answered)
		}
	})
}
