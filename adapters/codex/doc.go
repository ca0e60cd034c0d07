// Package codex is the adapter for OpenAI Codex CLI. It needs no set-up, and it is not a stable API.
//
// Codex calls a session a thread and a transcript a rollout. In its config folder it writes:
//
//	sessions/YYYY/MM/DD/rollout-*.jsonl  a thread's records; may be archived, or compressed to .zst
//	thread-writer-locks/ID.lock          locked by the process that has the thread loaded
//	queue_N.sqlite                       the stored queue: messages that wait for a turn
//	session_index.jsonl                  the names of threads
//
// A task is the records from a task_started to its task_complete or turn_aborted. It
// becomes a turn when it records a message, so a compaction is none. The turn is completed
// only if it ends with a reply and no error. A killed process writes no end, so its task is
// closed when the lock shows that the process has gone. The tracker type holds these rules.
//
// A message is delivered by asking a Codex app server to add it to the stored queue.
package codex
