package claude

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

// maxResumes keeps the turns that are open at once to fewer than the tracker follows.
const maxResumes = 6

// terminal is one of the processes that write a transcript.
type terminal struct {
	*claudesim.Transcript
	open bool
	// messages holds the texts of the open turn's messages.
	messages []string
	// unflushed holds the records that are not in the file yet.
	unflushed [][]byte
}

// writers is a transcript that two terminals write at random, with a record of what really happened.
type writers struct {
	*rig
	rt        *rapid.T
	terminals []*terminal
	// damages says whether lines are cut, glued and repeated, and the file is replaced.
	damages        bool
	lines          [][]byte
	count, resumes int
	// replies maps the text of each message whose turn completed to that turn's reply.
	replies map[string]string
}

func (w *writers) name(kind string) string {
	w.count++
	return fmt.Sprint(kind, "-", w.count)
}

func (w *writers) begin(p *terminal) {
	kind := rapid.SampledFrom([]string{"typed", "bus", "goal", "teammate", "wakeup", "alien", "aside"}).Draw(w.rt, "source")
	text := w.name(kind)
	switch p.open, p.messages = true, []string{text}; kind {
	case "typed":
		p.Prompt(w.at(), claudesim.Typed(text))
	case "bus":
		w.takeMessage(p.Transcript, events.BusMessage{Body: text, NoRetry: true})
	case "goal":
		p.Goal(w.at(), text)
		p.messages = []string{"/goal " + text}
	case "teammate":
		p.Teammate(w.at(), "mate", text)
	case "wakeup":
		p.Prompt(w.at(), claudesim.GoalWakeUp(text))
		p.messages = nil
	case "alien":
		p.Prompt(w.at(), claudesim.Message{Origin: "alien", Text: text})
		p.messages = nil
	case "aside":
		p.Aside(w.at(), text)
		p.messages = nil
	}
}

func (w *writers) goOn(p *terminal) {
	switch step := rapid.SampledFrom([]string{"tool", "steer", "hook", "novel", "reply", "reply", "error", "limit", "cut", "esc"}).Draw(w.rt, "step"); step {
	case "tool", "steer":
		p.Bash(w.at(), "make")
		if p.BashResult(w.at(), "done"); step == "steer" {
			in := claudesim.Typed(w.name("steer"))
			p.Enqueue(w.at(), in)
			p.Absorb(w.at(), in)
			p.messages = append(p.messages, in.Text)
		}
		return
	case "hook":
		p.Reply(w.at(), w.name("early"))
		p.StopHook(w.at(), "go on")
		return
	case "novel":
		p.Novel(w.at())
		return
	case "reply":
		reply := w.name("reply")
		p.Reply(w.at(), reply)
		p.EndTurn(w.at())
		for _, text := range p.messages {
			w.replies[text] = reply
		}
	case "error":
		p.ServerError(w.at())
	case "limit":
		p.UsageLimit(w.at(), w.last.Add(time.Hour))
	case "cut":
		p.CutStream(w.at(), w.name("half"))
	case "esc":
		p.Interrupt(w.at())
	}
	p.open = false
}

// flush appends some of a terminal's records to the file.
func (w *writers) flush(p *terminal, count int) {
	var out []byte
	for _, line := range p.unflushed[:count] {
		w.lines = append(w.lines, line)
		fate := 99
		if w.damages {
			fate = rapid.IntRange(0, 24).Draw(w.rt, "fate")
		}
		switch fate {
		case 10:
			line = line[:len(line)-1]
		case 11:
			line = line[:rapid.IntRange(1, len(line)-2).Draw(w.rt, "cut")]
		case 12:
			line = append(bytes.Clone(line[:rapid.IntRange(1, len(line)-2).Draw(w.rt, "cut")]), '\n')
		case 13:
			line = slices.Concat(line, bytes.Join(w.lines[rapid.IntRange(0, len(w.lines)-1).Draw(w.rt, "copy"):], nil))
		}
		out = append(out, line...)
	}
	p.unflushed = p.unflushed[count:]
	w.write(string(out))
}

func (w *writers) step(live bool) {
	p := rapid.SampledFrom(w.terminals).Draw(w.rt, "terminal")
	switch action := rapid.IntRange(0, 9).Draw(w.rt, "action"); {
	case action < 5 && p.open:
		w.goOn(p)
	case action < 5:
		w.begin(p)
	case action < 8:
		w.flush(p, rapid.IntRange(0, len(p.unflushed)).Draw(w.rt, "lines"))
	case action == 8 && w.resumes < maxResumes:
		// A new terminal resumes the session at this terminal's last record, and replaces the second terminal if there
		// is one.
		w.flush(p, len(p.unflushed))
		last := w.terminals[len(w.terminals)-1]
		w.flush(last, len(last.unflushed))
		w.resumes++
		w.terminals = []*terminal{w.terminals[0], {Transcript: p.SecondTerminal(w.resumes)}}
	case live:
		if rapid.Bool().Draw(w.rt, "restart") {
			w.restart()
		}
		if w.look(0); w.damages && rapid.Bool().Draw(w.rt, "replace") {
			w.replace()
		}
	}
	p.unflushed = slices.AppendSeq(p.unflushed, bytes.Lines(p.Take()))
}

func (w *writers) check() {
	acked := map[string]bool{}
	for _, r := range w.state.Receipts(id) {
		text := string(r.Preview)
		reply, completed := w.replies[text]
		acked[text] = acked[text] || r.State == bus.Acked
		if r.State == bus.Acked && (!completed || r.Source == events.FromBus && string(r.Reply) != reply) {
			w.fail("false ack of %s with %q; its turn completed with %q", text, r.Reply, reply)
		}
	}
	for text := range w.replies {
		if !acked[text] && !w.damages {
			w.fail("%s is not acked, though its turn completed", text)
		}
	}
}

func (w *writers) fail(format string, args ...any) {
	data, _ := os.ReadFile(w.path())
	var got []string
	for _, r := range w.state.Receipts(id) {
		got = append(got, fmt.Sprint(r.Preview, " ", r.State, " ", r.Reason))
	}
	w.rt.Fatalf("%s\nreceipts: %q\n%s", fmt.Sprintf(format, args...), got, data)
}

// Each message is acked only with its own turn's reply, however the lines of two terminals are mixed and damaged. If no
// line is damaged, every message that was answered is acked.
func TestNoMixOfWritersAndFaultsGivesAFalseAck(t *testing.T) {
	for _, live := range []bool{false, true} {
		t.Run(fmt.Sprint("live=", live), func(t *testing.T) {
			r := newRig(t)
			var entry string
			if live {
				entry, _ = r.process(nil)
			}
			rapid.Check(t, func(rt *rapid.T) {
				r.state, r.logged, r.ahead, r.last = projections.New("here"), nil, 0, time.Now().Add(-30*time.Second)
				r.put(r.path(), "")
				if r.restart(); live {
					r.change(entry, fields{"status": "busy"})
				}
				w := &writers{rig: r, rt: rt, damages: rapid.Bool().Draw(rt, "damages"), replies: map[string]string{}}
				first := &terminal{Transcript: claudesim.NewTranscript(string(id), "/p")}
				w.terminals = []*terminal{first}
				// This first turn shows the tracker that the client writes turn_duration.
				first.Prompt(w.at(), claudesim.Typed("first"))
				first.Reply(w.at(), "ok")
				first.EndTurn(w.at())
				w.replies["first"] = "ok"
				w.write(string(first.Take()))
				rt.Repeat(map[string]func(*rapid.T){"step": func(*rapid.T) { w.step(live) }})
				for _, p := range w.terminals {
					w.flush(p, len(p.unflushed))
				}
				if w.write("\n"); live {
					r.change(entry, fields{"status": "idle"})
				}
				w.look(time.Minute)
				w.check()
			})
		})
	}
}
