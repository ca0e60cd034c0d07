package claude

import (
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/claudesim"
	"github.com/ccbus/ccbus/events"
)

// An editor or the desktop app gives the client its prompts on standard input. One that is
// made of blocks joins the queue with no text, and those that wait together become one prompt.
func TestThePromptsOfAHostProgram(t *testing.T) {
	const (
		blank   = `queue-operation "operation":"enqueue"`
		dequeue = `queue-operation "operation":"dequeue"`
		reply   = `assistant "message":{"model":"m","stop_reason":"end_turn","content":[{"type":"text","text":"words"}]}`
	)
	for name, c := range map[string]struct {
		records  []string
		receipts string
	}{
		"blocks": {[]string{blank, dequeue, oldUser("one"), reply, blank, dequeue, oldUser("two"), reply}, "one acked, two acked"},
		"blocks that wait their turns": {
			[]string{blank, dequeue, blank, blank, oldUser("one"), reply, dequeue, oldUser("two"), reply}, "one acked, two acked, [not recorded] nacked session_exited",
		},
		"a command in blocks": {[]string{blank, dequeue, oldCommand("cost", ""), blank, dequeue, oldUser("one"), reply}, "one acked"},
		"blocks that join a turn": {
			[]string{
				oldUser("one"), oldCall, blank, oldResult, `attachment "attachment":{"type":"queued_command","prompt":[{"type":"text","text":"two"}]}`,
				oldRemove + `,"content":"two","reason":"absorbed_mid_turn"`, reply,
			},
			"one acked, two acked",
		},
		"texts that are merged": {
			[]string{oldUser("one"), oldEnqueue("two"), oldEnqueue("three"), oldEnqueue("four"), reply, dequeue, dequeue, oldUser("two\nthree"), reply},
			"one acked, two acked, three acked, four nacked session_exited",
		},
		"blocks and a text that are merged": {
			[]string{oldUser("one"), blank, blank, oldEnqueue("c"), reply, dequeue, dequeue, dequeue, oldUser("a\nb\nc"), reply},
			"one acked, a\nb\nc acked, c acked",
		},
		"texts that a prompt only mentions": {
			[]string{oldUser("one"), oldEnqueue("a"), oldEnqueue("b"), reply, dequeue, dequeue, oldUser("a and b"), reply},
			"one acked, a nacked session_exited, b nacked session_exited, a and b acked",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.writeOld(c.records...)
			r.look(0)
			r.want(strings.Split(c.receipts, ", ")...)
		})
	}
}

func TestAStopHookThatAddsContextKeepsTheTurnOpen(t *testing.T) {
	for name, finishes := range map[string]bool{"it is finished": true, "it is cut by an exit": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.Entrypoint = claudesim.Headless
			r.takeMail(r.Transcript, events.Mail{Body: "mail"})
			r.Reply(r.at(), "so far")
			r.StopHookContext(r.at(), "there is more")
			want := "mail retrying session_exited"
			if finishes {
				r.Reply(r.at(), "all of it")
				want = "mail acked"
			}
			r.write()
			r.look(time.Minute)
			r.want(want)
		})
	}
}
