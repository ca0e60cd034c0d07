package setup_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/setup"
)

// wantAlone requires that no lock or copy is left beside a file.
func wantAlone(t *testing.T, path string) {
	t.Helper()
	if entries, err := os.ReadDir(filepath.Dir(path)); err != nil || len(entries) != 1 {
		t.Errorf("the folder of %s has %v (%v)", path, entries, err)
	}
}

func TestRunsAtOnceLoseNoChange(t *testing.T) {
	const runs = 8
	paths := []string{saved(t, "{}"), filepath.Join(t.TempDir(), "new", "folder", "settings.json")}
	var plans []setup.Plan
	for i := range runs {
		plans = append(plans, plan(t, enable(paths[i%2], fmt.Sprint(i)), enable(paths[1-i%2], fmt.Sprint(i))))
	}
	var all sync.WaitGroup
	for _, p := range plans {
		all.Go(func() {
			if _, err := p.Apply(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	for _, path := range paths {
		var keys map[string]bool
		data, err := os.ReadFile(path)
		if must(t, err); json.Unmarshal(data, &keys) != nil || len(keys) != runs {
			t.Errorf("%s holds %s", path, data)
		}
		wantAlone(t, path)
	}
}

// disturbed returns a plan for two files, of which Apply has to read the second again. meanwhile runs once it has.
func disturbed(t *testing.T, first, second string, meanwhile func()) setup.Plan {
	edit, calls := enable(second, "a"), 0
	rewrite := edit.Rewrite
	edit.Rewrite = func(d *setup.Draft) error {
		if calls++; calls == 2 {
			meanwhile()
		}
		return rewrite(d)
	}
	p := plan(t, enable(first, "a"), edit)
	must(t, os.WriteFile(second, []byte(`{"z": 1}`), 0o600))
	return p
}

func TestWhatAClientSavesDuringARunStays(t *testing.T) {
	for _, isLinked := range []bool{false, true} {
		first, second := saved(t, `{"z": 0}`), saved(t, "{}")
		if isLinked {
			must(t, os.Link(second, filepath.Join(t.TempDir(), "twin")))
		}
		apply(t, disturbed(t, first, second, func() { must(t, os.WriteFile(second, []byte(`{"z": 2}`), 0o600)) }))
		wantText(t, first, `{"z": 0, "a": true}`)
		wantText(t, second, `{"z": 2, "a": true}`)
	}
}

func TestAWriteThatFailsUndoesTheOthers(t *testing.T) {
	old, made, blocked := saved(t, `{"z": 1}`), filepath.Join(t.TempDir(), "new", "settings.json"), saved(t, "{}")
	must(t, os.MkdirAll(filepath.Join(blocked+".ccbus-new", "in the way"), 0o700))
	_, err := plan(t, enable(old, "a"), enable(made, "a"), enable(blocked, "a")).Apply(t.Context())
	if err == nil || !strings.HasPrefix(err.Error(), "nothing was changed: "+blocked) {
		t.Errorf("got %v", err)
	}
	wantText(t, old, `{"z": 1}`)
	wantAlone(t, old)
	if _, err := os.Stat(filepath.Dir(made)); err == nil {
		t.Error("the new folder is left")
	}
}

func TestALockIsWaitedForUnlessACrashLeftIt(t *testing.T) {
	first, second := saved(t, `{"z": 1}`), saved(t, `{"z": 2}`)
	must(t, os.Mkdir(second+".lock", 0o700))
	p := plan(t, enable(first, "a"), enable(second, "a"))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Apply(ctx); err == nil || !strings.Contains(err.Error(), "settings.json.lock") {
		t.Errorf("got %v", err)
	}
	wantText(t, first, `{"z": 1}`)
	wantAlone(t, first)

	must(t, os.Chtimes(second+".lock", time.Time{}, time.Now().Add(-time.Minute)))
	must(t, os.WriteFile(second+".ccbus-new", []byte(`{"z"`), 0o600))
	apply(t, p)
	wantText(t, second, `{"z": 2, "a": true}`)
	wantAlone(t, second)
}

func TestAFileThatWasRightWhenPlannedIsRightAfterwards(t *testing.T) {
	first, second := saved(t, `{"z": 1}`), saved(t, `{"a": true}`)
	p := plan(t, enable(first, "a"), enable(second, "a"))
	must(t, os.WriteFile(second, []byte(`{"z": 2}`), 0o600))
	if made, err := p.Apply(t.Context()); err != nil || len(made.Changes) != 2 {
		t.Errorf("got %+v, %v", made.Changes, err)
	}
	wantText(t, second, `{"z": 2, "a": true}`)
}

func TestAReadOnlyFileThatNeedsNoChangeIsNoObstacle(t *testing.T) {
	first, second := saved(t, `{"z": 1}`), saved(t, `{"a": true}`)
	must(t, os.Chmod(second, 0o400))
	apply(t, plan(t, enable(first, "a"), enable(second, "a")))
	wantText(t, first, `{"z": 1, "a": true}`)
}
