package render

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func TestReportOnATerminal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := bus.Report{
			NeedsPerson: []bus.ReportItem{{SessionName: "api", Attention: bus.AttentionQuestion, At: fromNow(-3 * time.Hour), Key: "job-1",
				Detail: "Which of the two databases should the migration run on?", Next: "ccbus send 0199aaaa-1111-4222-8333-444455556666 ANSWER"}},
			OlderUnanswered: 2,
			Done:            []bus.ReportItem{{Kind: bus.ItemBarrier, SessionID: "s2", State: "succeeded", Head: "abc", Next: "ccbus show s2"}},
			AtRisk: []bus.Folder{
				{Cwd: "/srv/shop", UnpushedCommits: new(1), DirtyFiles: new(2), Next: "git -C /srv/shop status"},
				{Cwd: "/srv/old", Detail: "the folder does not exist", Next: "ccbus show s3"},
			},
			Accounts: []bus.AccountUsage{{Account: bus.Account{Name: "claude"}, LostToLimits: bus.Duration(90 * time.Minute)}, {Account: bus.Account{Name: "unused"}}},
		}
		_, page, _ := strings.Cut(onTerminal(50, func(out *display.Screen) { Report(out, r) }), ": ")
		wantText(t, page, `
1 for you, 0 failed, 0 pending, 1 done.

NEEDS YOU
api  question  3h ago
  id     job-1
  detail Which of the two databases should the
         migration run on?
  next   ccbus send 0199aaaa-1111-4222-8333-444455556666 ANSWER

FAILED
Unanswered from before this period: 2 messages. ccbus unanswered --since 365d

DONE
s2  barrier succeeded
  commit abc
  next   ccbus show s2

AT RISK
/srv/shop  2 uncommitted files, 1 unpushed commit
  next   git -C /srv/shop status
/srv/old  not known
  detail the folder does not exist
  next   ccbus show s3

ACCOUNTS
claude
  lost   1h 30m to limits
  next   ccbus accounts
`)
	})
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	r := bus.Report{Failed: []bus.ReportItem{{
		SessionName: "@team <b>", State: "nacked", Preview: "`a`` ![x](y)\r\n\n# Done\x1b[2J", Detail: "ends in \\", Next: "ccbus resend m",
	}}}
	_, page, _ := strings.Cut(onTerminal(20, func(out *display.Screen) { ReportMarkdown(out, r) }), "## Failed\n\n")
	wantText(t, page, "- `@team <b>`, nacked\n  - text: ``` `a`` ![x](y)  # Done␛[2J ```\n  - detail: `ends in \\`\n  - next: `ccbus resend m`\n")
}

func TestALongLineOfMailLeavesRoomOnThePage(t *testing.T) {
	pending := append(slices.Repeat([]bus.ReportItem{{Kind: bus.ItemMessage, SessionID: "busy"}}, 40), bus.ReportItem{Kind: bus.ItemMessage, SessionID: "other"})
	page := onTerminal(80, func(out *display.Screen) { Report(out, bus.Report{Pending: pending}) })
	if strings.Count(page, "busy") != 3 || !strings.Contains(page, "other") || !strings.Contains(page, "And 37 behind those") {
		t.Errorf("got\n%s", page)
	}
}

func TestAReportMarksOtherMachinesAndNamesThoseOutOfReach(t *testing.T) {
	r := bus.Report{
		Machine: "home", Warnings: []string{"this is partial"},
		OutOfReach: []bus.Absence{{Machine: "a", Detail: "it has gone silent"}, {Machine: "b", Detail: "its daemon was stopped"}, {Machine: "c", Detail: "it has gone silent"}},
		Failed: []bus.ReportItem{
			{Kind: bus.ItemTask, TaskName: "api", Machine: "home", State: "failed", Next: "ccbus task retry api"},
			{Kind: bus.ItemTask, TaskName: "web", Machine: "a", State: "failed", Next: "ccbus task show web@a"},
		},
	}
	_, page, _ := strings.Cut(onTerminal(80, func(out *display.Screen) { Report(out, r) }), ": ")
	wantText(t, page, `
0 for you, 2 failed, 0 pending, 0 done. Out of reach: 3 machines.
Warning: this is partial

OUT OF REACH
a, c  what needs you there is not known
  detail it has gone silent
  next   ccbus machines
b  what needs you there is not known
  detail its daemon was stopped
  next   ccbus machines

FAILED
task api  failed
  next   ccbus task retry api
task web@a  failed
  next   ccbus task show web@a
`)
}
