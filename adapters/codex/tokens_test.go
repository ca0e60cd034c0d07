package codex_test

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// tokenCount records the input of a thread so far, and that of its last response.
func tokenCount(th *codexsim.Thread, total, last int) {
	th.Record("event_msg", fmt.Sprintf(`"type":"token_count","info":{"total_token_usage":{"input_tokens":%d},"last_token_usage":{"input_tokens":%d}}`, total, last))
}

func TestEachResponseCountsOnce(t *testing.T) {
	d, th, _ := start(t)
	th.Type("one")
	th.Record("event_msg", `"type":"token_count","info":null`)
	th.Record("event_msg", `"type":"token_count","info":{"total_token_usage":"many"}`)
	if got := d.Session(th.ID).Tokens; got != nil {
		t.Errorf("before any response: %+v", got)
	}
	const usage = `{"input_tokens":111,"cached_input_tokens":10,"cache_write_input_tokens":100,"output_tokens":7,"reasoning_output_tokens":3}`
	th.Record("event_msg", `"type":"token_count","info":{"total_token_usage":`+usage+`}`)
	if got := d.Session(th.ID).Tokens; *got != (bus.Tokens{Input: 1, Output: 7, CacheRead: 10, CacheWrite: 100}) {
		t.Errorf("during the turn: %+v", got)
	}
	tokenCount(th, 3, 2)
	th.Reply("ok")
	d.WantInput(th.ID, 3, 3)
	d.Restart()
	th.Type("two")
	tokenCount(th, 3, 2)
	// A process that was killed, or a revert, can set the total back.
	tokenCount(th, 2, 4)
	th.Reply("ok")
	d.WantInput(th.ID, 7, 3, 4)
	livetest.Put(t, th.Path, "\n"+livetest.Read(t, th.Path))
	d.WantInput(th.ID, 7, 3, 4)
}

func TestTwoWritersEachHaveTheirOwnTotal(t *testing.T) {
	d, th, _ := start(t)
	other := th.Beside()
	th.Type("one")
	other.Type("two")
	respond := func(writer *codexsim.Thread, total, last int) {
		writer.Response()
		tokenCount(writer, total, last)
	}
	respond(th, 1, 1)
	respond(other, 2, 2)
	tokenCount(th, 1, 1)
	respond(th, 5, 4)
	d.WantInput(th.ID, 7, 5, 2)
}

func TestAForkCountsNoTokensOfItsParent(t *testing.T) {
	d, th, box := start(t)
	th.Type("copied")
	th.Response()
	tokenCount(th, 1, 1)
	th.Reply("ok")
	_, history, _ := strings.Cut(livetest.Read(t, th.Path), "\n")
	for meta, copied := range map[string]string{`"forked_from_id":%q`: history, `"forked_from_id":%[1]q,"history_base":{"thread_id":%[1]q}`: ""} {
		fork := codexsim.New(t, box)
		fork.Load()
		fork.Meta(codex.Version, fmt.Sprintf(meta, th.ID))
		livetest.Append(t, fork.Path, copied)
		fork.Type("its own")
		tokenCount(fork, 1, 1)
		fork.Say("ok")
		tokenCount(fork, 3, 2)
		d.WantInput(fork.ID, 2, 2)
	}
}

func TestSubagentsCountForTheirSessionAndForTheTurnThatStartedThem(t *testing.T) {
	for _, watched := range []bool{true, false} {
		t.Run(fmt.Sprint("watched=", watched), func(t *testing.T) {
			d, th, box := start(t)
			if !watched {
				d.Stop()
			}
			spawn := func(meta, copied string) *codexsim.Thread {
				child := codexsim.New(t, box)
				child.Load()
				child.Meta(codex.Version, meta)
				livetest.Append(t, child.Path, copied)
				child.Type("a part")
				child.Say("working")
				return child
			}
			th.Type("one")
			tokenCount(th, 1, 1)
			_, history, _ := strings.Cut(livetest.Read(t, th.Path), "\n")
			child := spawn(fmt.Sprintf(`"session_id":%[1]q,"parent_thread_id":%[1]q,"forked_from_id":%[1]q`, th.ID), history)
			tokenCount(child, 3, 2)
			grandchild := spawn(fmt.Sprintf(`"parent_thread_id":%q`, child.ID), "")
			tokenCount(grandchild, 4, 4)
			if watched {
				// A subagent that is younger than its owner's last record is found by its own reading, and counted at the owner's next.
				livetest.WaitFor(t, "the subagents' responses", func() bool { return cmp.Or(d.Session(th.ID).Tokens, new(bus.Tokens)).Input >= 7 })
				d.WantInput(th.ID, 7, 7)
			}
			th.Reply("ok")
			time.Sleep(2 * time.Millisecond) // Records are stamped to the millisecond.
			th.Type("two")
			tokenCount(child, 3, 2)
			tokenCount(child, 11, 8)
			for _, each := range []*codexsim.Thread{child, grandchild} {
				each.Kill()
				livetest.Must(t, os.Remove(box.Path(".codex", "thread-writer-locks", each.ID+".lock")))
			}
			d.Restart()
			livetest.WaitFor(t, "the last response", func() bool { return d.Session(th.ID).Tokens.Input >= 15 })
			d.WantInput(th.ID, 15, 7, 0)
		})
	}
}
