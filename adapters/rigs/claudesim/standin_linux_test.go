package claudesim

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestIdentityBelongsToARealProcess(t *testing.T) {
	r := start(t, Options{})
	entry := r.Entry()
	state := func() string {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", entry.PID))
		if fields := strings.Fields(string(stat)); err == nil && fields[21] == entry.ProcStart {
			return fields[2]
		}
		return "gone"
	}
	if got := state(); got == "Z" || got == "gone" {
		t.Errorf("at the start: %s", got)
	}
	r.Zombie()
	if got := state(); got != "Z" {
		t.Errorf("after Zombie: %s", got)
	}
	r.Kill()
	if got := state(); got != "gone" {
		t.Errorf("after Kill: %s", got)
	}
}
