package render

import (
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
)

func stallText(stall *bus.Stall) string {
	switch {
	case stall == nil:
		return ""
	case stall.Cause == bus.StallMail:
		return "stalled: a message began to wait " + when(stall.Since)
	}
	return "stalled: last wrote " + when(stall.Since)
}

func questionText(q *bus.Question) string {
	if q == nil {
		return ""
	}
	return display.Join(": ", "has a question", string(q.Preview))
}

// answerText gives the commands that deal with a session's question.
func answerText(s bus.Session) string {
	if s.Question == nil {
		return ""
	}
	to := string(s.SessionID) + onlyIf(s.IsRemote, "@"+string(s.Machine)) + onlyIf(s.ExecutionState == bus.Gone, " --wake")
	if s.TaskName != "" {
		to = "task:" + string(s.TaskName)
	}
	return fmt.Sprintf("`ccbus send %s TEXT`; `ccbus receipt %s` has the whole question, and `ccbus dismiss` drops it", to, s.Question.MessageID)
}
