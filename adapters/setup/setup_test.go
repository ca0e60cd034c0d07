package setup_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/setup"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "settings.json")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func enable(path, key string) setup.Edit {
	return setup.EditJSON(path, "enable "+key, func(d *setup.JSON) error { return d.Set(true, key) })
}

func plan(t *testing.T, edits ...setup.Edit) setup.Plan {
	t.Helper()
	p, err := setup.NewPlan(edits)
	must(t, err)
	return p
}

func TestAPlanShowsOnlyWhatChangesAndIsSafeTwice(t *testing.T) {
	const before = "{\n  \"token\": \"secret\",\n  \"a\": true\n}\n"
	path := saved(t, before)
	p := plan(t, enable(path, "a"), enable(path, "b"))
	wantText(t, path, before)
	if len(p) != 1 || p[0].Action != setup.Modify || !slices.Equal(p[0].Why, []string{"enable b"}) ||
		!slices.Equal(p[0].Diff, []string{`-  "a": true`, `+  "a": true,`, `+  "b": true`}) {
		t.Fatalf("plan: %+v", p)
	}
	must(t, p.Apply())
	if again := plan(t, enable(path, "a"), enable(path, "b")); len(again) != 0 {
		t.Errorf("second plan: %+v", again)
	}
}

func TestBOMAndLineEndsStay(t *testing.T) {
	for before, after := range map[string]string{
		"\uFEFF{\r\n  \"z\": 1\r\n}\r\n": "\uFEFF{\r\n  \"z\": 1,\r\n  \"a\": true\r\n}\r\n",
		"{\r\n  \"z\": 1\n}\n":           "{\r\n  \"z\": 1,\n  \"a\": true\n}\n",
		"":                               "{\n  \"a\": true\n}\n",
	} {
		path := saved(t, before)
		must(t, plan(t, enable(path, "a")).Apply())
		wantText(t, path, after)
	}
}

func TestALinkAndItsTargetsModeStay(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege, and files have no mode")
	}
	target, link := saved(t, `{"z": 1}`), filepath.Join(t.TempDir(), "link.json")
	must(t, os.Chmod(target, 0o664))
	must(t, os.Symlink(target, link))
	must(t, plan(t, enable(link, "a")).Apply())
	wantText(t, target, `{"z": 1, "a": true}`)
	if info, _ := os.Stat(target); info.Mode() != 0o664 {
		t.Errorf("mode %v", info.Mode())
	}
	if _, err := os.Readlink(link); err != nil {
		t.Error(err)
	}
}

func TestWhatWasSavedSinceThePlanStays(t *testing.T) {
	path := saved(t, `{"z": 1}`)
	p := plan(t, enable(path, "a"))
	must(t, os.WriteFile(path, []byte(`{"z": 2}`), 0o600))
	must(t, p.Apply())
	wantText(t, path, `{"z": 2, "a": true}`)
}

func TestEachBadFileIsNamedAndThereIsNoPlan(t *testing.T) {
	good, bad := saved(t, "{}"), []string{saved(t, "{oops"), saved(t, "\xff\xfe{\x00}\x00"), t.TempDir()}
	p, err := setup.NewPlan([]setup.Edit{enable(good, "a"), enable(bad[0], "a"), enable(bad[1], "a"), enable(bad[2], "a")})
	for _, path := range bad {
		if len(p) > 0 || err == nil || !strings.Contains(err.Error(), path+" is left untouched") {
			t.Errorf("got %v, %v; want %s named", p, err, path)
		}
	}
}

func TestAFileOfOurOwnComesAndGoesWithItsFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "extensions", "ccbus", "main.js")
	holding := func(text string) setup.Edit {
		return setup.Edit{Path: path, OwnDir: true, Rewrite: func(string) (string, error) { return text, nil }}
	}
	must(t, plan(t, holding("code\n")).Apply())
	wantText(t, path, "code\n")
	must(t, plan(t, holding("")).Apply())
	if left, err := os.ReadDir(filepath.Dir(filepath.Dir(path))); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
