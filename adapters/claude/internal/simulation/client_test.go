package simulation

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/events"
)

const (
	session events.SessionID = "s"
	// flushLag is the longest that the client keeps a record in memory.
	flushLag = 260 * time.Millisecond
)

// client is Claude Code, and the truth about what it did.
type client struct {
	now *events.Time

	alive      bool
	started    events.Time
	transcript *claudesim.Transcript
	queue      []claudesim.Message
	// turn holds the open turn's prompts. reply is set while its Stop hook runs.
	turn  []claudesim.Message
	reply string
	// continues is when it will go on by itself with cut, after a limit.
	continues events.Time
	cut       []claudesim.Message

	// The registry is written at once, and the transcript late.
	status              track.Status
	unflushed, disk     [][]byte
	flushBy, modifiedAt events.Time
	unflushedEnds       []events.MessageID

	// replies holds the reply of each turn that completed with a message; onDisk, that one's end was flushed.
	replies map[events.MessageID][]string
	onDisk  map[events.MessageID]bool
	// suffered holds each way in which a turn with a message failed.
	suffered map[events.MessageID][]events.Reason
	turns    int
}

func newClient(now *events.Time) *client {
	c := &client{
		now: now, transcript: claudesim.NewTranscript(string(session), "/p"),
		replies: map[events.MessageID][]string{}, onDisk: map[events.MessageID]bool{}, suffered: map[events.MessageID][]events.Reason{},
	}
	c.resume()
	// An earlier turn shows that this client marks the end of one.
	c.typed()
	c.answer()
	c.finish()
	c.flush(len(c.unflushed))
	return c
}

func busMessagesIn(prompts []claudesim.Message) (ids []events.MessageID) {
	for _, in := range prompts {
		if marked, ok := adapters.ReadMark(in.Body()); ok {
			ids = append(ids, marked.ID)
		}
	}
	return ids
}

// holds reports whether the process has a message, or will take it up again by itself.
func (c *client) holds(id events.MessageID) bool {
	return slices.Contains(busMessagesIn(slices.Concat(c.queue, c.turn)), id)
}

// at returns the time for a record. No two share one.
func (c *client) at() time.Time {
	*c.now++
	return c.now.Std()
}

// wrote takes the records that were just made.
func (c *client) wrote() {
	if len(c.unflushed) == 0 {
		c.flushBy = c.now.Add(flushLag)
	}
	for line := range bytes.Lines(c.transcript.Take()) {
		c.unflushed = append(c.unflushed, line)
	}
	status := track.Idle
	if c.turn != nil {
		status = track.Busy
	}
	if status != c.status {
		c.status, c.modifiedAt = status, *c.now
	}
}

func (c *client) flush(lines int) {
	if lines = min(lines, len(c.unflushed)); lines == 0 {
		return
	}
	c.disk, c.unflushed, c.modifiedAt = append(c.disk, c.unflushed[:lines]...), c.unflushed[lines:], *c.now
	if len(c.unflushed) == 0 {
		for _, id := range c.unflushedEnds {
			c.onDisk[id] = true
		}
		c.unflushedEnds = nil
	}
}

func (c *client) receive(in claudesim.Message) {
	c.transcript.Enqueue(c.at(), in)
	c.queue = append(c.queue, in)
	c.pump()
}

func (c *client) typed() {
	in := claudesim.Typed(fmt.Sprint("typed at ", *c.now))
	if c.turn != nil {
		c.receive(in)
		return
	}
	if c.cut != nil {
		c.continues = 0
	}
	c.begin(in)
}

func (c *client) pump() {
	if c.wrote(); c.turn == nil && len(c.queue) > 0 {
		in := c.queue[0]
		c.queue = c.queue[1:]
		c.transcript.Dequeue(c.at())
		c.begin(in)
	}
}

func (c *client) begin(in claudesim.Message) {
	c.transcript.Prompt(c.at(), in)
	if c.turn = []claudesim.Message{in}; in.Origin == claudesim.OriginContinuation {
		c.turn = append(c.turn, c.cut...)
	}
	c.cut = nil
	c.wrote()
}

// tool runs a tool, after which what is queued joins the turn unless it wants its own.
func (c *client) tool() {
	c.transcript.Bash(c.at(), "make")
	c.transcript.BashResult(c.at(), "done")
	c.queue = slices.DeleteFunc(c.queue, func(in claudesim.Message) bool {
		if in.Priority != claudesim.Later {
			c.transcript.Absorb(c.at(), in)
			c.turn = append(c.turn, in)
		}
		return in.Priority != claudesim.Later
	})
	c.wrote()
}

func (c *client) answer() {
	c.turns++
	c.reply = fmt.Sprint("reply ", c.turns)
	c.transcript.Reply(c.at(), c.reply)
	c.wrote()
}

func (c *client) hookBlocks() {
	c.reply = ""
	c.transcript.StopHook(c.at(), "go on")
	c.wrote()
}

func (c *client) finish() {
	c.transcript.EndTurn(c.at())
	for _, id := range busMessagesIn(c.turn) {
		c.replies[id], c.unflushedEnds = append(c.replies[id], c.reply), append(c.unflushedEnds, id)
	}
	c.turn, c.reply = nil, ""
	c.pump()
}

func (c *client) suffer(reason events.Reason, prompts []claudesim.Message) {
	for _, id := range busMessagesIn(prompts) {
		c.suffered[id] = append(c.suffered[id], reason)
	}
}

func (c *client) fail(reason events.Reason, record func(at time.Time)) {
	record(c.at())
	c.suffer(reason, c.turn)
	if reason == events.ReasonUsageLimited {
		c.cut = c.turn
	}
	c.turn, c.reply = nil, ""
	c.pump()
}

func (c *client) limit(wait time.Duration, continues bool) {
	c.fail(events.ReasonUsageLimited, func(at time.Time) {
		if c.transcript.UsageLimit(at, at.Add(wait)); continues {
			c.transcript.ContinueArmed(c.at(), at.Add(wait))
			c.continues = events.At(at.Add(wait + time.Minute))
		}
	})
}

// tick does what the client does by itself, and returns when it next will, or zero.
func (c *client) tick() (next events.Time) {
	if c.continues != 0 && *c.now >= c.continues {
		c.continues = 0
		c.receive(claudesim.Continuation())
	}
	if *c.now >= c.flushBy {
		c.flush(len(c.unflushed))
	}
	if len(c.unflushed) > 0 {
		return c.flushBy
	}
	return c.continues
}

// end is /exit, which flushes, or a kill, which does not.
func (c *client) end(flushes bool) {
	if flushes {
		c.flush(len(c.unflushed))
	}
	c.suffer(events.ReasonSessionExited, slices.Concat(c.queue, c.turn))
	c.alive, c.queue, c.turn, c.reply, c.cut, c.continues, c.unflushed, c.unflushedEnds = false, nil, nil, "", nil, 0, nil, nil
}

func (c *client) resume() {
	*c.now++
	c.alive, c.started, c.status, c.modifiedAt = true, *c.now, track.Idle, *c.now
	c.transcript.Resume()
}
