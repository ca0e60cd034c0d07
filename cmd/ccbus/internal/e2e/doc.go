// Package e2e holds the tests of the built binary, each in a throw-away home.
// Those that run a real client carry the build tag "live".
//
// Under go test -race the binary is built with -race too, and a data race in any of
// its processes fails the test that started the process.
package e2e
