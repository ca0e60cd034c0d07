package quota

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

func TestFiguresAreDatedWhenTheyWereNew(t *testing.T) {
	state, now := t.TempDir(), time.Now()
	old := filepath.Join(Folder(state), "claude-1.msgpack")
	livetest.Put(t, old, "{}")
	livetest.Must(t, os.Chtimes(old, now, now.Add(-keepFor-time.Hour)))
	const five, seven = `"five_hour":{"used_percentage":%d,"resets_at":1900000000},`, `"seven_day":{"used_percentage":7},"other":null,"odd":{"used_percentage":"x"}`
	var was events.Time
	for i, step := range []struct {
		what, session string
		apiTime       int
		limits        string
		isNew         bool
	}{
		{"the first refresh", "a", 5, fmt.Sprintf(five, 40) + seven, false},
		{"a repeat", "a", 5, fmt.Sprintf(five, 40) + seven, false},
		{"an answer", "a", 9, fmt.Sprintf(five, 40) + seven, true},
		{"/clear", "b", 0, fmt.Sprintf(five, 40) + seven, false},
		{"/resume", "c", 900, fmt.Sprintf(five, 40) + seven, false},
		{"a change", "c", 900, fmt.Sprintf(five, 41) + seven, true},
		{"a window that has ended", "c", 900, seven, false},
		{"an answer with no figures", "c", 950, "", false},
	} {
		now = now.Add(time.Minute)
		input := fmt.Sprintf(`{"session_id":%q,"cost":{"total_api_duration_ms":%d},"rate_limits":{%s}}`, step.session, step.apiTime, step.limits)
		livetest.Must(t, Take(state, os.Getpid(), []byte(input), now))
		n, ok := Read(filepath.Join(Folder(state), fmt.Sprintf("claude-%d.msgpack", os.Getpid())))
		if !ok || (n.Seen.At == events.At(now)) != step.isNew || i > 0 && !step.isNew && n.Seen.At != was || len(n.Seen.Windows) != 2 {
			t.Errorf("after %s: %+v", step.what, n)
		}
		was = n.Seen.At
	}
	if _, err := os.Stat(old); err == nil {
		t.Error("an old note stays")
	}
}
