package claude

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/socket"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func (r *rig) desktopFile(name, content string) {
	r.put(r.box.Path("Claude-3p", "claude-code-sessions", "account", "org", name), content)
}

func TestADesktopEntryWithNoProcessIsDormant(t *testing.T) {
	r := newRig(t)
	r.Prompt(r.at(), claudesim.Typed("one"))
	r.UsageLimit(r.at(), time.Now().Add(time.Hour))
	r.write()
	r.desktopFile("local_a.json", `{"sessionId":"local_a","cliSessionId":"`+string(id)+`","title":"Fix the build","isArchived":true,"cwd":"/p",
		"worktreeName":"w","worktreePath":"/p/w","branch":"fix","sourceBranch":"main","email":"SECRET","queued":["SECRET"]}`)
	r.desktopFile("local_same-folder.json.tmp", `{"sessionId":"local_b","cliSessionId":"other","cwd":"/p","sshConfig":{"host":"SECRET"}}`)
	r.desktopFile("local_half.json", `{"sessionId":"local_h`)
	r.desktopFile("local_shape.json", `{"sessionId":7}`)
	r.desktopFile("local_huge.json", strings.Repeat(" ", 9<<20))
	r.desktopFile("scheduled-tasks.json", `[]`)
	r.look(0)

	found := projections.Resolve(r.state.Views(), "local_a")
	if len(found) != 1 {
		t.Fatalf("local_a names %+v", found)
	}
	v := found[0]
	r.wantState(v, bus.Dormant, "desktop app")
	if v.SessionID != id || v.Title != "Fix the build" || v.LastTurnOutcome != events.UsageLimited || !v.IsArchived || v.IsRemote ||
		v.WorktreeName != "w" || v.WorktreePath != "/p/w" || v.Branch != "fix" || v.SourceBranch != "main" {
		t.Errorf("session: %+v", v)
	}
	remote, _ := r.state.Session("other")
	if r.wantState(remote, bus.Unknown, "another machine"); !remote.IsRemote {
		t.Errorf("session: %+v", remote)
	}
	if problems := r.adapter.Report().Problems; len(problems) != 3 || strings.Contains(string(r.logged), "SECRET") {
		t.Errorf("problems %q; log %q", problems, r.logged)
	}

	_, kill := r.process(fields{"entrypoint": "claude-desktop", "hostSessionId": "local_a"})
	r.wantState(r.look(0), bus.Idle, "is alive")
	kill()
	r.wantState(r.look(0), bus.Dormant, "desktop app")

	r.desktopFile("local_a.json", `{"sessionId":"local_a","cliSessionId":"next","preClearCliSessionId":"`+string(id)+`"}`)
	if v := r.look(0); v.ExecutionState != bus.Gone || v.SupersededBy != "next" || projections.Resolve(r.state.Views(), "local_a")[0].SessionID != "next" {
		t.Errorf("after /clear: %+v", v)
	}
}

func TestTheDesktopAppsOwnMessagesHaveReceipts(t *testing.T) {
	r := newRig(t)
	r.desktopFile("local_a.json", `{"sessionId":"local_a","cliSessionId":"`+string(id)+`"}`)
	r.desktopFile("local_lead.json", `{"sessionId":"local_lead","cliSessionId":"lead"}`)
	const version = "2.1.290"
	r.put(claudesim.TranscriptPath(r.box.Path(".claude"), "/p", "lead"),
		r.line(version, "assistant", `"message":{"content":[{"type":"tool_use","id":"t","name":"mcp__ccd_session_mgmt__send_message","input":{"session_id":"local_a","message":"rebase"}}]}`)+
			r.line(version, "user", `"message":{"content":[{"type":"tool_result","tool_use_id":"t","content":"Message sent to session local_a"}]}`))
	wrapped := "<cross-session-message from=\"local_lead\" name=\"Lead\">\nrebase\n</cross-session-message>"
	r.write(
		r.line(version, "queue-operation", fmt.Sprintf(`"operation":"enqueue","content":%q`, wrapped)), r.line(version, "queue-operation", `"operation":"dequeue"`),
		r.line(version, "user", `"isMeta":true,"origin":{"kind":"peer","from":"local_lead"},`+said("A session writes:\n"+wrapped+"\nTake care.")),
		r.line(version, "assistant", synthetic("API Error: 500", `,"isApiErrorMessage":true`)))
	r.look(0)
	r.want("rebase nacked error")
	if got := r.state.Receipts(id)[0]; got.Source != events.FromPeer || got.From.SessionID != "lead" {
		t.Errorf("receipt: %+v", got)
	}
	if step, next := r.state.Due(projections.SessionEntity(id), events.At(time.Now().Add(time.Hour))); next != 0 || step != nil && events.KindOf(step.Frames[len(step.Frames)-1].Events[0]) != "followed_up" {
		t.Errorf("the sender's record was not paired with the receiver's: %+v", step)
	}
}

func TestANamedPipeTakesThePeerTokenBesideItsEntry(t *testing.T) {
	r := newRig(t)
	e := entry{PID: 7, Socket: `\\.\pipe\LOCAL\cc-msg-AB`, Path: r.box.Path(".claude", "sessions", "7.json")}
	if _, err := peerToken(e); err == nil || !socket.IsPipe(e.Socket) {
		t.Error("no key file is no error")
	}
	r.put(r.box.Path(".claude", "sessions", fmt.Sprintf("7.%x.key", sha256.Sum256([]byte(`\\.\pipe\local\cc-msg-ab`)))), `{"peerToken":"abc"}`)
	token, err := peerToken(e)
	if address := r.adapter.replySockets.address(e.Socket, 1); token != "abc" || !strings.HasPrefix(address, `uds:\\.\pipe\LOCAL\cc-msg-ccbus-`) {
		t.Errorf("token %q (%v), own inbox %s", token, err, address)
	}
}
