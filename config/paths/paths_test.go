package paths

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestUsualFolders(t *testing.T) {
	root := t.TempDir()
	in := func(path string) string { return filepath.Join(root, filepath.FromSlash(path)) }
	for _, c := range []struct {
		goos string
		env  map[string]string
		want Paths
	}{
		{"linux", map[string]string{"HOME": root}, Paths{in(".local/state/ccbus"), in(".config/ccbus")}},
		{"linux", map[string]string{"XDG_STATE_HOME": in("s"), "XDG_CONFIG_HOME": in("c")}, Paths{in("s/ccbus"), in("c/ccbus")}},
		{"linux", map[string]string{"HOME": root, "XDG_STATE_HOME": "relative"}, Paths{in(".local/state/ccbus"), in(".config/ccbus")}},
		{"darwin", map[string]string{"HOME": root}, Under(in("Library/Application Support/ccbus"))},
		{"windows", map[string]string{"LOCALAPPDATA": root, "APPDATA": in("roaming")}, Under(in("ccbus"))},
	} {
		if got, err := usual(c.goos, func(name string) string { return c.env[name] }); err != nil || got != c.want {
			t.Errorf("%s with %v: %+v, %v; want %+v", c.goos, c.env, got, err, c.want)
		}
	}
}

func TestDefault(t *testing.T) {
	for _, name := range []string{"CCBUS_HOME", "HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "LOCALAPPDATA"} {
		t.Setenv(name, "")
	}
	if _, err := Default(); err == nil || !strings.Contains(err.Error(), "set CCBUS_HOME") {
		t.Errorf("with no home: %v", err)
	}
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("CCBUS_HOME", "bus")
	if got, err := Default(); err == nil || !strings.Contains(err.Error(), "each working folder") || !strings.Contains(err.Error(), filepath.Join(dir, "bus")) {
		t.Errorf("with a relative CCBUS_HOME: %+v, %v", got, err)
	}
}

func TestHomeAsPeopleTypeIt(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("WHO", "ada")
	t.Setenv("NOT_SET", "")
	if err := os.Mkdir(filepath.Join(home, "$Bin"), 0o700); err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		"~": "", "~/x": "x", "$HOME/x": "x", "${HOME}/x": "x", "%USERPROFILE%/x": "x", "$env:USERPROFILE/x": "x",
		"~/$WHO/${WHO}s": "ada/adas", "~/c$/5%": "c$/5%", "~/$Bin/x": "$Bin/x", "~/a~": "a~",
	} {
		t.Setenv("CCBUS_HOME", typed)
		if got, err := Default(); err != nil || got != Under(filepath.Join(home, want)) {
			t.Errorf("%s: %+v, %v", typed, got, err)
		}
	}
	for typed, want := range map[string]string{"$NOT_SET/x": "NOT_SET, which is not set", "~ada/x": "another user's home"} {
		t.Setenv("CCBUS_HOME", typed)
		if got, err := Default(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %+v, %v", typed, got, err)
		}
	}

	t.Setenv("CCBUS_HOEM", home)
	t.Setenv("CCBUS_HOME", "")
	if got, err := Default(); err == nil || !strings.Contains(err.Error(), "did you mean CCBUS_HOME?") {
		t.Errorf("with CCBUS_HOEM: %+v, %v", got, err)
	}
}

func TestFilesArePrivate(t *testing.T) {
	p := Under(filepath.Join(t.TempDir(), "new"))
	if err := WritePrivate(p.UserKey(), nil); err == nil || !strings.Contains(err.Error(), p.UserKey()) {
		t.Errorf("with no folder: %v", err)
	}
	if err := p.Ensure(); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(p.UserKey(), []byte("old and readable"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := WritePrivate(p.UserKey(), []byte("new")); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(p.UserKey())
	if entries, _ := os.ReadDir(p.State); string(got) != "new" || len(entries) != 1 {
		t.Errorf("it holds %q, among %v", got, entries)
	}
	for _, path := range []string{p.State, p.UserKey()} {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}
