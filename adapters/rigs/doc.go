// Package rigs is the folder of everything that stands in for a client, or runs a real
// one, in tests and in the demo. The daemon imports none of it, and none of it is a stable API.
//
//	sandbox                             a throw-away home
//	livetest                            waits, files, terminals, pinned programs and the parts of a mock model
//	hosts                               several hosts in network namespaces, and the faults of their links
//	claudesim, codexsim, copilotsim     simulated clients, which write a client's files and need only Go
//	simworker                           claudesim as a program, which works on a task by a script
//	claudetest, codextest, copilottest  the real clients, for tests with the build tag "live"
//	openaimock                          the mock model of Codex and Copilot CLI
package rigs
