package codex

import (
	"strings"
	"testing"
	"time"
)

func TestOnlyARecentTimeOutCountsAsAHungDaemon(t *testing.T) {
	for age, hung := range map[time.Duration]bool{0: true, time.Hour: false} {
		h := &home{dir: t.TempDir()}
		h.probing.Store(true) // No question starts in the background, to outlive the test.
		h.hungAt.Store(time.Now().Add(-age).UnixMilli())
		_, err := h.waitingFor("thread")
		if said := err != nil && strings.Contains(err.Error(), "has not answered"); said != hung {
			t.Errorf("%v after a time-out, the question returned %v", age, err)
		}
	}
}
