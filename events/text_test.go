package events

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestPreviewCountsCharacters(t *testing.T) {
	if got, want := Preview("\n "+strings.Repeat("語", MaxPreview+1)), strings.Repeat("語", MaxPreview); got != want {
		t.Errorf("got %q", got)
	}
}

func TestCutReply(t *testing.T) {
	if whole := strings.Repeat("x", MaxReply); CutReply(whole) != whole {
		t.Error("a reply within the limit was cut")
	}
	for shift := range 4 {
		got := CutReply(strings.Repeat("x", shift) + strings.Repeat("😀", MaxReply))
		if len(got) > MaxReply || !utf8.ValidString(got) || !strings.HasSuffix(got, ReplyCutMark) {
			t.Errorf("%d bytes, ending in %q", len(got), got[len(got)-40:])
		}
	}
}

func TestDigestsAreStored(t *testing.T) {
	if got := DigestOf(" a\r\n"); got != 0xaf63dc4c8601ec8c {
		t.Errorf("got %#x, want FNV-1a of the trimmed text", got)
	}
}
