// Package simulation has only tests. They run seeded schedules of sends, cancels, barriers,
// client faults, late observations, clock jumps and daemon crashes against the real tracker,
// projections and dispatcher, with no I/O and no clock. A further kind of accident is a file of
// its own; faults_test.go says how it joins the schedules.
//
//	go test ./adapters/claude/internal/simulation -rapid.checks=10000
//
// A failure is shrunk, and printed with the -rapid.seed that replays it.
package simulation
