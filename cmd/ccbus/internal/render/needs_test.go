package render

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func TestAStallAndAQuestionShowWithTheirNextStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := bus.Session{
			SessionID: "0199aaaa", ExecutionState: bus.Gone, Attention: bus.AttentionStalled,
			Stall: &bus.Stall{Cause: bus.StallMail, Since: fromNow(-25 * time.Minute)}, Question: &bus.Question{MessageID: "m1", Preview: "Which one?"},
		}
		row := onTerminal(200, func(out *display.Screen) { SessionTable(out, []bus.Session{s}) })
		if !strings.Contains(row, "stalled: a message began to wait 25m ago, has a question: Which one?") {
			t.Errorf("the row is %q", row)
		}
		fields := onTerminal(200, func(out *display.Screen) { SessionFields(out, bus.SessionDetail{Session: s}) })
		for _, want := range []string{"25m ago", "Which one?", "`ccbus send 0199aaaa --wake TEXT`", "`ccbus receipt m1`"} {
			if !strings.Contains(fields, want) {
				t.Errorf("%q is not in\n%s", want, fields)
			}
		}
	})
}
