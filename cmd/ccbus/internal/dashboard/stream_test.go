package dashboard

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

func TestWorktreesAreListedUnderTheirRepository(t *testing.T) {
	root := t.TempDir()
	in := func(path string) bus.Text { return bus.Text(filepath.Join(root, filepath.FromSlash(path))) }
	for path, content := range map[string]string{
		"shop/.git/HEAD":  "",
		"beside/.git":     "gitdir: " + filepath.ToSlash(root) + "/shop/.git/worktrees/beside\r\n",
		"relative/.git":   "gitdir: ../shop/.git/worktrees/relative\n",
		"shop/third/.git": "gitdir: ../.git/modules/third\n",
	} {
		livetest.Must(t, os.MkdirAll(filepath.Dir(string(in(path))), 0o700))
		livetest.Must(t, os.WriteFile(string(in(path)), []byte(content), 0o600))
	}
	places := repositories{machine: "here", byFolder: map[bus.Text]bus.Text{}}
	for folder, want := range map[string]string{
		"shop": "shop", "shop/api/v1": "shop", "beside/api": "shop", "relative": "shop", "shop/third": "shop/third", "removed": "removed",
	} {
		if got := places.of(&bus.Session{Machine: "here", Cwd: in(folder)}); got != in(want) {
			t.Errorf("%s is in %s, want %s", folder, got, in(want))
		}
	}
	if got := places.of(&bus.Session{Machine: "there", Cwd: in("beside")}); got != in("beside") {
		t.Errorf("another machine's folder is in %s", got)
	}
}
