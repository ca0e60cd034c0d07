// Package track turns the records of one Claude Code transcript into events. It does no I/O
// and has no clock. An observation makes a [Tracker] from the [State] in the session's cursor,
// passes each new record to [Tracker.Read], and then says what it knows of the processes.
//
// # From records to turns
//
// A message may wait for approval (hold.go), and then in the client's queue (queue.go). A turn
// starts with a user record that is a prompt (user.go, turn.go), and takes that prompt's message.
// More messages may join it, as a batch at its start or between two tool calls.
//
// Each record names its parent, so a transcript is a tree. Two processes that host one session
// write two branches, whose lines are mixed in the file. Several turns can therefore be open,
// and a record counts only for the turn on whose branch it is: its owner (chain.go). Records that
// a fork or a compaction has copied count for no turn (copies.go, parking.go, reread.go).
//
// No single record says how a turn ended: a stream that was cut is stamped end_turn too, and a
// Stop hook can send the model back to work. So each record only updates its owner's verdict
// (assistant.go, system.go). The verdict is reported, as events.TurnEnded (ending.go), when
//   - a terminal writes turn_duration, its mark of a clean end;
//   - the next turn starts on the same branch;
//   - the process has ended ([Tracker.Exited], [Tracker.EndEarlierProcesses]); or
//   - the files have been quiet for long enough, given the registry's status ([Tracker.Settle]).
//
// A completed turn acks its messages. So if a record that could change a reply's verdict may be
// lost, the turn is reported as unconfirmed.
package track
