package copilot

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

// draft is a record that a process has yet to write. For a reply that completes a turn, answers lists the
// bus messages that the turn carried.
type draft struct {
	kind, fields string
	answers      []events.MessageID
}

// plan returns the records of one process's turns, with every kind of start and end.
func plan(t *rapid.T, process int) (list []draft) {
	add := func(kind, format string, args ...any) {
		list = append(list, draft{kind: kind, fields: fmt.Sprintf(format, args...)})
	}
	interaction := fmt.Sprint("first-", process)
	for n := range rapid.IntRange(1, 4).Draw(t, "turns") {
		var carried []events.MessageID
		send := func(delivery string) {
			id := events.DeriveID(fmt.Sprint(process, n, len(carried)))
			text := adapters.Compose(events.Delivery{BusMessage: events.BusMessage{ID: id, Body: "work"}, Attempt: 1})
			add("user.message", `"content":%q,"delivery":%q,"interactionId":%q`, text, delivery, interaction)
			carried = append(carried, id)
		}
		// A wake-up keeps the interaction id of the prompt before it.
		opener := rapid.SampledFrom([]string{"message", "message", "message", "wake-up", "unknown kind", "unknown origin"}).Draw(t, "opener")
		if opener != "wake-up" {
			interaction = fmt.Sprint(process, "-", n)
		}
		switch opener {
		case "message":
			send("idle")
		case "wake-up":
			add("system.notification", `"kind":{"type":"shell_completed"}`)
		case "unknown kind":
			add("goal.resumed", `"content":"go on"`)
		default:
			add("user.message", `"content":"go on","source":"oracle","interactionId":%q`, interaction)
		}
		calls := rapid.IntRange(0, 2).Draw(t, "tool calls")
		for call := range calls {
			add("assistant.turn_start", `"turnId":"%d","interactionId":%q`, call, interaction)
			add("assistant.message", `"content":"wait","toolRequests":[{}],"interactionId":%q`, interaction)
			add("tool.execution_complete", `"result":{"content":"ok"}`)
			add("assistant.turn_end", "")
			if rapid.Bool().Draw(t, "steer") {
				send("steering")
			}
		}
		add("assistant.turn_start", `"turnId":"%d","interactionId":%q`, calls, interaction)
		switch rapid.SampledFrom([]string{"reply", "reply", "error", "abort", "silence", "unknown"}).Draw(t, "end") {
		case "reply":
			add("assistant.message", `"content":"reply %d %d","interactionId":%q`, process, n, interaction)
			list[len(list)-1].answers = carried
			add("assistant.turn_end", "")
		case "error":
			add("assistant.turn_end", "")
			add("session.error", `"errorType":"query"`)
		case "abort":
			add("assistant.turn_end", "")
			add("abort", "")
		case "unknown":
			add("assistant.final", `"content":"done","interactionId":%q`, interaction)
			add("assistant.turn_end", "")
		}
	}
	return list
}

// interleave returns a transcript that two processes wrote, and the true reply to each answered message. Records are
// glued, cut and repeated; with damage, some are also lost, or repeated much later.
func interleave(t *rapid.T, damage bool) (transcript string, truth map[events.MessageID]string) {
	plans := [][]draft{
		append([]draft{{kind: "session.start"}}, plan(t, 0)...),
		append([]draft{{kind: "session.resume", fields: `"alreadyInUse":true`}}, plan(t, 1)...),
	}
	truth = map[events.MessageID]string{}
	var heads [2]string
	var file strings.Builder
	var written []string
	for n := 0; len(plans[0])+len(plans[1]) > 0; n++ {
		p := min(n, rapid.IntRange(0, 1).Draw(t, "process"))
		if len(plans[p]) == 0 {
			p = 1 - p
		}
		d := plans[p][0]
		plans[p] = plans[p][1:]
		if d.kind == "session.resume" {
			heads[1] = heads[0]
		}
		at := time.Unix(1_800_000_000+int64(n), 0).UTC().Format(time.RFC3339)
		line := fmt.Sprintf(`{"type":%q,"data":{%s},"id":"r%d","timestamp":%q,"parentId":%q}`, d.kind, d.fields, n, at, heads[p])
		heads[p], written = fmt.Sprint("r", n), append(written, line)
		for _, id := range d.answers {
			truth[id] = strings.Split(d.fields, `"`)[3]
		}
		cut := line[:rapid.IntRange(1, len(line)-1).Draw(t, "cut")]
		forms := []string{line + "\n", line + "\n", line + "\n", line + "\n", line, cut + line + "\n", line + "\n" + line + "\n"}
		if damage {
			forms = append(forms, cut, cut+"\n", line+"\n"+rapid.SampledFrom(written).Draw(t, "copy")+"\n")
		}
		file.WriteString(rapid.SampledFrom(forms).Draw(t, "form"))
	}
	return file.String() + "\n", truth
}

// acks reads a transcript as the daemon does, and returns the reply of each message that is acked.
func acks(t *rapid.T, transcript string) map[events.MessageID]string {
	track := new(tracker)
	acked, carried := map[events.MessageID]string{}, map[events.MessageID]events.TurnKey{}
	lines := strings.SplitAfter(transcript, "\n")
	read := func(line string) {
		track.readLine(tail.Line{Bytes: []byte(strings.TrimSpace(line))}, new(events.Damage))
		for _, e := range track.drain() {
			switch e := e.(type) {
			case events.MessageTaken:
				if e.Message.Source == events.FromBus {
					carried[e.Message.ID] = e.Turn
				}
			case events.TurnEnded:
				for id, turn := range carried {
					if e.Only != 0 && turn != e.Only {
						continue
					}
					if delete(carried, id); e.Outcome == events.Completed {
						acked[id] = e.Reply
					}
				}
			}
		}
		stored, err := events.Marshal(track)
		if track = new(tracker); err != nil || events.Unmarshal(stored, track) != nil {
			t.Fatalf("the tracker cannot be stored: %v", err)
		}
	}
	replaced := rapid.IntRange(0, len(lines)).Draw(t, "the line after which a copy replaces the file")
	for _, line := range lines[:replaced] {
		read(line)
	}
	track.rewind()
	for _, line := range lines {
		read(line)
	}
	return acked
}

func TestNoTranscriptOfTwoWritersGivesAFalseAck(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		transcript, truth := interleave(t, true)
		for id, reply := range acks(t, transcript) {
			if want, answered := truth[id]; !answered || reply != want {
				t.Fatalf("%s is acked with %q, and its reply was %q:\n%s", id, reply, want, transcript)
			}
		}
	})
}

func TestWithNoRecordLostEveryAnsweredMessageIsAcked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		transcript, truth := interleave(t, false)
		if got := acks(t, transcript); fmt.Sprint(got) != fmt.Sprint(truth) {
			t.Fatalf("acked %v, want %v:\n%s", got, truth, transcript)
		}
	})
}
