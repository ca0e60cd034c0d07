package claude

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func said(text string) string { return `"message":{"content":` + strconv.Quote(text) + `}` }

func synthetic(text, more string) string {
	return `"message":{"model":"<synthetic>","stop_reason":"stop_sequence","content":[{"type":"text","text":` + strconv.Quote(text) + `}]}` + more
}

func TestHowAFailedTurnIsRead(t *testing.T) {
	const flag = `,"isApiErrorMessage":true`
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		record    string
		outcome   events.Outcome
		reset     time.Duration
		attention bus.Attention
	}{
		{synthetic("You've hit your limit · resets 1pm (UTC)", flag+`,"quotaLimits":{"status":"rejected","resetsAt":`+strconv.FormatInt(at.Unix()+90000, 10)+`}`), events.UsageLimited, 25 * time.Hour, ""},
		{synthetic("You've hit your limit · resets 3pm (Europe/Berlin)", flag+`,"quotaLimits":null`), events.UsageLimited, 2 * time.Hour, ""},
		{synthetic("Claude AI usage limit reached|"+strconv.FormatInt(at.Unix()+60, 10), ""), events.UsageLimited, time.Minute, ""},
		{synthetic("You've hit your org's monthly usage limit", flag), events.UsageLimited, 0, bus.AttentionBlocked},
		{synthetic("Slow down", flag+`,"error":"rate_limit","quotaLimits":{"status":"allowed","resetsAt":1}`), events.RateLimited, 0, ""},
		{synthetic("API Error: 529", flag+`,"error":"unknown"`), events.Errored, 0, ""},
		{synthetic("Log in", flag+`,"error":"authentication_failed"`), events.Errored, 0, bus.AttentionBlocked},
		{`"message":{"model":"m","stop_reason":"end_turn","content":"You've hit your limit · resets 1pm (UTC)"}`, events.Completed, 0, ""},
	} {
		t.Run("", func(t *testing.T) {
			r := newRig(t)
			r.last = at
			r.process(nil)
			r.write(r.line("2.1.200", "user", said("hello")), r.line("2.1.200", "assistant", c.record))
			view := r.look(time.Minute)
			reset := time.Duration(0)
			if !view.ResetsAt.IsZero() {
				reset = view.ResetsAt.Sub(at)
			}
			if view.LastTurnOutcome != c.outcome || reset != c.reset || (view.Attention == bus.AttentionBlocked) != (c.attention != "") {
				t.Errorf("%s gives %s, a reset in %s and attention %q", c.record, view.LastTurnOutcome, reset, view.Attention)
			}
		})
	}
}

func TestAnOldClientsTranscript(t *testing.T) {
	r := newRig(t)
	user := func(text string) string { return r.line("2.0.64", "user", said(text)) }
	model := func(block string) string {
		return r.line("2.0.64", "assistant", `"message":{"model":"m","stop_reason":null,"content":[`+block+`]}`)
	}
	text := func() string { return model(`{"type":"text","text":"words"}`) }
	call := func() string { return model(`{"type":"tool_use","id":"t","name":"Bash"}`) }
	result := func() string {
		return r.line("2.0.64", "user", `"message":{"content":[{"type":"tool_result","tool_use_id":"t"}]}`)
	}
	queue := func(fields string) string { return r.line("2.0.64", "queue-operation", `"operation":`+fields) }
	r.write(
		user("plain"), text(), call(), queue(`"enqueue","content":"absorbed"`), queue(`"remove"`), result(), text(),
		user("<command-name>/cost</command-name>"), user("<local-command-stdout></local-command-stdout>"),
		user("cut in a tool"), text(), call(),
		user("stopped"), r.line("2.0.64", "assistant", synthetic("partial words", "")), user("[Request interrupted by user]"),
		user("<command-message>review</command-message>\n<command-name>/review</command-name>"), text(),
		r.line("2.0.64", "user", `"isSidechain":true,`+said("a subagent's")),
		r.line("2.0.64", "user", `"message":{"content":[{"type":"text","text":"in blocks"}]}`), text(), r.line("2.0.64", "system", `"subtype":"turn_duration"`),
		r.line("2.0.64", "user", `"isMeta":true,`+said("Continue from where you left off.")), r.line("2.0.64", "assistant", synthetic("No response requested.", "")),
	)
	view := r.look(time.Hour)
	r.want("plain acked", "absorbed acked", "cut in a tool nacked interrupted", "stopped nacked interrupted", "/review acked", "in blocks acked")
	if r.wantState(view, bus.Unknown, "does not register"); view.LastTurnOutcome != events.Completed {
		t.Errorf("session: %+v", view)
	}
}

func TestAMarkProvesNothingInATextThatTheBusDidNotSend(t *testing.T) {
	r := newRig(t)
	r.process(nil)
	delivery := events.Delivery{BusMessage: events.BusMessage{ID: events.DeriveID("m"), Body: "request"}, Attempt: 1}
	r.commit(events.Frame{Session: id, At: events.At(r.at()), Events: []events.Event{events.MessageStored{Message: delivery.BusMessage}}})
	r.write(r.turn(adapters.Compose(delivery)))
	r.Prompt(r.at(), claudesim.Peer("uds:/a.sock", string(events.DeriveID("other")), claudesim.Envelope("uds:/a.sock", "a", adapters.Compose(delivery))))
	r.Reply(r.at(), "ok")
	r.EndTurn(r.at())
	r.write()
	r.look(0)
	if msg, _ := r.state.Receipt(delivery.ID); msg.State != bus.Stored || len(r.state.Receipts(id)) != 3 {
		t.Errorf("receipts: %+v", r.state.Receipts(id))
	}
}

func TestTheWholeTextIsReadAgainAndNeverLogged(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("a long instruction ", 30) + "THE END"
	r.Prompt(r.at(), claudesim.Peer("uds:/a.sock", "", claudesim.Envelope("uds:/a.sock", "lead", long)))
	r.Bash(r.at(), "make")
	r.BashResult(r.at(), "TOOL OUTPUT")
	r.write()
	r.look(0)
	r.commit(events.Frame{Session: id, Events: []events.Event{events.Nacked{ID: r.state.Receipts(id)[0].MessageID, Reason: events.ReasonDeclined}}})
	stored := r.state.RecallFor(r.state.Receipts(id)[0])
	_, cursor := r.state.Cursor(id)
	if text, err := r.adapter.Recall(id, stored.Message, cursor); text != long || stored.Receipt.From.Name != "lead" {
		t.Errorf("recalled %q (%v) of %+v", text, err, stored.Receipt)
	}
	if logged := string(r.logged); strings.Contains(logged, "THE END") || strings.Contains(logged, "TOOL OUTPUT") {
		t.Errorf("the log holds %q", logged)
	}
	r.put(r.path(), r.turn("something else"))
	if text, err := r.adapter.Recall(id, stored.Message, cursor); err == nil {
		t.Errorf("recalled %q from a file that does not hold it", text)
	}
}

func TestOnlyWordsAfterTheLastToolAreAReply(t *testing.T) {
	r := newRig(t)
	r.process(nil)
	for _, prompt := range []string{"silent", "stopped"} {
		r.Prompt(r.at(), claudesim.Typed(prompt))
		r.Reply(r.at(), "I will run it")
		r.Bash(r.at(), "make")
		r.BashResult(r.at(), "done")
		if r.write(); prompt == "stopped" {
			r.write(r.line(claudesim.Version, "attachment", `"attachment":{"type":"hook_stopped_continuation"}`))
		}
		r.EndTurn(r.at())
	}
	r.write()
	r.look(0)
	r.want("silent nacked error", "stopped nacked interrupted")
}

func TestARunThatIsEndedInAStopHookDidNotComplete(t *testing.T) {
	for errors, want := range map[string]string{`[]`: "run acked", `["killed"]`: "run nacked session_exited"} {
		t.Run(errors, func(t *testing.T) {
			r := newRig(t)
			entry, kill := r.process(fields{"status": "busy", "entrypoint": "sdk-cli"})
			r.Entrypoint = claudesim.Headless
			r.write(r.turn("run"), r.line(claudesim.Version, "system", `"subtype":"stop_hook_summary","hookErrors":`+errors))
			r.look(0)
			livetest.Must(t, os.Remove(entry))
			kill()
			r.look(0)
			r.want(want)
		})
	}
}

func TestAScheduledPromptMakesTheQueueInexact(t *testing.T) {
	r := newRig(t)
	r.process(nil)
	r.write(r.turn("one"))
	exact := r.look(0).QueueIsExact
	r.write(r.line(claudesim.Version, "assistant", `"message":{"content":[{"type":"tool_use","name":"CronCreate"}]}`))
	if !exact || r.look(0).QueueIsExact {
		t.Errorf("exact before: %t; and after", exact)
	}
}
