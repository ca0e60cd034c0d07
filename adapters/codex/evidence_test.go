package codex

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"
)

func TestOnlyARecentTimeOutCountsAsAHungDaemon(t *testing.T) {
	for age, hung := range map[time.Duration]bool{0: true, time.Hour: false} {
		// No question starts in the background, to outlive the test.
		h := &home{hangs: map[string]*hang{"hung.sock": {at: time.Now().Add(-age), probing: true}}}
		if _, err := h.waitingFor("other.sock", "thread"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("another server was not asked: %v", err)
		}
		_, err := h.waitingFor("hung.sock", "thread")
		if said := err != nil && strings.Contains(err.Error(), "has not answered"); said != hung {
			t.Errorf("%v after a time-out, the question returned %v", age, err)
		}
	}
}
