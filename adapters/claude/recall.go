package claude

import (
	"errors"
	"strings"

	"github.com/ccbus/ccbus/adapters/claude/internal/record"
	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/events"
)

// Recall finds an input's text where it was seen, or else anywhere in the session's files.
func (a *Adapter) Recall(id events.SessionID, msg events.Message, stored events.Cursor) (string, error) {
	c, err := driver.Decode[cursor](stored)
	if err != nil {
		return "", err
	}
	files := a.transcripts.all(id, c.Path, false)
	path := a.transcripts.choose(id, files, c.Path, nil).path
	if path == "" {
		return "", errors.New("its transcript has been deleted")
	}
	var found string
	search := func(r *record.Record, _ int64) bool {
		for _, text := range track.Texts(r) {
			if events.DigestOf(text) == msg.Digest {
				found = text
			}
		}
		return found == ""
	}
	if r := recordAt(path, msg.Offset); msg.Digest != 0 && (r == nil || search(r, 0)) {
		for _, file := range files {
			if found == "" {
				eachRecord(file.path, search)
			}
		}
	}
	if strings.TrimSpace(found) == "" {
		return "", errors.New("its transcript does not hold its whole text")
	}
	return found, nil
}
