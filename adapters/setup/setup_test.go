package setup_test

import (
	"os"
	"path/filepath"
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
	return setup.EditJSON(path, "enable "+key, func(d *setup.Document) error { return d.Set(true, key) })
}

func plan(t *testing.T, edits ...setup.Edit) setup.Plan {
	t.Helper()
	p, err := setup.NewPlan(edits)
	must(t, err)
	return p
}

func apply(t *testing.T, p setup.Plan) {
	t.Helper()
	_, err := p.Apply(t.Context())
	must(t, err)
}

func TestAPlanShowsOnlyWhatChangesAndIsSafeTwice(t *testing.T) {
	const before = "{\n  \"token\": \"secret\",\n  \"a\": true\n}\n"
	path := saved(t, before)
	p := plan(t, enable(path, "a"), enable(path, "b"))
	wantText(t, path, before)
	if c := p.Changes; len(c) != 1 || c[0].Action != setup.Modify || !slices.Equal(c[0].Why, []string{"enable b"}) || !slices.Equal(c[0].Diff, []string{"+ b = true"}) {
		t.Fatalf("plan: %+v", p)
	}
	apply(t, p)
	if again := plan(t, enable(path, "a"), enable(path, "b")); len(again.Changes) != 0 {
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
		apply(t, plan(t, enable(path, "a")))
		wantText(t, path, after)
	}
}

func TestUTF16StaysWhereTheClientReadsIt(t *testing.T) {
	wide := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	path := saved(t, wide("{\r\n  \"z\": 1\r\n}"))
	edit := enable(path, "a")
	edit.UTF16 = true
	apply(t, plan(t, edit))
	wantText(t, path, wide("{\r\n  \"z\": 1,\r\n  \"a\": true\r\n}"))
}

func TestWhatWasSavedSinceThePlanStays(t *testing.T) {
	path := saved(t, `{"z": 1}`)
	p := plan(t, enable(path, "a"))
	must(t, os.WriteFile(path, []byte(`{"z": 2}`), 0o600))
	apply(t, p)
	wantText(t, path, `{"z": 2, "a": true}`)
}

func TestEachBadFileIsNamedAndThereIsNoPlan(t *testing.T) {
	good, bad := saved(t, "{}"), []string{saved(t, "{oops"), saved(t, "\xff\xfe{\x00}\x00"), t.TempDir()}
	p, err := setup.NewPlan([]setup.Edit{enable(good, "a"), enable(bad[0], "a"), enable(bad[1], "a"), enable(bad[2], "a")})
	for _, path := range bad {
		if len(p.Changes) > 0 || err == nil || !strings.Contains(err.Error(), path+": ") {
			t.Errorf("got %v, %v; want %s named", p, err, path)
		}
	}
}

func TestAFileOfOurOwnComesAndGoesWithItsFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "extensions", "ccbus", "main.js")
	apply(t, plan(t, setup.OwnFile(path, "", "code\nedited\n")))
	p := plan(t, setup.OwnFile(path, "", "code\nnew\n"))
	if diff := p.Changes[0].Diff; !slices.Equal(diff, []string{"- (1 of its lines)", "+new"}) {
		t.Errorf("the diff is %q", diff)
	}
	apply(t, p)
	wantText(t, path, "code\nnew\n")
	apply(t, plan(t, setup.OwnFile(path, "", "")))
	if left, err := os.ReadDir(filepath.Dir(filepath.Dir(path))); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
