package codex

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/driver"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/events"
)

// Hiding a process takes root, so the test takes the start time out of the cursor, as a look at a hidden holder leaves it.
func TestAHolderThatWasHiddenIsNoNewProcess(t *testing.T) {
	const id = "01a2c9b5-7a07-734b-adfa-e3699cab4c7d"
	dir := t.TempDir()
	livetest.Must(t, os.Mkdir(filepath.Join(dir, locksDir), 0o700))
	lock := flock.New(filepath.Join(dir, locksDir, id+lockSuffix))
	livetest.Must(t, lock.Lock())
	defer lock.Close()
	a := New(adapters.Options{Dirs: []string{dir}})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	now := events.At(time.Now().Add(time.Minute))
	first, err := a.Observe(id, nil, now)
	livetest.Must(t, err)
	c, err := driver.Decode[cursor](first.Cursor)
	livetest.Must(t, err)

	seen, hidden := c.Lock, c.Lock
	hidden.Start = ""
	if seen == hidden || hidden.asKnown([]writerLock{seen}) != seen {
		t.Errorf("the holder %+v is another once it is hidden", seen)
	}
	c.Lock, c.Holders = hidden, []writerLock{hidden}
	c.Tasks = []*task{{ID: "turn", At: now, LastAt: now, Holders: c.Holders, HoldersAssigned: true}}
	stored, err := events.Marshal(&c)
	livetest.Must(t, err)
	second, err := a.Observe(id, stored, now)
	livetest.Must(t, err)
	if c, err = driver.Decode[cursor](second.Cursor); err != nil || len(c.Tasks) != 1 {
		t.Errorf("once the holder can be seen, %d tasks are open: %v", len(c.Tasks), err)
	}
}
