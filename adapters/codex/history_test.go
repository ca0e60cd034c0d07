package codex_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// event appends an event_msg record, which has no task id unless the given fields have one.
func event(th *codexsim.Thread, kind, format string, args ...any) {
	th.Record("event_msg", fmt.Sprintf(`"type":%q,`, kind)+fmt.Sprintf(format, args...))
}

func TestAnImportedConversationGetsNoReceipts(t *testing.T) {
	d, th, _ := start(t)
	event(th, "task_started", `"turn_id":"external-import-turn-1"`)
	event(th, "user_message", `"message":"never answered"`)
	event(th, "agent_message", `"message":"<EXTERNAL SESSION IMPORTED>"`)
	event(th, "task_complete", `"turn_id":"external-import-turn-1","last_agent_message":null`)
	d.WantReceipts(th.ID)
	if s := d.Session(th.ID); s.LastTurnOutcome != "" || s.Title != "never answered" {
		t.Errorf("the session: %+v", s)
	}
	th.Legacy().Type("marked")
	th.Say("<EXTERNAL SESSION IMPORTED>")
	th.Event("task_complete", `"last_agent_message":null`)
	th.Type("its own")
	th.Reply("ok")
	d.WantReceipts(th.ID, "marked nacked error", "its own acked")
}

func TestAGoalsRandomTurnIDDoesNotEndAForksCopy(t *testing.T) {
	d, th, box := start(t)
	th.Clock = -time.Minute
	for _, id := range []string{"f" + uuid.NewString()[1:], uuid.NewString()} {
		event(th, "task_started", `"turn_id":%q,"started_at":%d`, id, time.Now().Add(th.Clock).Unix())
		event(th, "task_complete", `"turn_id":%q,"last_agent_message":"met"`, id)
	}
	th.Legacy().Type("copied")
	th.Fail(`"internal_server_error"`)
	_, history, _ := strings.Cut(livetest.Read(t, th.Path), "\n")
	fork := codexsim.New(t, box).Legacy()
	fork.Load()
	fork.Meta("0.146.0", fmt.Sprintf(`"forked_from_id":%q`, th.ID))
	livetest.Append(t, fork.Path, history)
	fork.Type("its own")
	fork.Reply("ok")
	d.WantReceipts(fork.ID, "its own acked")
}

func TestAReviewIsAnsweredByItsVerdictAlone(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode func(*codexsim.Thread) *codexsim.Thread) {
		d, th, _ := start(t)
		mode(th).Review("finds races", "There are two.")
		d.WantReceipts(th.ID, "finds races acked")
		th.Review("gives up", "")
		d.WantReceipts(th.ID, "finds races acked", "gives up nacked error")
		d.WantState(th.ID, bus.Idle, "")
	})
}

func TestAReviewMayOpenInsideItsTask(t *testing.T) {
	d, th, _ := start(t)
	th.Legacy().Begin("")
	event(th, "entered_review_mode", `"user_facing_hint":"look"`)
	th.Message("", "look")
	event(th, "exited_review_mode", `"review_output":{"findings":[{"title":"a race"}],"overall_explanation":""}`)
	th.Event("task_complete", `"last_agent_message":null`)
	d.WantReceipts(th.ID, "look acked")
	d.WantState(th.ID, bus.Idle, "")
}

func TestATurnWithNoReplyOnASpentAccountIsUsageLimited(t *testing.T) {
	d, th, _ := start(t)
	reset := time.Now().Add(48 * time.Hour).Truncate(time.Second)
	silent := func(text, allowances string) {
		th.Type(text)
		th.Event("token_count", `"rate_limits":{`+allowances+`}`)
		th.Event("task_complete", `"last_agent_message":null`)
	}
	const noCredits = `"credits":{"has_credits":false,"unlimited":false}`
	silent("room left", `"primary":{"used_percent":40,"resets_at":1},`+noCredits)
	th.Type("the last")
	th.Event("token_count", fmt.Sprintf(`"rate_limits":{"secondary":{"used_percent":100,"resets_at":%d}}`, reset.Unix()))
	th.Reply("ok")
	silent("spent", `"primary":null,"secondary":null,`+noCredits)
	if s := d.Session(th.ID); !s.ResetsAt.Equal(reset) {
		t.Errorf("the session: %+v", s)
	}
	silent("topped up", `"credits":{"has_credits":true}`)
	d.WantReceipts(th.ID, "room left nacked error", "the last acked", "spent nacked usage_limited", "topped up nacked error")
}

func TestASpendLimitNeedsAPersonAndAPolicyIsFinal(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]string{
		"api_key_spend_limit_exceeded": "message retrying usage_limited", "project_spend_limit_exceeded": "message retrying usage_limited",
		"organization_spend_limit_exceeded": "message retrying usage_limited", "bio_policy": "message nacked error",
	} {
		t.Run(code, func(t *testing.T) {
			d, th, _ := start(t)
			th.Serve(func(string) { th.Fail(`"` + code + `"`) })
			d.Send(bus.Message{To: th.ID, Body: "message"})
			r := d.AwaitReceipts(th.ID, want)[0]
			if s := d.Session(th.ID); s.Attention != bus.AttentionBlocked || !s.ResetsAt.IsZero() || r.Attempts != 1 {
				t.Errorf("the session: %+v\nthe receipt: %+v", s, r)
			}
		})
	}
}

func TestThePreviewAndTheTitleAreThePersonsOwnWords(t *testing.T) {
	d, th, box := start(t)
	th.Type("# Context from my IDE setup:\n\n## Open tabs:\n- a.go\n\n## My request for Codex:\nRename it\n")
	th.Fail(`"internal_server_error"`)
	th.Type("# A heading")
	event(th, "user_message", `"message":"","local_images":["/a.png"]`)
	th.Reply("ok")
	first := d.WantReceipts(th.ID, "Rename it nacked error", "# A heading acked", "[image] acked")[0]
	if s := d.Session(th.ID); s.Title != "Rename it" || s.Name != "" {
		t.Errorf("the session: %+v", s)
	}
	if again, err := d.Client.Resend(t.Context(), first.MessageID); again.Preview != "Rename it" {
		t.Errorf("the resend is %+v: %v", again, err)
	}
	livetest.Append(t, box.Path(".codex", "session_index.jsonl"), fmt.Sprintf("{\"id\":%q,\"thread_name\":\"worker\"}\n", th.ID))
	if s := d.Session(th.ID); s.Title != "worker" {
		t.Errorf("the session: %+v", s)
	}
}

// observe returns the events of a new adapter's first observation of a thread.
func observe(t *testing.T, box *sandbox.Sandbox, th *codexsim.Thread) []events.Event {
	t.Helper()
	a := codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}, Env: box.Env()})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	seen, err := a.Observe(events.SessionID(th.ID), nil, events.At(time.Now()))
	livetest.Must(t, err)
	return seen.Events
}

func TestOnlyAReplyToABusMessageIsLogged(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	th := codexsim.Start(t, box)
	other := th.Beside()
	th.Type(adapters.Compose(events.Delivery{BusMessage: events.BusMessage{ID: events.DeriveID("message"), Body: "message"}, Attempt: 1}))
	other.Type("beside")
	other.Reply("private")
	th.Reply("to the sender")
	th.Type("after")
	th.Reply("private")
	var replies []string
	for _, e := range observe(t, box, th) {
		if end, ok := e.(events.TurnEnded); ok {
			replies = append(replies, end.Reply)
		}
	}
	if !slices.Equal(replies, []string{"", "to the sender", ""}) {
		t.Errorf("the replies are %q", replies)
	}
}

func TestBookkeepingIsNoDamage(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	th := codexsim.Start(t, box)
	for _, kind := range []string{"inter_agent_communication", "inter_agent_communication_metadata", "dynamic_tools_updated", "security_risk_score", "realtime_item", "novelty"} {
		th.Record(kind, "")
	}
	var unknown []string
	for _, e := range observe(t, box, th) {
		if damaged, ok := e.(events.Damaged); ok {
			unknown = damaged.Damage.UnknownTypes
		}
	}
	if len(unknown) != 1 || unknown[0] != "novelty" {
		t.Errorf("the unknown types are %q", unknown)
	}
}

func TestWithoutBracketsAReplyAnswersOnlyTheLastPrompt(t *testing.T) {
	d, _, box := start(t)
	th := codexsim.New(t, box)
	th.Load()
	th.Meta("0.60.0", `"source":"cli"`)
	event(th, "user_message", `"message":"no reply"`)
	event(th, "user_message", `"message":"amid tools"`)
	th.Legacy().Call("ls")
	event(th, "user_message", `"message":"answered"`)
	th.Say("done")
	event(th, "user_message", `"message":"open"`)
	d.WantReceipts(th.ID, "no reply nacked session_exited", "amid tools nacked unconfirmed", "answered acked", "open processing")
}
