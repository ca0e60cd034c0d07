package config

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func TestSetKeepsTheRestOfTheFile(t *testing.T) {
	p := home(t)
	for _, c := range []struct{ before, key, value, after string }{
		{"", "ttl", "2h", "ttl: 2h\n"},
		{"# only a comment\n", "ttl", "2h", "# only a comment\nttl: 2h\n"},
		{"# above\nTTL: 1h # beside\nport: 1\n", "ttl", "2h", "# above\nTTL: 2h # beside\nport: 1\n"},
		{"\uFEFF# above\r\nport: 1\r\n", "LOG_LEVEL", "WARN", "# above\r\nport: 1\r\nlogLevel: warn\r\n"},
		{"\xff\xfe#\x00\r\x00\n\x00", "port", "1", "#\r\nport: 1\r\n"}, // UTF-16
		{"ttl: wrong\ntypo: 1\n", "ttl", "2h", "ttl: 2h\ntypo: 1\n"},
		{"codex:\n", "codex.command", "cx", "codex:\n  command: cx\n"},
		{"codex.command: a\n", "codex.command", "b: #c", "codex.command: 'b: #c'\n"},
		{"", "machine", "null", "machine: \"null\"\n"},
	} {
		save(t, p, c.before)
		err := schema.Set(p, c.key, c.value)
		if got, _ := os.ReadFile(p.ConfigFile()); err != nil || string(got) != c.after {
			t.Errorf("%s in %q: got %q, %v; want %q", c.key, c.before, got, err, c.after)
		}
	}
}

func TestSetRefusesWithoutWriting(t *testing.T) {
	p := home(t)
	for _, c := range []struct{ before, key, value string }{
		{"port: 1\n", "prot", "2"},
		{"port: 1\n", "port", "many"},
		{"port: [\n", "port", "2"},
	} {
		save(t, p, c.before)
		err := schema.Set(p, c.key, c.value)
		if got, _ := os.ReadFile(p.ConfigFile()); !errors.Is(err, ErrInvalid) || string(got) != c.before {
			t.Errorf("%+v: %v, leaving %q", c, err, got)
		}
	}
}

func TestSetStoresAFolderInFull(t *testing.T) {
	p := home(t)
	dir := filepath.Join(t.TempDir(), "a"+string(filepath.ListSeparator)+"b")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if err := schema.Set(p, "claude.dirs", "work"+string(filepath.ListSeparator)+"~/play"); err != nil {
		t.Fatal(err)
	}
	want := []string{filepath.Join(dir, "work"), filepath.Join(p.State, "play")}
	if got := mustLoad(t, p).Clients["claude"].Dirs; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSetWritesThroughALink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a link needs a privilege")
	}
	p := home(t)
	target := filepath.Join(t.TempDir(), "dotfile")
	if err := errors.Join(os.WriteFile(target, nil, 0o600), os.Symlink(target, p.ConfigFile()), schema.Set(p, "port", "1")); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(target); string(got) != "port: 1\n" {
		t.Errorf("the target holds %q", got)
	}
}
