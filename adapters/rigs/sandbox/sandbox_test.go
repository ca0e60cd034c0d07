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

func TestOnlyTheServersSwapOfItsOptionsIsNoRace(t *testing.T) {
	const server = "github.com/nats-io/nats-server/v2/server."
	report := func(writer, caller string) string {
		return "==================\nWARNING: DATA RACE\nWrite at 0x10 by goroutine 1:\n  " + writer + "()\n      a.go:1\n  " + caller + "()\n      b.go:2\n==================\n"
	}
	swap := report(server+"(*Server).setOpts", "hub.adopt")
	for text, isRace := range map[string]bool{
		swap:                                  false,
		swap + report("hub.adopt", "hub.run"): true,
		report(server+"(*Server).reloadOptions", "hub.adopt"): true,
		report("hub.adopt", server+"(*Server).setOpts"):       true,
	} {
		box := open(t)
		log := box.Path("data-race.1")
		if err := os.WriteFile(log, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := box.Races(); (err != nil) != isRace {
			t.Errorf("got %v for\n%s", err, text)
		}
		if err := os.Remove(log); err != nil {
			t.Fatal(err)
		}
	}
}
