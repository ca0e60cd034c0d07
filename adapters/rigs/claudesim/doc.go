// Package claudesim simulates Claude Code, as seen from outside the process.
//
// It has two layers. [Transcript] and [Entry] build the client's files in
// memory, with the time passed in, and give the same bytes on every run.
// [Session] puts them on disk and listens on an inbox socket, while a [Model]
// says what each turn does:
//
//	s, err := claudesim.Start(box, claudesim.Options{Name: "worker"})
//	s.Script(claudesim.Turn{claudesim.Tool(claudesim.On(done)), claudesim.Reply("merged")})
//	s.Type("merge it")
//
// Records keep the client's field names and the wording that identifies them.
// Prose that the client addresses only to the model is replaced by words of our own.
//
// It is not a stable API.
package claudesim

// Version is the Claude Code release whose behaviour is simulated.
const Version = "2.1.358"
