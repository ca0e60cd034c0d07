package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// wantInput requires the input tokens of the session, and then of each receipt. The simulator's responses have 100 each.
func (r *rig) wantInput(want ...int64) {
	r.t.Helper()
	input := func(t *bus.Tokens) int64 {
		if t == nil {
			return 0
		}
		return t.Input
	}
	got := []int64{input(r.look(0).Tokens)}
	for _, each := range r.state.Receipts(id) {
		got = append(got, input(each.Tokens))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the session and its receipts have %v tokens of input, want %v", got, want)
	}
}

// block returns one record of a response. usage is JSON without its braces.
func (r *rig) block(response, usage string) string {
	return r.line(claudesim.Version, "assistant", fmt.Sprintf(`"message":{"id":%q,"model":"m","content":[{"type":"thinking"}],"usage":{%s}}`, response, usage))
}

// agent appends to a subagent's transcript, which begins with its prompt. Each number is the input of a response.
func (r *rig) agent(name string, inputs ...int) (path string) {
	path = filepath.Join(subagentsDir(r.path()), filepath.FromSlash(name)+transcriptSuffix)
	if !tail.StampOf(path).Exists() {
		r.put(path, r.line(claudesim.Version, "user", `"isSidechain":true,"message":{"content":"a part"}`))
	}
	for _, input := range inputs {
		livetest.Append(r.t, path, r.block(fmt.Sprint("msg_", r.at().UnixMilli()), fmt.Sprintf(`"input_tokens":%d`, input)))
	}
	return path
}

// rescan has the session's files read again from their start.
func (r *rig) rescan() {
	_, cursor := r.state.Cursor(id)
	r.commit(events.Frame{Session: id, At: events.At(time.Now()), Cursor: r.adapter.Rewind(cursor), Events: []events.Event{events.Rescanned{}}})
}

func TestEachResponseCountsOnceWhereverTheReadsAreCut(t *testing.T) {
	for _, step := range []int{1, 2, 3, 100} {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			r := newRig(t)
			r.process(map[string]any{"status": "busy"})
			r.Prompt(r.at(), claudesim.Typed("work"))
			r.write()
			const a, b = `"input_tokens":1,"cache_read_input_tokens":10,"cache_creation_input_tokens":100,`, `"input_tokens":2,`
			first := r.block("a", a+`"output_tokens":1`)
			sidechain := strings.Replace(r.block("old", `"input_tokens":4`), `"uuid"`, `"isSidechain":true,"uuid"`, 1)
			lines := []string{
				first, r.block("b", b+`"output_tokens":1`), sidechain, r.block("a", a+`"output_tokens":1000`), r.block("b", b+`"output_tokens":2000`),
				r.block("a", a+`"output_tokens":1`),
				strings.Replace(r.block("synthetic", `"input_tokens":99`), `"m"`, `"<synthetic>"`, 1),
				r.block("absurd", `"input_tokens":-5,"output_tokens":1e15,"cache_read_input_tokens":"7","cache_creation_input_tokens":null`),
				r.block("advised", `"input_tokens":8,"iterations":[{"type":"message","input_tokens":8},{"input_tokens":16,"type":"advisor_message"}]`),
				// A gateway may repeat an id.
				strings.Replace(r.block("b", b+`"output_tokens":0`), `"uuid"`, `"requestId":"another","uuid"`, 1),
			}
			for n := range 20 {
				lines = append(lines, r.block(fmt.Sprint(n), `"cache_read_input_tokens":1`))
			}
			// A compaction writes records again.
			for part := range slices.Chunk(append(lines, first, sidechain), step) {
				r.write(part...)
				r.look(0)
				r.restart()
			}
			want := bus.Tokens{Input: 33, Output: 3000, CacheRead: 30, CacheWrite: 100}
			if got, receipt := r.look(0).Tokens, r.state.Receipts(id)[0].Tokens; *got != want || *receipt != want {
				t.Errorf("the session has %+v, and its prompt %+v", got, receipt)
			}
		})
	}
}

func TestASubagentCountsForTheTurnThatStartedItUntilThatEnds(t *testing.T) {
	for _, live := range []bool{true, false} {
		t.Run(fmt.Sprint("live=", live), func(t *testing.T) {
			r := newRig(t)
			r.process(map[string]any{"status": "busy"})
			soFar := func(want ...int64) {
				t.Helper()
				if r.write(); live {
					r.wantInput(want...)
					r.restart()
				}
			}
			r.Prompt(r.at(), claudesim.Typed("one"))
			r.Bash(r.at(), "wait")
			r.agent("agent-a", 1)
			soFar(101, 101)
			r.agent("workflows/w/agent-b", 2)
			r.BashResult(r.at(), "")
			r.Reply(r.at(), "ok")
			r.EndTurn(r.at())
			r.agent("agent-a", 4)
			soFar(207, 203)
			r.Prompt(r.at(), claudesim.Typed("two"))
			r.agent("agent-a", 8)
			r.agent("agent-c", 16)
			r.write()
			r.wantInput(231, 203, 16)

			r.rescan()
			r.wantInput(231, 203, 16)
			livetest.Must(t, os.RemoveAll(subagentsDir(r.path())))
			r.rescan()
			r.wantInput(231, 200, 0)
		})
	}
}

func TestASurveyFindsThatOnlyASubagentHasWritten(t *testing.T) {
	r := newRig(t)
	r.process(map[string]any{"status": "busy"})
	r.Prompt(r.at(), claudesim.Typed("work"))
	r.write()
	found := func() bool {
		return slices.ContainsFunc(r.adapter.Survey(adapters.Live, new(tail.Look)), func(s adapters.Sighting) bool { return s.ID == id })
	}
	livetest.WaitFor(t, "the survey to find nothing new", func() bool { r.look(0); return !found() })
	if r.agent("agent-a", 1); !found() {
		t.Error("the survey missed the subagent")
	}
}

func TestASubagentsCopiesOfResponsesCountForNothing(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("one"), r.block("inherited", `"input_tokens":1`))
	r.wantInput(101, 100)
	r.restart()
	path := r.agent("agent-a")
	livetest.Append(t, path, r.block("inherited", `"input_tokens":1`)+"{\"cut\n")
	r.agent("agent-a", 2, 4, 8, 16, 32)
	r.wantInput(163, 100)
	r.put(path, "\n"+livetest.Read(t, path))
	r.agent("agent-a", 64)
	r.wantInput(227, 100)
}

func TestManySubagentsLeaveTheCursorSmall(t *testing.T) {
	r := newRig(t)
	r.last = r.last.Add(-2 * time.Hour)
	r.write(r.turn("one"))
	for n := range 100 {
		livetest.Must(t, os.Chtimes(r.agent(fmt.Sprint("agent-", n), 1), r.last, r.last))
	}
	r.wantInput(200, 100)
	if _, cursor := r.state.Cursor(id); len(cursor) > 4<<10 {
		t.Errorf("the cursor has %d bytes", len(cursor))
	}
	r.restart()
	r.agent("agent-0", 1000)
	r.agent("agent-99", 2000)
	r.agent("agent-new", 4000)
	r.wantInput(7200, 100)
}

func TestASubagentWaitsForItsTurnToBeRead(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("one"), `{"type":"progress","data":"`+strings.Repeat("x", driver.Budget)+"\"}\n")
	r.Prompt(r.at(), claudesim.Typed("two"))
	r.agent("agent-a", 1)
	r.Reply(r.at(), "ok")
	r.EndTurn(r.at())
	r.write()
	r.wantInput(201, 100, 101)
}

func TestACopyOfATranscriptAddsOnlyItsOwnTokens(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("one"))
	r.agent("agent-a", 1)
	r.wantInput(101, 100)
	livetest.Must(t, os.CopyFS(r.box.Path("work"), os.DirFS(r.box.Path(".claude"))))
	r.wantInput(101, 100)
	livetest.Append(t, claudesim.TranscriptPath(r.box.Path("work"), "/p", string(id)), r.turn("two"))
	r.wantInput(201, 100, 100)
	r.put(claudesim.TranscriptPath(r.box.Path("work"), "/p", string(id)), "\n"+livetest.Read(t, r.path())+r.turn("three"))
	r.wantInput(301, 100, 100, 100)
}

func TestTheSubagentsOfAnOldVersionAreBesideTheSessions(t *testing.T) {
	r := newRig(t)
	beside := func(name string) string { return filepath.Join(filepath.Dir(r.path()), name+transcriptSuffix) }
	r.write(r.line("2.0.77", "user", `"message":{"content":"work"}`))
	of := func(session events.SessionID, line string) string {
		return strings.Replace(line, `"uuid"`, fmt.Sprintf(`"isSidechain":true,"sessionId":%q,"uuid"`, session), 1)
	}
	r.put(beside("agent-own"), of(id, r.block("a", `"input_tokens":1`)))
	r.put(beside("agent-other"), of("another", r.block("b", `"input_tokens":2`)))
	r.put(beside("agent-empty"), "")
	// A newer version has resumed the session.
	r.write(r.block("c", `"input_tokens":4`))
	for range 2 {
		if got := r.look(0).Tokens; got == nil || got.Input != 5 {
			t.Errorf("the session has %+v", got)
		}
		r.rescan()
	}
}
