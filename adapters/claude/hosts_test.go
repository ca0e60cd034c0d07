package claude

import (
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/envelope"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/events"
)

const (
	blankEnqueue = `queue-operation "operation":"enqueue"`
	oldDequeue   = `queue-operation "operation":"dequeue"`
	wholeReply   = `assistant "message":{"model":"m","stop_reason":"end_turn","content":[{"type":"text","text":"words"}]}`
)

// An editor or the desktop app gives the client its prompts on standard input. A prompt that is made of blocks joins
// the queue with no text, and prompts that wait together are merged into one.
func TestThePromptsOfAHostProgram(t *testing.T) {
	for name, c := range map[string]struct {
		records  []string
		receipts string
	}{
		"blocks": {[]string{blankEnqueue, oldDequeue, oldUser("one"), wholeReply, blankEnqueue, oldDequeue, oldUser("two"), wholeReply}, "one acked, two acked"},
		"blocks that wait their turns": {
			[]string{blankEnqueue, oldDequeue, blankEnqueue, blankEnqueue, oldUser("one"), wholeReply, oldDequeue, oldUser("two"), wholeReply}, "one acked, two acked, [not recorded] nacked session_exited",
		},
		"a command in blocks": {[]string{blankEnqueue, oldDequeue, oldCommand("cost", ""), blankEnqueue, oldDequeue, oldUser("one"), wholeReply}, "one acked"},
		"blocks that join a turn": {
			[]string{
				oldUser("one"), oldCall, blankEnqueue, oldResult, `attachment "attachment":{"type":"queued_command","prompt":[{"type":"text","text":"two"}]}`,
				oldRemove + `,"content":"two","reason":"absorbed_mid_turn"`, wholeReply,
			},
			"one acked, two acked",
		},
		"texts that are merged": {
			[]string{oldUser("one"), oldEnqueue("two"), oldEnqueue("three"), oldEnqueue("four"), wholeReply, oldDequeue, oldDequeue, oldUser("two\nthree"), wholeReply},
			"one acked, two acked, three acked, four nacked session_exited",
		},
		"blocks and a text that are merged": {
			[]string{oldUser("one"), blankEnqueue, blankEnqueue, oldEnqueue("c"), wholeReply, oldDequeue, oldDequeue, oldDequeue, oldUser("a\nb\nc"), wholeReply},
			"one acked, a\nb\nc acked, c acked",
		},
		"texts that a prompt only mentions": {
			[]string{oldUser("one"), oldEnqueue("a"), oldEnqueue("b"), wholeReply, oldDequeue, oldDequeue, oldUser("a and b"), wholeReply},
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

func TestEachMessageThatAHeadlessRunMergesHasItsOwnReceipt(t *testing.T) {
	peer := `,"isMeta":true,"turnOrigin":"peer","origin":{"kind":"peer","msg_id":"` + string(events.DeriveID("one")) + `"}`
	wrap := func(from, body string) string { return envelope.Envelope{From: from, Name: "ann", Body: body}.String() }
	fromBus := func(body string) string {
		id := events.DeriveID(body)
		return wrap("uds:/run/ccbus-1.sock", adapters.Compose(events.Delivery{BusMessage: events.BusMessage{ID: id, Body: body}, Attempt: 1}))
	}
	for name, c := range map[string]struct{ one, two, origin string }{
		"bus messages":       {fromBus("one"), fromBus("two"), peer},
		"a peer's messages":  {wrap("uds:/run/7.sock", "one"), wrap("uds:/run/7.sock", "two"), peer},
		"with no wrappers":   {"one", "two", peer},
		"a script's prompts": {"one", "two", `,"turnOrigin":"sdk"`},
	} {
		t.Run(name, func(t *testing.T) {
			text := c.one + "\n" + c.two
			if c.origin == peer {
				text = "Another Claude session sent a message:\n" + text + "\n\nThis came from another Claude session."
			}
			r := newRig(t)
			r.writeOld(oldEnqueue(c.one), oldEnqueue("left"), oldEnqueue(c.two), oldDequeue, oldDequeue, oldUser(text)+c.origin, wholeReply)
			r.look(0)
			r.want("one acked", "left nacked session_exited", "two acked")
		})
	}
}

func TestAReplyIsNoAckOnceTheClientHasAskedForMore(t *testing.T) {
	for cause, askForMore := range map[string]func(*rig){
		"a Stop hook adds context": func(r *rig) { r.StopHookContext(r.at(), "there is more") },
		"the stream was cut":       func(r *rig) { r.AskedAgain(r.at()) },
	} {
		for want, finishes := range map[string]bool{"request acked": true, "request retrying session_exited": false} {
			t.Run(cause+", "+want, func(t *testing.T) {
				r := newRig(t)
				r.Entrypoint = claudesim.Headless
				r.takeMessage(r.Transcript, events.BusMessage{Body: "request"})
				r.Reply(r.at(), "so far")
				if askForMore(r); finishes {
					r.Reply(r.at(), "all of it")
				}
				r.write()
				r.look(time.Minute)
				r.want(want)
			})
		}
	}
}
