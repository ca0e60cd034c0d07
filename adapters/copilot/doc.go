// Package copilot is the adapter for GitHub Copilot CLI. It is not a stable API.
//
// In its config folder the client writes:
//
//	session-state/ID/events.jsonl    the transcript, which several processes may append to
//	session-state/ID/workspace.yaml  the session's name and working folder
//	session-state/ID/inuse.PID.*     the lock of a process that has the session
//	open-sessions-state.json         the sessions that terminals have open
//	logs/process-TIME-PID.log        which sessions a process showed and closed
//
// A user.message record starts a turn, or joins one as a steer. A turn is a series of model
// calls, each from an assistant.turn_start to an assistant.turn_end, and no record marks its
// end. It is completed when a call ends with a reply and asks for no tool; a session.error,
// an abort or the end of the process ends it otherwise. The tracker type holds these rules.
//
// The client keeps its queue in memory. So delivering a message and seeing the queue need
// the extension in extension.mjs, which `ccbus setup copilot` installs.
package copilot
