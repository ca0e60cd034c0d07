package events

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestSubjectSafe(t *testing.T) {
	const safe = "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"
	for c := range 256 {
		if id := string([]byte{byte(c)}); SubjectSafe(id) != strings.Contains(safe, id) {
			t.Errorf("wrong for %q", id)
		}
	}
	if SubjectSafe("") || SubjectSafe(strings.Repeat("a", 129)) {
		t.Error("an empty or endless id is safe")
	}
}

func TestDerivedIDsAreStored(t *testing.T) {
	// SHA-256 of "abc" begins ba7816bf8f01cfea414140de5dae2223.
	if got := DeriveID("abc"); got != "ba7816bf-8f01-8fea-8141-40de5dae2223" {
		t.Errorf("got %s", got)
	}
	if DeriveID("ab", "c") == DeriveID("a", "bc") {
		t.Error("the parts run together")
	}
}

func TestWhatIsNotKnownIsNull(t *testing.T) {
	known := At(time.Date(2026, 3, 5, 10, 8, 7, 250e6, time.FixedZone("", 3600)))
	got, err := json.Marshal([]any{At(time.Time{}), SessionID(""), MessageID(""), Machine(""), Reason(""), Outcome(""), known, Completed})
	if want := `[null,null,null,null,null,null,"2026-03-05T09:08:07.25Z","completed"]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
