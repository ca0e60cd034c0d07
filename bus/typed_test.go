package bus_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/bus"
)

func TestADurationsUnitMayBeACapital(t *testing.T) {
	var d bus.Duration
	if err := json.Unmarshal([]byte(`"12H"`), &d); err != nil || time.Duration(d) != 12*time.Hour {
		t.Errorf("got %v, %v", time.Duration(d), err)
	}
}

func TestABodyWithNULsIsNotText(t *testing.T) {
	for _, body := range []string{"h\x00i\x00", "c\x00a\x00f\x00\xe9\x00"} {
		if err := bus.CheckBody(body); !errors.Is(err, bus.ErrBadRequest) || !strings.Contains(err.Error(), "UTF-16") {
			t.Errorf("%q: %v", body, err)
		}
	}
}

// Connect creates the folder before it finds that there is no such command.
func TestHomeMayBeginWithATilde(t *testing.T) {
	home := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	_, failed := bus.Connect(t.Context(), bus.Options{Home: "~/bus", Command: filepath.Join(home, "missing")})
	if _, err := os.Stat(filepath.Join(home, "bus")); err != nil {
		t.Errorf("%v, after %v", err, failed)
	}
}
