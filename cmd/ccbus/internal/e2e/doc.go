// Package e2e holds the tests of the built binary, each in a throw-away home.
// Those that run a real client carry the build tag "live".
package e2e
