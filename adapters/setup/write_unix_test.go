//go:build unix

package setup_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ccbus/ccbus/adapters/setup"
)

type properties struct {
	owner, group uint32
	mode         fs.FileMode
	attribute    string
}

func propertiesOf(t *testing.T, path string) properties {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	value := make([]byte, 16)
	n, _ := unix.Getxattr(path, "user.note", value)
	stat := info.Sys().(*syscall.Stat_t)
	return properties{stat.Uid, stat.Gid, info.Mode(), string(value[:max(n, 0)])}
}

// giveAway gives a file to another user, or for an ordinary user to the last of that user's groups.
func giveAway(t *testing.T, path string) {
	t.Helper()
	owner, group := 4242, 4343
	if os.Geteuid() != 0 {
		groups, err := os.Getgroups()
		must(t, err)
		groups = append([]int{os.Getegid()}, groups...)
		owner, group = os.Geteuid(), groups[len(groups)-1]
	}
	must(t, os.Chown(path, owner, group))
}

func TestAFileKeepsItsLinksAndProperties(t *testing.T) {
	for name, link := range map[string]func(target, name string) error{"symbolic": os.Symlink, "hard": os.Link} {
		t.Run(name, func(t *testing.T) {
			target, linked := saved(t, `{"z": 1, "long": "enough to be cut"}`), filepath.Join(t.TempDir(), "link.json")
			giveAway(t, target)
			must(t, os.Chmod(target, 0o664))
			_ = unix.Setxattr(target, "user.note", []byte("mine"), 0) // A file system may have no attributes.
			must(t, link(target, linked))
			before := propertiesOf(t, target)
			check := func(want string, edits ...setup.Edit) {
				t.Helper()
				apply(t, plan(t, edits...))
				for _, path := range []string{target, linked} {
					wantText(t, path, want)
					wantAlone(t, path)
					if after := propertiesOf(t, path); after != before {
						t.Errorf("%s has %+v, and had %+v", path, after, before)
					}
				}
			}
			check(`{"z": 1}`, setup.EditJSON(linked, "", func(d *setup.Document) error { return d.Delete("long") }))
			// Two accounts may share one file.
			check(`{"z": 1, "a": true}`, enable(linked, "a"), enable(target, "a"))
		})
	}
}

func TestANewFileIsPrivateToTheOwnerOfItsFolder(t *testing.T) {
	home := t.TempDir()
	giveAway(t, home)
	path := filepath.Join(home, "client", "settings.json")
	apply(t, plan(t, enable(path, "a")))
	for _, made := range []string{filepath.Dir(path), path} {
		if got := propertiesOf(t, made); got.owner != propertiesOf(t, home).owner || got.mode&0o077 != 0 {
			t.Errorf("%s has %+v", made, got)
		}
	}
}

func TestAReadOnlyFolderIsNamedInThePlan(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o500))
	if _, err := setup.NewPlan([]setup.Edit{enable(filepath.Join(dir, "client", "settings.json"), "a")}); err == nil || !strings.Contains(err.Error(), dir+" is read-only") {
		t.Errorf("got %v", err)
	}
}
