//go:build unix

package copilot_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/copilot"
	"github.com/ccbus/ccbus/adapters/rigs/copilotsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

func TestATurnThatLackedAPersonForAToolNeedsInput(t *testing.T) {
	d, s, _ := start(t)
	const nobody = `"toolCallId":"a","result":{"kind":"denied-no-approval-rule-and-could-not-request-from-user"}`
	turn := func(prompt, agent, tool, kind, fields string) {
		s.Type(prompt)
		s.RecordOf(agent, "assistant.message", `"toolRequests":[{"toolCallId":"a","name":"`+tool+`"},{"toolCallId":"b","name":"view"}]`)
		s.RecordOf(agent, "tool.execution_start", `"toolCallId":"a","toolName":"`+tool+`"`)
		d.Session(s.ID)
		s.RecordOf(agent, kind, fields)
		s.Tool("ok")
		s.Reply("done")
	}
	turn("unattended", "", "bash", "permission.completed", nobody)
	turn("delegated", "kid", "edit", "permission.completed", nobody)
	turn("question", "", "ask_user", "tool.execution_complete", `"toolCallId":"a","error":{"message":"Tool 'ask_user' does not exist."}`)
	turn("by a rule", "", "bash", "permission.completed", `"toolCallId":"a","result":{"kind":"denied-by-rules"}`)
	turn("by a person", "", "bash", "permission.completed", `"toolCallId":"a","result":{"kind":"denied-interactively-by-user"}`)
	got := d.WantReceipts(s.ID, "unattended nacked needs_input", "delegated nacked needs_input", "question nacked needs_input", "by a rule acked", "by a person acked")
	for i, tool := range []string{" bash ", " edit ", " ask_user "} {
		if !strings.Contains(string(got[i].Detail), tool) {
			t.Errorf("the detail %q does not name%s", got[i].Detail, tool)
		}
	}
}

func TestAWakeRestoresAssistedApprovalAndAllowsAllOnlyByAProfile(t *testing.T) {
	box := livetest.Sandbox(t)
	program := box.Path("copilot")
	livetest.Put(t, program, "#!/bin/sh\nshift; printf %s \"$*$COPILOT_ALLOW_ALL\" >arguments\n")
	livetest.Must(t, os.Chmod(program, 0o700))
	a := copilot.New(adapters.Options{Dirs: []string{box.Path(".copilot")}, Command: program, Env: append(box.Env(), "COPILOT_ALLOW_ALL=true")})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	s := copilotsim.Start(t, box)
	s.Kill()
	id := events.SessionID(s.ID)
	for _, c := range []struct{ kind, fields, want string }{
		{"session.permissions_changed", `"allowAllPermissionMode":"auto"`, "--assisted-approval"},
		{"session.resume", `"alreadyInUse":false`, ""},
		{"session.permissions_changed", `"allowAllPermissionMode":"on"`, ""},
	} {
		s.Record(c.kind, c.fields)
		seen, err := a.Observe(id, nil, events.At(time.Now().Add(time.Minute)))
		livetest.Must(t, err)
		livetest.Must(t, a.Wake(t.Context(), events.Delivery{To: id, Attempt: 1}, seen.Cursor, nil))
		if got := livetest.Read(t, box.Path("arguments")); got != c.want {
			t.Errorf("after %s the client got %q, want %q", c.fields, got, c.want)
		}
	}

	s.Record("session.permissions_changed", `"allowAllPermissionMode":"auto"`)
	seen, err := a.Observe(id, nil, events.At(time.Now().Add(time.Minute)))
	livetest.Must(t, err)
	profile := &adapters.Job{Account: box.Path(".copilot"), Command: program, Env: box.Env()}
	for own, want := range map[string]string{"--allow-all": "--allow-all", "--model=m": "--assisted-approval --model=m"} {
		profile.Args = []string{own}
		livetest.Must(t, a.Wake(t.Context(), events.Delivery{To: id, Attempt: 1}, seen.Cursor, profile))
		if got := livetest.Read(t, box.Path("arguments")); got != want {
			t.Errorf("with a profile the client got %q, want %q", got, want)
		}
	}
	profile.Account = box.Path("another")
	if err := a.Wake(t.Context(), events.Delivery{To: id, Attempt: 1}, seen.Cursor, profile); !errors.Is(err, adapters.ErrNotDelivered) {
		t.Errorf("a profile that has moved to another account gave %v", err)
	}
}
