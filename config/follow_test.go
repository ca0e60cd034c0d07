package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ccbus/ccbus/config/paths"
)

const year = 365 * 24 * time.Hour

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// following runs a test, with a clock of its own, on a file that has some text or does not exist.
func following(t *testing.T, text string, test func(t *testing.T, p paths.Paths, f *Follower)) {
	p := home(t)
	synctest.Test(t, func(t *testing.T) {
		if text != "" {
			save(t, p, text)
			must(t, os.Chtimes(p.ConfigFile(), time.Now(), time.Now()))
		}
		f, err := schema.Follow(p, nil)
		must(t, err)
		test(t, p, f)
	})
}

func wantRetention(t *testing.T, f *Follower, want time.Duration, provisional bool) {
	t.Helper()
	if r := f.Read(); r.Problem != nil || r.Config.Retention != want || r.Provisional != provisional {
		t.Fatalf("the retention is %v, want %v: %+v", r.Config.Retention, want, r)
	}
}

func TestEveryWayToSaveIsFollowed(t *testing.T) {
	following(t, "", func(t *testing.T, p paths.Paths, f *Follower) {
		file, other := p.ConfigFile(), filepath.Join(t.TempDir(), "dotfile")
		write := func(path, days string) error { return os.WriteFile(path, []byte("retention: "+days+"d\n"), 0o600) }
		want := func(days time.Duration, errs ...error) {
			t.Helper()
			must(t, errs...)
			wantRetention(t, f, days*24*time.Hour, false)
		}
		want(30, os.RemoveAll(filepath.Dir(file)))
		want(1, os.MkdirAll(filepath.Dir(file), 0o700), write(file, "1"))
		info, err := os.Stat(file)
		must(t, err)
		want(2, write(file, "2"), os.Chtimes(file, info.ModTime(), info.ModTime()))
		want(3, write(file+".new", "3"), os.Rename(file+".new", file))
		want(4, write(other, "4"), os.Remove(file), os.Symlink(other, file))
		want(5, write(other+".new", "5"), os.Rename(other+".new", other))
		want(6, schema.Set(p, "retention", "6d"))
		if f.Read().Config != f.Read().Config { //nolint:staticcheck // Each call looks at the file.
			t.Error("a file that has not changed was loaded again")
		}
	})
}

func TestABadFileKeepsTheLastGoodSettings(t *testing.T) {
	following(t, "retention: 365d\n", func(t *testing.T, p paths.Paths, f *Follower) {
		wantBad := func(cause string) {
			t.Helper()
			if r := f.Read(); r.Problem == nil || !strings.Contains(r.Problem.Error(), cause) || r.Config.Retention != year {
				t.Fatalf("want a problem with %q, and a year: %+v", cause, r)
			}
		}
		for text, cause := range map[string]string{"retention: 36": `"36"`, "retention: 1d\ncolour: red": "config.yaml:2", "ttl: [": "not valid YAML"} {
			save(t, p, text)
			wantBad(cause)
		}
		save(t, p, "retention: 365d\n")
		misnamed := strings.TrimSuffix(p.ConfigFile(), "aml") + "ml"
		must(t, os.WriteFile(misnamed, nil, 0o600))
		wantBad("config.yml")
		must(t, os.Remove(misnamed))
		wantRetention(t, f, year, false)

		// The cause may pass while the file stays as it is.
		save(t, p, "retention: 1h\nclaude: {dirs: '~/a,b'}")
		wantBad("create the folder")
		must(t, os.Mkdir(filepath.Join(os.Getenv("HOME"), "a,b"), 0o700))
		time.Sleep(retryTime)
		wantRetention(t, f, time.Hour, false)
	})
}

func TestAFileThatIsBeingSavedChangesNothing(t *testing.T) {
	const whole = "ttl: 1d\nretention: 365d\n"
	following(t, whole, func(t *testing.T, p paths.Paths, f *Follower) {
		for _, empty := range []func(){func() { save(t, p, "") }, func() { must(t, os.Remove(p.ConfigFile())) }} {
			empty()
			wantRetention(t, f, year, false)
			time.Sleep(blankTime - time.Second)
			wantRetention(t, f, year, false)
			save(t, p, whole)
			wantRetention(t, f, year, false)
		}
		save(t, p, "ttl: 1d\n")
		time.AfterFunc(settleTime/2, func() { save(t, p, whole) })
		wantRetention(t, f, year, false)
	})
}

func TestTheDefaultRetentionErasesNothingAtFirst(t *testing.T) {
	const month = 30 * 24 * time.Hour
	following(t, "ttl: 1d\n", func(t *testing.T, p paths.Paths, f *Follower) {
		wantRetention(t, f, month, true) // The daemon may have started during a save.
		save(t, p, "retention: 365d\n")
		wantRetention(t, f, year, false)

		save(t, p, "ttl: 1d\n")
		wantRetention(t, f, month, true)
		save(t, p, "ttl: 1d\nretention: 36")
		f.Read()
		time.Sleep(trustTime)
		if r := f.Read(); !r.Provisional {
			t.Fatalf("a bad file has made the default count: %+v", r)
		}

		must(t, os.Remove(p.ConfigFile()))
		f.Read()
		time.Sleep(blankTime)
		wantRetention(t, f, month, true)
		time.Sleep(trustTime)
		wantRetention(t, f, month, false)
		save(t, p, "ttl: 2d\n")
		wantRetention(t, f, month, false)
	})
}

func TestARelativePathInAVariableKeepsItsMeaning(t *testing.T) {
	p, start := home(t), t.TempDir()
	t.Chdir(start)
	t.Setenv("CLAUDE_CONFIG_DIR", "account")
	f, err := schema.Follow(p, nil)
	must(t, err)
	t.Chdir(t.TempDir())
	save(t, p, "ttl: 1h")
	if c := f.Read().Config; c.TTL != time.Hour || c.Clients["claude"].Dirs[0] != filepath.Join(start, "account") {
		t.Errorf("the ttl is %v, and the folders are %q", c.TTL, c.Clients["claude"].Dirs)
	}
}
