//go:build unix

package socket

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// folderOfLength makes a folder whose path has so many bytes.
func folderOfLength(t *testing.T, length int) string {
	home := livetest.Sandbox(t).Home
	dir := filepath.Join(home, strings.Repeat("d", length-len(home)-1))
	livetest.Must(t, os.Mkdir(dir, 0o700))
	return dir
}

func TestALongNameWorksWhereverTheShortestDoes(t *testing.T) {
	dir := folderOfLength(t, maxPath-len("/x"))
	path := filepath.Join(dir, strings.Repeat("n", 40))
	livetest.Put(t, path, "left by a daemon that was killed")
	listener, err := Listen(path)
	livetest.Must(t, err)

	t.Chdir(dir)
	conn, err := Dial(t.Context(), filepath.Base(path))
	livetest.Must(t, err)
	livetest.Must(t, errors.Join(conn.Close(), listener.Close()))
	if left, _ := os.ReadDir(dir); len(left) > 0 || !Vanished(path) {
		t.Errorf("it left %v", left)
	}
}

func TestAFolderWithNoRoomForASocketIsAnError(t *testing.T) {
	if _, err := Listen(filepath.Join(folderOfLength(t, maxPath), "x")); !errors.Is(err, syscall.ENAMETOOLONG) {
		t.Errorf("got %v", err)
	}
}
