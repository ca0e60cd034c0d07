package projections_test

import (
	"regexp"
	"slices"
	"strings"
)

// printSecrets prints each word that begins with SECRET and is anywhere in the state.
func (s *scenario) printSecrets() {
	var snapshot strings.Builder
	must(s.t, s.state.Snapshot(&snapshot))
	found := regexp.MustCompile(`SECRET-[A-Z]+`).FindAllString(snapshot.String(), -1)
	s.printf("%s", slices.Compact(slices.Sorted(slices.Values(found))))
}
