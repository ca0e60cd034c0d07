package claude

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/events"
)

// These are records of older clients, without the fields that all records have.
const (
	oldText     = `assistant "message":{"model":"m","stop_reason":null,"content":[{"type":"text","text":"words"}]}`
	oldThinking = `assistant "message":{"model":"m","stop_reason":null,"content":[{"type":"thinking"}]}`
	oldCall     = `assistant "message":{"model":"m","stop_reason":null,"content":[{"type":"tool_use","id":"t","name":"Bash"}]}`
	oldResult   = `user "message":{"content":[{"type":"tool_result","tool_use_id":"t"}]}`
	oldHooks    = `system "subtype":"stop_hook_summary","hookErrors":[]`
	oldEnd      = `system "subtype":"turn_duration"`
	oldRemove   = `queue-operation "operation":"remove"`
	oldProgress = `progress "data":{}`
)

func oldUser(text string) string { return "user " + said(text) }

func oldEnqueue(text string) string {
	return `queue-operation "operation":"enqueue","content":` + strconv.Quote(text)
}

func oldCommand(name, args string) string {
	return oldUser("<command-name>/" + name + "</command-name>\n<command-args>" + args + "</command-args>")
}

// writeOld writes records of version 2.1.130, each the child of the one before. A record
// that begins with "<" is stamped a second earlier, and one with "^" is its grandparent's child.
func (r *rig) writeOld(records ...string) {
	chain := []string{"null"}
	for i, record := range records {
		at, parent := r.at(), chain[len(chain)-1]
		switch record[0] {
		case '<':
			at, record = at.Add(-time.Second), record[1:]
		case '^':
			parent, record = chain[len(chain)-2], record[1:]
		}
		kind, rest, _ := strings.Cut(record, " ")
		if kind != "queue-operation" && kind != "summary" {
			chain = append(chain, fmt.Sprintf(`"r%d"`, i))
			rest += fmt.Sprintf(`,"parentUuid":%s,"uuid":%s`, parent, chain[len(chain)-1])
		}
		r.write(fmt.Sprintf(`{"type":%q,"timestamp":%q,"version":"2.1.130",%s}`+"\n", kind, at.UTC().Format(time.RFC3339Nano), rest))
	}
}

func TestTheShapesOfOlderClients(t *testing.T) {
	const notice = "<task-notification>\n<task-id>b1</task-id>\n</task-notification>"
	for name, c := range map[string]struct {
		records    []string
		receipts   string
		last       events.Outcome
		unanswered int
	}{
		"a reply, and its Stop hook": {[]string{oldUser("one"), oldText, oldProgress, oldHooks}, "one acked", events.Completed, 0},
		"a reply, and a command":     {[]string{oldUser("one"), oldText, oldCommand("exit", "")}, "one acked", events.Completed, 0},
		"text, and nothing":          {[]string{oldUser("one"), oldText}, "one nacked unconfirmed", "", 0},
		"text, and no Stop hook though one is set": {
			[]string{oldUser("one"), oldText, oldHooks, oldUser("two"), oldText}, "one acked, two nacked session_exited", events.Interrupted, 1,
		},
		"text before a call": {[]string{oldUser("one"), oldText, oldCall}, "one nacked session_exited", events.Interrupted, 1},
		"text, Esc and a command": {
			[]string{oldUser("one"), oldText, oldUser("[Request interrupted by user]"), oldCommand("exit", "")}, "one nacked interrupted", events.Interrupted, 0,
		},
		"thinking, and a Stop hook": {[]string{oldUser("one"), oldText, oldCall, oldResult, oldThinking, oldHooks}, "one nacked error", events.Errored, 1},
		"two calls at once":         {[]string{oldUser("one"), oldCall, oldCall, "^" + oldResult, oldText, oldEnd}, "one acked", events.Completed, 0},
		"a prompt that a hook stops": {
			[]string{oldUser("one"), oldUser("Operation stopped by hook: frozen"), oldUser("two"), oldText, oldEnd}, "one nacked refused, two acked", events.Completed, 0,
		},
		"a goal": {
			[]string{oldCommand("goal", "green"), oldUser("<local-command-stdout>set</local-command-stdout>"), oldUser("work") + `,"isMeta":true`, oldText, oldEnd},
			"/goal green acked", events.Completed, 0,
		},
		"a command that the client does not know": {
			[]string{oldUser("one"), oldText, oldUser("Unknown skill: gret")}, "one acked", events.Completed, 0,
		},
		"a skill that a subagent runs": {
			[]string{oldUser("one"), oldText, oldUser("/review now"), oldUser("<local-command-stdout>fine</local-command-stdout>")}, "one acked", events.Completed, 0,
		},
		"a prompt that only looks like a command": {[]string{oldUser("/tmp is full"), oldText, oldEnd}, "/tmp is full acked", events.Completed, 0},
		"word that a shell has started": {
			[]string{oldUser("one"), oldCall, oldEnqueue(`{"task_id":"b1","task_type":"local_bash"}`), oldResult, oldText, oldEnd}, "one acked", events.Completed, 0,
		},
		"a steer, long after a reply that was left behind": {
			[]string{
				oldUser("one"), oldText, oldProgress, oldText, "^" + oldUser("two"), oldText, oldEnd,
				oldUser("three"), oldCall, oldEnqueue("steer"), oldResult, oldRemove, oldText, oldEnd,
			},
			"one nacked unconfirmed, two acked, three acked, steer acked", events.Completed, 0,
		},
		"a shell command that waited in the queue": {
			[]string{oldUser("one"), oldEnqueue("ls"), oldText, oldEnd, oldUser("<bash-input>ls</bash-input>")}, "one acked", events.Completed, 0,
		},
		"a subagent's wake-up": {
			[]string{oldUser("one"), oldCall, oldEnqueue("<agent-notification>done</agent-notification>"), oldResult, oldRemove, oldText, oldEnd}, "one acked", events.Completed, 0,
		},
		"a steer behind a wake-up": {
			[]string{oldUser("one"), oldCall, oldEnqueue(notice), oldEnqueue("steer"), oldResult, oldRemove, oldText, oldEnd, oldUser(notice), oldText, oldEnd},
			"one acked, steer acked", events.Completed, 0,
		},
		"a steer that is removed before its call is written": {
			[]string{
				oldUser("one"), oldEnqueue("steer"), oldRemove, "<" + oldCall, oldResult,
				`attachment "attachment":{"type":"queued_command","prompt":"steer"}`, oldText, oldEnd,
			},
			"one acked, steer acked", events.Completed, 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.writeOld(c.records...)
			if view := r.look(0); view.LastTurnOutcome != c.last || view.UnansweredCount != c.unanswered {
				t.Errorf("the last turn is %q, with %d unanswered", view.LastTurnOutcome, view.UnansweredCount)
			}
			r.want(strings.Split(c.receipts, ", ")...)
		})
	}
}

func TestAPreviewAndATitleAreWhatThePersonWrote(t *testing.T) {
	summary := func(leaf string) string { return `summary "summary":"A summary","leafUuid":"` + leaf + `"` }
	for name, c := range map[string]struct {
		records        []string
		preview, title string
	}{
		"an editor's context": {
			[]string{`user "message":{"content":[{"type":"text","text":"<ide_selection>x</ide_selection>"},{"type":"text","text":"one"}]}`}, "one", "one",
		},
		"a reminder":           {[]string{oldUser("<system-reminder>\nx\n</system-reminder>\n\none")}, "one", "one"},
		"a paste":              {[]string{oldUser("<pasted_content id=\"1\">\none\n</pasted_content id=\"1\">")}, "one", "one"},
		"a channel":            {[]string{oldUser("<channel source=\"chat\">\none\n</channel>")}, "one", "one"},
		"a tag of the user's":  {[]string{oldUser("<b>one</b>")}, "<b>one</b>", "<b>one</b>"},
		"a picture":            {[]string{`user "message":{"content":[{"type":"image"}]}`}, "[image]", "[image]"},
		"another's summary":    {[]string{summary("elsewhere"), oldUser("one")}, "one", "one"},
		"its summary, before":  {[]string{summary("r1"), oldUser("one")}, "one", "A summary"},
		"its summary, after":   {[]string{oldUser("one"), summary("r0")}, "one", "A summary"},
		"a second instruction": {[]string{oldUser("one"), oldText, oldUser("two")}, "one", "one"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.writeOld(c.records...)
			if view := r.look(0); string(view.Title) != c.title || string(r.state.Receipts(id)[0].Preview) != c.preview {
				t.Errorf("the title is %q, and the receipts are %+v", view.Title, r.state.Receipts(id))
			}
		})
	}
}
