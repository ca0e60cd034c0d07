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
	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

const (
	otherID   events.SessionID = "22222222-2222-4222-8222-222222222222"
	messageID events.MessageID = "99999999-9999-4999-8999-999999999999"
)

// logDelivery logs the delivery of a bus message to the session, and returns the message as the client gets it.
func (r *rig) logDelivery(body string) claudesim.Message {
	delivery := events.Delivery{BusMessage: events.BusMessage{ID: messageID, Body: body}, Attempt: 1}
	r.commit(events.Frame{Session: id, At: events.At(r.at()), Events: []events.Event{
		events.MessageStored{Message: delivery.BusMessage}, events.DeliveryStarted{ID: messageID, Attempt: 1},
	}})
	return claudesim.Peer("uds:/bus.sock", string(messageID), adapters.Compose(delivery))
}

// wantMessage requires logDelivery's message to be in a session, and in a state given as "state" or "state reason".
func (r *rig) wantMessage(session events.SessionID, want string) {
	r.t.Helper()
	if got, _ := r.state.Receipt(messageID); strings.TrimSpace(fmt.Sprint(got.State, " ", got.Reason)) != want || got.SessionID != session {
		r.t.Errorf("the message is not %s in %s: %+v", want, session, got)
	}
}

// waitOut logs the events that fall due while a session runs, and stays unchanged, for a while.
func (r *rig) waitOut(session events.SessionID) {
	now := events.At(time.Now().Add(r.ahead + time.Hour))
	r.commit(events.Frame{Session: session, At: now, Events: slices.Repeat([]events.Event{events.PingAnswered{}}, 5)})
	if step, _ := r.state.Due(projections.SessionEntity(session), now); step != nil {
		r.commit(events.Frame{Session: session, At: now, Events: step.Frames[0].Events})
	}
}

func (r *rig) pathOf(session events.SessionID) string {
	return filepath.Join(filepath.Dir(r.path()), fileName(session))
}

func (r *rig) content() string {
	data, _ := os.ReadFile(r.path())
	return string(data)
}

// putNewer writes a file whose time is later than any other's.
func (r *rig) putNewer(path, content string) {
	r.put(path, content)
	livetest.Must(r.t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
}

func (r *rig) wantSessions(n int) {
	r.t.Helper()
	if got := len(r.state.Sessions); got != n {
		r.t.Errorf("there are %d sessions, want %d", got, n)
	}
}

func TestACopyIsNoSecondSessionAndHidesNothing(t *testing.T) {
	for name, path := range map[string]string{
		"another project": filepath.Join(".claude", "projects", "-p-backup", string(id)+".jsonl"),
		"another account": filepath.Join("work", "projects", "-p", string(id)+".jsonl"),
		"OneDrive":        filepath.Join(".claude", "projects", "-p", string(id)+"-LAPTOP7.jsonl"),
		"Google Drive":    filepath.Join(".claude", "projects", "-p", string(id)+" (1).jsonl"),
		"Syncthing":       filepath.Join(".claude", "projects", "-p", string(id)+".sync-conflict-20260101-120000-ABCDEFG.jsonl"),
		"any other name":  filepath.Join(".claude", "projects", "-p", "backup.jsonl"),
		"another uuid":    filepath.Join(".claude", "projects", "-p", fileName(otherID)),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write(r.turn("one"))
			r.putNewer(r.box.Path(path), r.content())
			r.write(r.turn("two"))
			r.look(0)
			r.want("one acked", "two acked")
			r.wantSessions(1)
		})
	}
}

func TestTheLatestCopyIsFollowedWhenThereIsNoProcess(t *testing.T) {
	r := newRig(t)
	r.write(r.turn("one"))
	r.look(0)
	r.put(r.pathOf(id+" (1)"), r.content()+r.turn("elsewhere"))
	r.putNewer(r.path(), r.content())
	r.wantState(r.look(time.Minute), bus.Gone, "")
	r.want("one acked", "elsewhere acked")
}

func TestAStubInAWorktreesFolderIsPassedOver(t *testing.T) {
	r := newRig(t)
	const worktree = "/p/.claude/worktrees/fix"
	r.process(fields{"cwd": worktree})
	r.write(r.turn("one"))
	r.putNewer(claudesim.TranscriptPath(r.box.Path(".claude"), worktree, string(id)), `{"type":"file-history-snapshot"}`+"\n")
	r.look(0)
	r.want("one acked")
}

func TestAProcessIsFollowedInItsOwnAccountsCopy(t *testing.T) {
	r := newRig(t)
	entry, kill := r.process(nil)
	r.write(r.turn("one"))
	r.look(0)
	copied, place := r.content(), *r.Transcript

	// The first account answers the message after the copy was made, and before ccbus has looked.
	r.Prompt(r.at(), r.logDelivery("build"))
	r.Reply(r.at(), "built")
	r.EndTurn(r.at())
	r.write()
	kill()
	livetest.Must(t, os.Remove(entry))
	second := claudesim.TranscriptPath(r.box.Path("work"), "/p", string(id))
	r.put(second, copied)
	entry, _ = r.process(nil)
	livetest.Must(t, os.MkdirAll(r.box.Path("work", "sessions"), 0o700))
	livetest.Must(t, os.Rename(entry, r.box.Path("work", "sessions", filepath.Base(entry))))
	r.look(0)
	r.wantMessage(id, "acked")

	*r.Transcript = place
	r.put(second, copied+r.turn("two"))
	r.look(0)
	r.want("one acked", "build acked", "two acked")
	if !r.damage().None() {
		t.Errorf("damage: %+v", r.damage())
	}
}

func TestATranscriptThatIsDeletedInMidTurn(t *testing.T) {
	for name, c := range map[string]struct {
		// read is how many steps of the turn are read, and lost how many more are written before the deletion.
		read, lost int
		want       string
	}{
		"with nothing unread":         {3, 0, "acked"},
		"with a step unread":          {2, 1, "nacked unconfirmed"},
		"with its end unread":         {3, 3, "nacked unconfirmed"},
		"with the message queued":     {1, 5, "nacked unconfirmed"},
		"before the message has come": {0, 3, "nacked unconfirmed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.process(nil)
			r.write(r.turn(strings.Repeat("long ", 1000)))
			r.look(0)
			msg := r.logDelivery("tidy")
			steps := []func(){
				func() { r.Enqueue(r.at(), msg) },
				func() { r.Dequeue(r.at()); r.Prompt(r.at(), msg) },
				func() { r.Bash(r.at(), "make") },
				func() { r.BashResult(r.at(), "ok") },
				func() { r.Reply(r.at(), "tidied") },
				func() { r.EndTurn(r.at()) },
			}
			run := func(steps []func()) {
				for _, step := range steps {
					step()
					r.write()
				}
			}
			run(steps[:c.read])
			r.look(0)
			run(steps[c.read : c.read+c.lost])
			livetest.Must(t, os.Remove(r.path()))
			run(steps[c.read+c.lost:])
			r.look(time.Hour)
			r.waitOut(id)
			r.wantMessage(id, c.want)
		})
	}
}

func TestAQueuedMessageGoesWithAProcessThatResumesAnotherSession(t *testing.T) {
	r := newRig(t)
	other := claudesim.NewTranscript(string(otherID), "/p")
	other.Prompt(r.at(), claudesim.Typed("earlier"))
	other.Reply(r.at(), "ok")
	other.EndTurn(r.at())
	earlier := string(other.Take())
	r.put(r.pathOf(otherID), earlier)
	entry, _ := r.process(nil)
	r.write(r.turn("one"))
	r.look(0)
	msg := r.logDelivery("check")
	r.Enqueue(r.at(), msg)
	r.write()
	r.change(entry, fields{"sessionId": otherID})
	r.wantState(r.look(time.Second), bus.Gone, "now hosts")
	r.wantMessage(otherID, "queued")

	other.Dequeue(r.at())
	other.Prompt(r.at(), msg)
	other.Reply(r.at(), "checked")
	other.EndTurn(r.at())
	r.put(r.pathOf(otherID), earlier+string(other.Take()))
	r.look(0)
	r.wantMessage(otherID, "acked")
}

func TestAProcessAtWorkWithNoRecordIsNotSentItsMessageAgain(t *testing.T) {
	r := newRig(t)
	entry, kill := r.process(nil)
	r.look(0)
	r.logDelivery("rotate")
	r.change(entry, fields{"status": "busy", "statusUpdatedAt": r.at().UnixMilli()})
	r.look(0)
	kill()
	r.look(0)
	r.wantMessage(id, "nacked unconfirmed")
}

func TestAnOldClientMayStayRegisteredUnderTheClearedID(t *testing.T) {
	for version, want := range map[string]bus.ExecutionState{"2.1.119": bus.Unknown, claudesim.Version: bus.Gone} {
		t.Run(version, func(t *testing.T) {
			r := newRig(t)
			_, kill := r.process(fields{"sessionId": otherID, "version": version, "status": "busy"})
			r.Cleared(r.at())
			r.Prompt(r.at(), claudesim.Typed("port"))
			r.put(r.path(), strings.ReplaceAll(string(r.Take()), claudesim.Version, version))
			if r.wantState(r.look(0), want, ""); want == bus.Unknown {
				r.want("port processing")
			}
			kill()
			r.wantState(r.look(0), bus.Gone, "")
			r.want("port nacked session_exited")
		})
	}
}

func TestAFirstPromptWithTheOldSessionsIDIsTheNewSessions(t *testing.T) {
	r := newRig(t)
	old := claudesim.NewTranscript(string(otherID), "/p")
	old.Prompt(r.at(), claudesim.Typed("make a plan"))
	r.put(r.pathOf(otherID), string(old.Take()))
	r.write(
		r.line("2.1.12", "user", fmt.Sprintf(`"sessionId":%q,"message":{"content":"do the plan"}`, otherID)),
		r.line("2.1.12", "assistant", fmt.Sprintf(`"sessionId":%q,"message":{"stop_reason":"end_turn","content":[{"type":"text","text":"done"}]}`, id)),
		r.line("2.1.12", "system", fmt.Sprintf(`"sessionId":%q,"subtype":"turn_duration"`, id)))
	r.look(0)
	r.want("do the plan acked")
}

func TestACopyThatWasOnceTakenForASessionIsJoinedToItsOriginal(t *testing.T) {
	r := newRig(t)
	const mistaken = id + "-LAPTOP7"
	r.write(r.turn("one"))
	r.put(r.pathOf(mistaken), r.content())
	stored, err := events.Marshal(&cursor{Path: r.pathOf(mistaken)})
	livetest.Must(t, err)
	now := events.At(time.Now())
	o, err := r.adapter.Observe(mistaken, stored, now)
	livetest.Must(t, err)
	r.commit(events.Frame{Session: mistaken, At: now, Client: events.Claude, Cursor: o.Cursor, Events: o.Events})
	view, _ := r.state.Session(mistaken)
	if r.wantState(view, bus.Gone, "is a copy"); view.SupersededBy != id || !o.Found {
		t.Errorf("session: %+v", view)
	}
	r.look(0)
	r.want("one acked")
	r.wantOf(mistaken)
}
