package copilot_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/bus/daemon/daemontest"
	"github.com/ccbus/ccbus/config"
)

func TestEachOfTwoProcessesAnswersItsOwnPrompt(t *testing.T) {
	d, first, _ := start(t)
	first.Type("slow")
	second := first.Join()
	second.Type("fails")
	second.Fail("query", 500, "broken")
	second.Type("quick")
	second.Reply("ok")
	d.WantReceipts(first.ID, "slow processing", "fails nacked error", "quick acked")
	second.Type("cut")
	second.Record("session.shutdown", "")
	first.Reply("ok")
	d.WantReceipts(first.ID, "slow acked", "fails nacked error", "quick acked", "cut nacked session_exited")
}

func TestAUserMessageFromTheClientItselfHasNoReceipt(t *testing.T) {
	d, s, _ := start(t)
	s.Record("user.message", `"content":"","transformedContent":"<memories>tabs</memories>","source":"memory"`)
	s.Type("work")
	s.Record("assistant.final", `"content":"done"`)
	s.Record("assistant.turn_end", "")
	d.WantReceipts(s.ID, "work processing")
	if got := d.Session(s.ID).QueueGeneration; got != 1 {
		t.Errorf("the generation is %d", got)
	}
	s.Record("user.message", `"content":"go on","source":"oracle"`)
	s.Record("assistant.turn_start", `"turnId":"0"`)
	s.Reply("done")
	d.WantReceipts(s.ID, "work nacked interrupted")
}

func TestGluedRecordsCountAndALostOneLeavesItsTurnUnconfirmed(t *testing.T) {
	d, s, _ := start(t)
	const reply = `"content":"done","toolRequests":[]`
	s.Type("glued")
	tool, whole := s.Line("", "tool.execution_complete", ""), s.Line("", "assistant.message", reply)
	livetest.Append(t, s.Path, tool+whole[:50]+whole+s.Line("", "assistant.turn_end", "")+"\n")
	s.Type("tool lost")
	livetest.Append(t, s.Path, s.Line("", "tool.execution_complete", "")[:50])
	s.Reply("done")
	s.Type("reply lost")
	livetest.Append(t, s.Path, s.Line("", "assistant.message", reply)[:50])
	s.Record("assistant.turn_end", "")
	s.Kill()
	d.WantReceipts(s.ID, "glued acked", "tool lost acked", "reply lost nacked unconfirmed")
}

func TestAPromptWithNoTextHasAPreviewAndTheFirstIsTheTitle(t *testing.T) {
	d, s, _ := start(t)
	livetest.Put(t, filepath.Join(s.Folder, "workspace.yaml"), "cwd: /src\n")
	for _, fields := range []string{
		`"content":"","transformedContent":"<current_datetime>noon</current_datetime>\n\nfix it\n<reminder>x</reminder>"`,
		`"content":"","attachments":[{"type":"blob","mimeType":"image/png"}]`,
	} {
		s.Record("user.message", fields)
		s.Record("assistant.turn_start", `"turnId":"0"`)
		s.Reply("ok")
	}
	d.WantReceipts(s.ID, "fix it acked", "[image] acked")
	if view := d.Session(s.ID); view.Title != "fix it" || view.Name != "" {
		t.Errorf("the session: %+v", view)
	}
}

func TestADetachedShellIsBackgroundWorkThoughTheClientIsIdle(t *testing.T) {
	d, s, _ := start(t)
	s.Type("work")
	s.Tool("<command started in detached background with shellId: 0>")
	s.Tool("<command with shellId: 0 is still running>")
	s.Reply("it runs")
	d.WantReceipts(s.ID, "work acked")
	time.Sleep(time.Millisecond) // The client must become idle after the shell's start.
	s.List(false)
	pending := func(want bool, when string) {
		t.Helper()
		if view := d.Session(s.ID); view.BackgroundPending != want || want && view.IsDrained {
			t.Errorf("%s: %+v", when, view)
		}
	}
	pending(true, "from the files alone")
	extension := s.Extend(nil)
	pending(true, "with an extension that does not count them")
	s.Record("system.notification", `"kind":{"type":"shell_detached_completed","shellId":"0"}`)
	pending(false, "after its end")
	extension.Report(`"processing":false,"detached":1`)
	pending(true, "with one that only the extension knows of")
}

func TestAnUnreadableTranscriptIsUnknownUntilItIsMended(t *testing.T) {
	d, s, box := start(t)
	s.Type("work")
	d.WantReceipts(s.ID, "work processing")
	s.Reply("ok")
	d.Stop()
	unseen := copilotsim.New(t, box, copilot.Version)
	for _, each := range []*copilotsim.Session{s, unseen} {
		livetest.Must(t, os.Rename(each.Path, each.Path+".aside"))
		livetest.Must(t, os.Mkdir(each.Path, 0o700))
	}
	d.Restart()
	for _, each := range []*copilotsim.Session{s, unseen} {
		if view := d.WantState(each.ID, bus.Unknown, "not a regular file"); view.IsDrained {
			t.Errorf("the session: %+v", view)
		}
		livetest.Must(t, os.Remove(each.Path))
		livetest.Must(t, os.Rename(each.Path+".aside", each.Path))
	}
	d.WantReceipts(s.ID, "work acked")
	d.WantState(s.ID, bus.Idle, "")
	d.WantState(unseen.ID, bus.Gone, "")
}

func TestATurnOutlivesItsTranscriptIfNoRecordIsLost(t *testing.T) {
	d, s, _ := start(t)
	remove := func() {
		livetest.Must(t, os.Remove(s.Path))
		time.Sleep(time.Millisecond) // Records are told apart by their millisecond.
	}
	s.Type("whole")
	d.WantReceipts(s.ID, "whole processing")
	remove()
	s.Reply("ok")
	s.Type("lost")
	d.WantReceipts(s.ID, "whole acked", "lost processing")
	s.Line("", "assistant.message", `"content":"ok"`) // This record is lost with the file.
	remove()
	s.Record("assistant.turn_end", "")
	s.Kill()
	d.WantReceipts(s.ID, "whole acked", "lost nacked unconfirmed")
}

func TestASessionIsFollowedIntoAnotherAccountButNotIntoAConflictCopy(t *testing.T) {
	t.Parallel()
	box := livetest.Sandbox(t)
	s := copilotsim.Start(t, box)
	d := daemontest.Start(t, box, func(c *config.Config) {
		c.Clients["copilot"].Dirs = append(c.Clients["copilot"].Dirs, box.Path("work"))
	})
	s.Type("limited")
	s.Fail("quota", 402, "nothing is left")
	s.Kill()
	d.WantState(s.ID, bus.Gone, "")
	s.CopyTo(s.Folder + "-LAPTOP7")
	// The second conflict copy is incomplete: its transcript is still empty.
	d.Stop()
	livetest.Put(t, s.CopyTo(s.Folder+"-LAPTOP8").Path, "")
	d.Restart()
	moved := s.CopyTo(box.Path("work", "session-state", s.ID))
	moved.Resume()
	d.WantState(s.ID, bus.Idle, "")
	moved.Type("goes on")
	moved.Reply("ok")
	d.WantReceipts(s.ID, "limited nacked usage_limited", "goes on acked")

	// With no process, the copy that has the latest record counts, whichever file is newer.
	d.Stop()
	moved.Type("last")
	moved.Reply("ok")
	moved.Kill()
	livetest.Put(t, s.Path, livetest.Read(t, s.Path))
	d.Restart()
	d.WantReceipts(s.ID, "limited nacked usage_limited", "goes on acked", "last acked")
	if all, err := d.Client.List(t.Context(), bus.Filter{All: true}); err != nil || len(all) != 1 {
		t.Errorf("the sessions: %+v, %v", all, err)
	}
}
