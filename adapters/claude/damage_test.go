package claude

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

func TestADamagedFileReadsLikeACleanOne(t *testing.T) {
	nuls := strings.Repeat("\x00", 5000)
	for name, c := range map[string]struct {
		spoil func(first, second string) string
		want  events.Damage
	}{
		"NULs after a record": {func(a, b string) string { return strings.TrimSuffix(a, "\n") + nuls + "\n" + b }, events.Damage{NULs: 1}},
		"NULs before one":     {func(a, b string) string { return a + nuls + b }, events.Damage{NULs: 1}},
		"NULs at the end":     {func(a, b string) string { return a + b + nuls }, events.Damage{NULs: 1}},
		"a record cut":        {func(a, b string) string { return a + `{"type":"user","mess` + "\n" + b }, events.Damage{Broken: 1}},
		"one cut, no newline": {func(a, b string) string { return a + `{"type":"us` + b[strings.Index(b, "\n")+1:] }, events.Damage{Broken: 1}},
		"no object":           {func(a, b string) string { return a + "[1]\nnull\n" + b }, events.Damage{Broken: 2}},
		"CRLF and a BOM":      {func(a, b string) string { return "\uFEFF" + strings.ReplaceAll(a+b, "\n", "\r\n") }, events.Damage{}},
		"a raw U+2028":        {func(a, b string) string { return strings.ReplaceAll(a+b, `"ok"`, "\"o\u2028k\"") }, events.Damage{}},
		"a 15 MB line": {func(a, b string) string {
			return strings.Replace(a, `"ok"`, `"`+strings.Repeat("x", 15<<20)+`"`, 1) + b
		}, events.Damage{}},
		"history repeated": {func(a, b string) string { return a + b + a + b }, events.Damage{}},
		"parents that name nothing": {func(a, b string) string {
			return regexp.MustCompile(`"parentUuid":"[^"]*"`).ReplaceAllString(a+b, `"parentUuid":"nothing"`)
		}, events.Damage{}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(c.spoil(r.turn("one"), r.turn("two")))
			view := r.look(0)
			r.want("one acked", "two acked")
			if got := r.damage(); got.NULs != c.want.NULs || got.Broken != c.want.Broken || view.QueueGeneration != 2 {
				t.Errorf("damage %+v at generation %d", got, view.QueueGeneration)
			}
		})
	}
}

func TestALineOverTheLimitIsSkippedAndReported(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("one"), strings.Repeat("x", tail.MaxLine+1), "\n", r.turn("two"), `{"type":"novel"}`+"\n")
	r.look(0)
	r.want("one acked", "two acked")
	if got := r.damage(); got.Oversize != 1 || got.Path != r.path() || len(got.UnknownTypes) != 1 {
		t.Errorf("damage: %+v", got)
	}
}

func TestAPartialLastLineWaitsForItsEnd(t *testing.T) {
	r := newRig(t)
	r.process(map[string]any{"status": "busy"})
	lines := r.turn("one")
	r.write(lines[:len(lines)-9])
	r.look(time.Hour)
	r.want("one processing")
	r.write(lines[len(lines)-9:])
	r.look(0)
	if r.want("one acked"); !r.damage().None() {
		t.Errorf("damage: %+v", r.damage())
	}
}

func TestHistoryThatIsAppendedAgainRevivesNoLimit(t *testing.T) {
	r := newRig(t)
	r.process(nil)
	r.Prompt(r.at(), claudesim.Typed("one"))
	r.UsageLimit(r.at(), time.Now().Add(time.Hour))
	old := string(r.Take())
	r.write(old, r.turn("two"))
	r.look(0)
	r.restart()
	r.write(old)
	if view := r.look(time.Minute); view.LastTurnOutcome != events.Completed || !view.ResetsAt.IsZero() {
		t.Errorf("session: %+v", view)
	}
	r.want("one nacked usage_limited", "two acked")
}

func TestAFileThatIsCutShortOrReplacedCountsNothingTwice(t *testing.T) {
	r := newRig(t)
	r.process(nil)
	one, two := r.turn("one"), r.turn("two")
	r.write(one, two)
	r.look(0)
	r.put(r.path(), one)
	r.look(0)
	r.restart()
	r.put(r.path(), two+r.turn("three"))
	view := r.look(0)
	if r.want("one acked", "two acked", "three acked"); r.damage().Rewrites != 2 || view.QueueGeneration != 3 {
		t.Errorf("damage %+v at generation %d", r.damage(), view.QueueGeneration)
	}
}

func TestAForksCopiesCountForNothing(t *testing.T) {
	promptID := regexp.MustCompile(`"promptId":"[^"]*"`)
	for name, fork := range map[string]func(copied, own string) string{
		"one prompt id": func(copied, own string) string { return promptID.ReplaceAllString(copied+own, `"promptId":"p"`) },
		"marked": func(copied, own string) string {
			return strings.ReplaceAll(copied, `"uuid"`, `"forkedFrom":{},"uuid"`) + own
		},
		"another id": func(copied, own string) string { return strings.ReplaceAll(copied, string(id), "other") + own },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(fork(r.turn("one")+r.turn("two"), r.turn("own")), r.turn("next"))
			r.look(0)
			r.want("own acked", "next acked")
			r.wantInput(200, 100, 100)
		})
	}
}

func TestAMovedTranscriptIsFollowedAndADeletedOneEndsItsMessage(t *testing.T) {
	r := newRig(t)
	_, kill := r.process(nil)
	r.write(r.turn("one"))
	r.look(0)
	moved := claudesim.TranscriptPath(r.box.Path("work"), "/elsewhere", string(id))
	r.write(r.turn("two"))
	r.put(moved, "")
	livetest.Must(t, os.Rename(r.path(), moved))
	kill()
	r.look(0)
	r.commit(events.Frame{Session: id, At: events.At(time.Now()), Events: []events.Event{events.MessageStored{Message: events.BusMessage{ID: "m", Body: "request"}}}})
	r.want("one acked", "two acked", "request stored")

	livetest.Must(t, os.Remove(moved))
	r.restart()
	if view := r.look(0); view.LastTurnOutcome != events.Completed || view.ExecutionState != bus.Gone {
		t.Errorf("session: %+v", view)
	}
	r.want("one acked", "two acked", "request nacked session_exited")
}

func TestAForkThatIsReadInPartsCountsNoCopy(t *testing.T) {
	r := newRig(t)
	copied := r.turn("one") + r.turn("two")
	r.last = r.last.Add(10 * time.Second)
	r.process(nil)
	own := claudesim.Peer("", "", "own")
	r.Enqueue(r.at(), own)
	r.Dequeue(r.at())
	r.write()
	r.look(0)
	for line := range strings.Lines(copied) {
		r.write(line)
		r.look(0)
	}
	r.Prompt(r.at(), own)
	r.write()
	r.look(0)
	r.want("own processing")
	r.wantInput(0, 0)
}

func TestAReplyAfterACutPromptAcksNoFailedTurn(t *testing.T) {
	r := newRig(t)
	r.Prompt(r.at(), claudesim.Typed("failed"))
	r.ServerError(r.at())
	r.write()
	r.write(strings.Replace(r.turn("cut"), `"content":"cut"`, "\n", 1))
	r.look(0)
	r.want("failed nacked error")
}
