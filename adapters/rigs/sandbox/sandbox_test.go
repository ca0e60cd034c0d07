package sandbox_test

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

func open(t *testing.T) *sandbox.Sandbox {
	t.Helper()
	box, err := sandbox.New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = box.Close() })
	return box
}

func TestEnvPointsOnlyInside(t *testing.T) {
	t.Setenv("CLAUDE_CONFIG_DIR", "/elsewhere")
	box := open(t)
	for _, pair := range box.Env() {
		key, value, _ := strings.Cut(pair, "=")
		value = strings.TrimPrefix(value, `log_path="`)
		if key != "PATH" && key != "SystemRoot" && !strings.HasPrefix(value, box.Home) {
			t.Errorf("%s is outside the sandbox", pair)
		}
	}
}

func TestSocketsFitUnderALongTMPDIR(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), strings.Repeat("x", 120)))
	l, err := net.Listen("unix", filepath.Join(open(t).RuntimeDir, "4194304.sock"))
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
}

func TestCloseRemovesEverything(t *testing.T) {
	box := open(t)
	if err := os.WriteFile(filepath.Join(box.BusHome, "store"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := box.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(box.Home); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("home after Close: %v", err)
	}
}
