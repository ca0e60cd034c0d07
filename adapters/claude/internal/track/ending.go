package track

import (
	"slices"

	"github.com/ccbus/ccbus/events"
)

// wouldMarkEnd reports whether the client would write turn_duration if the turn ended cleanly.
func (t *Tracker) wouldMarkEnd(open *turn) bool { return open.Terminal && t.MarksEnd && !open.InTeam }

// endAtExit ends a turn whose process has ended. busy says that the process was known to be at work.
func (t *Tracker) endAtExit(open *turn, busy bool) { t.cutShort(open, busy, false) }

// cutShort is endAtExit where restarts says whether a supervisor will start another process. A reply does not complete
// the turn if a Stop hook may have been running, because the hook's feedback dies with the process.
func (t *Tracker) cutShort(open *turn, busy, restarts bool) {
	if open.Verdict == maybeReplied && t.RecordsStopHooks || open.Verdict == replied && (busy || t.wouldMarkEnd(open)) {
		open.Verdict = undecided
	}
	if restarts && open.Verdict == undecided && !open.Uncertain && open.EndSign != withdrawn && !open.Overtaken {
		t.Restartable = open
	}
	t.end(open, open.EndSign != withdrawn)
}

// endDecided ends the turns that have failed or were stopped.
func (t *Tracker) endDecided() {
	for _, open := range t.turns() {
		if open.decided() {
			t.end(open, false)
		}
	}
}

// end closes a turn, and reports the outcome that its verdict gives.
func (t *Tracker) end(open *turn, exited bool) {
	end, at := open.End, max(open.Start, open.End.At)
	t.meterTurn(open, max(at, t.at))
	switch {
	case open.decided():
	case open.Uncertain, open.Verdict == maybeReplied:
		end = events.TurnEnded{At: at, Outcome: events.Unconfirmed}
	case open.Verdict == undecided:
		end = events.TurnEnded{At: at, Outcome: events.Interrupted, Exited: exited, Restarts: open == t.Restartable}
	}
	if end.Outcome == events.Completed {
		var whole bool
		if end.Denied, whole = t.denied(open.Denials); !whole && !exited && t.Now.Sub(at) < Quiet {
			end = events.TurnEnded{At: at, Outcome: events.Unconfirmed}
		}
	}
	if end.Outcome == events.Completed && open.WantsReply && open.ReplyAt != 0 {
		if r := t.Lookup.Record(open.ReplyAt); r != nil && r.Type.Is("assistant") {
			end.Reply = events.CutReply(r.Message.Prose())
		}
	}
	end.Background, end.Overtaken = len(t.Tasks) > 0 && !exited, open.Overtaken
	others := slices.DeleteFunc(t.turns(), func(o *turn) bool { return o == open })
	if t.OlderTurns, t.Turn = nil, nil; len(others) > 0 {
		t.OlderTurns, t.Turn, end.Only = others[:len(others)-1], others[len(others)-1], open.Key
	}
	if t.owner == open {
		t.owner = nil
	}
	if !open.Overtaken {
		t.Limited = end.Outcome == events.UsageLimited
		for _, other := range others {
			other.Overtaken = other.Overtaken || other.LastMessageAt < open.LastMessageAt
		}
	}
	t.emit(end)
	if open.ContinueArmed && t.Limited {
		t.emit(events.ContinueArmed{})
	}
}

// forgetTurns drops all that is known about the turns so far, and reports nothing.
func (t *Tracker) forgetTurns() {
	t.Turn, t.OlderTurns, t.owner, t.TakenEarly, t.Command, t.Limit, t.Limited, t.WantsReply = nil, nil, nil, nil, nil, nil, false, false
	t.Restartable = nil
}
