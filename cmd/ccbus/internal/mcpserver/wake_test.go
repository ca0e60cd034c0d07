package mcpserver

import (
	"testing"

	"github.com/ccbus/ccbus/bus"
)

func TestAnAgentsFolderIsItsSessionsAndAProgramsIsItsOwn(t *testing.T) {
	r := newRig(t)
	lead := r.session("lead")
	elsewhere := bus.Caller{Env: map[string]string{"CLAUDE_CODE_MESSAGING_SOCKET": lead.Entry().Socket, "PWD": r.box.Home}}
	here := object{"session_id": "."}
	if answer := use[bus.Waking](r.agent(elsewhere), "wake_session", here); answer.IsWaking || answer.Detail != "lead is idle, so it needs no wake" {
		t.Errorf("%+v", answer)
	}
	r.client = "program"
	refused[bus.Waking](r.agent(elsewhere), bus.CodeUnknownSession, "wake_session", here)
}
