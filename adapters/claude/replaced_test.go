package claude

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

// replace has the transcript read, and then replaces it with one that has the same records at other offsets.
func (r *rig) replace() {
	r.look(0)
	r.put(r.path(), `{"type":"tag"}`+"\n"+livetest.Read(r.t, r.path()))
	r.look(0)
}

// inMidTurn starts a bus message's turn in a live terminal. It returns a second terminal, which resumed the session before that.
func inMidTurn(t *testing.T) (*rig, *claudesim.Transcript) {
	r := newRig(t)
	r.process(fields{"status": "busy"})
	r.write(r.turn("first"))
	r.look(0)
	other := r.SecondTerminal(1)
	r.takeMessage(r.Transcript, events.BusMessage{Body: "request", NoRetry: true})
	r.Bash(r.at(), "make")
	r.write()
	return r, other
}

func TestAReplacedFileGivesATurnNoneOfAnotherTerminalsRecords(t *testing.T) {
	for name, hide := range map[string]func(*rig, *claudesim.Transcript){
		"between its records": func(r *rig, other *claudesim.Transcript) {
			other.Aside(r.at(), "a word of the client's")
			r.BashResult(r.at(), "done")
			r.write()
			r.Bash(r.at(), "make again")
			r.put(r.path(), livetest.Read(t, r.path())+string(other.Take())+string(r.Take()))
			r.replace()
		},
		"that only the new file has": func(r *rig, other *claudesim.Transcript) {
			other.Aside(r.at(), "a word of the client's")
			r.BashResult(r.at(), "done")
			r.write()
			r.look(0)
			r.write(string(other.Take()))
			r.put(r.path(), `{"type":"tag"}`+"\n"+livetest.Read(t, r.path()))
			r.Bash(r.at(), "make again")
			r.write()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, other := inMidTurn(t)
			hide(r, other)
			r.answer(other, "not for the message")
			r.look(0)
			r.want("first acked", "request processing")
			r.BashResult(r.at(), "done")
			r.answer(r.Transcript, "its own")
			r.look(0)
			r.want("first acked", "request acked")
			r.wantReply("its own")
		})
	}
}

func TestAReplacedFileGivesATurnNoTurnThatBranchedOffFromIt(t *testing.T) {
	r, _ := inMidTurn(t)
	other := r.SecondTerminal(2)
	other.Prompt(r.at(), claudesim.Typed("typed"))
	r.answer(other, "the other's")
	r.replace()
	other.Aside(r.at(), "a word of the client's")
	r.answer(other, "not for the message")
	r.look(0)
	r.want("first acked", "request processing", "typed acked")
}

func TestAReplacedFileLeavesATurnItsOwnReply(t *testing.T) {
	r, other := inMidTurn(t)
	other.Prompt(r.at(), claudesim.Typed("typed"))
	r.write(string(other.Take()))
	r.BashResult(r.at(), "done")
	r.Reply(r.at(), "its own")
	r.write()
	r.answer(other, "the other's")
	r.replace()
	r.EndTurn(r.at())
	r.write()
	r.look(0)
	r.want("first acked", "request acked", "typed acked")
	r.wantReply("its own")
}

// The result of each call names that call as its parent, so the last call is not on the branch of the first result.
func TestATurnGoesOnWhenItsFileIsReplacedBetweenTheResultsOfTwoCalls(t *testing.T) {
	r, _ := inMidTurn(t)
	r.Bash(r.at(), "make test")
	lines := strings.Split(strings.TrimSpace(livetest.Read(t, r.path())), "\n")
	_, uuid, _ := strings.Cut(lines[len(lines)-1], `"uuid":`)
	uuid, _, _ = strings.Cut(uuid, ",")
	r.write(r.line(claudesim.Version, "user", `"parentUuid":`+uuid+`,"message":{"content":[{"type":"tool_result"}]}`))
	r.replace()
	r.BashResult(r.at(), "done")
	r.answer(r.Transcript, "its own")
	r.look(0)
	r.want("first acked", "request acked")
	r.wantReply("its own")
}

// A terminal may write a record after another's later ones. In a replaced file it then looks like one that was read.
func TestAReplacedFileHidesNoFailureOfATurn(t *testing.T) {
	r, other := inMidTurn(t)
	r.BashResult(r.at(), "done")
	r.ServerError(r.at())
	late := string(r.Take())
	other.Prompt(r.at(), claudesim.Typed("typed"))
	r.answer(other, "the other's")
	r.look(0)
	r.put(r.path(), `{"type":"tag"}`+"\n"+livetest.Read(t, r.path())+late)
	r.Aside(r.at(), "a word of the client's")
	r.answer(r.Transcript, "not for the message")
	r.look(0)
	r.want("first acked", "request processing", "typed acked")
}
