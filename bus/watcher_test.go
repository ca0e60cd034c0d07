package bus

import (
	"errors"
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

func TestAnOutageUsesNoneOfTheTriesOfAWatchThatStartsNoDaemon(t *testing.T) {
	w := watcher{client: &Client{opts: Options{NoStart: true}}, opened: true}
	for n := range 2 * maxWatchFailures {
		if w.givesUp(ErrUnavailable) {
			t.Fatalf("it gave up at dial %d", n+1)
		}
	}
	for n := 1; n <= maxWatchFailures; n++ {
		if got := w.givesUp(errors.New("the stream is not ready")); got != (n == maxWatchFailures) {
			t.Fatalf("at failure %d after the outage, giving up is %t", n, got)
		}
	}
}
