package bus

import (
	"strconv"
	"testing"
)

func TestAWatchRemembersTheLatestSubjectsAndNoMore(t *testing.T) {
	var r revisions
	for n := range 3 * rememberedSubjects {
		if !r.advance(strconv.Itoa(n), 2) || r.advance(strconv.Itoa(max(n-rememberedSubjects, 0)), 1) {
			t.Fatalf("wrong after %d subjects", n)
		}
	}
	if held := len(r.recent) + len(r.older); held > 2*rememberedSubjects {
		t.Errorf("it holds %d", held)
	}
}
