//go:build race

package e2e

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// raceOnPurpose is the variable that makes the test binary have a data race and exit.
const raceOnPurpose = "CCBUS_TEST_RACE"

func init() {
	buildFlags = append(buildFlags, "-race")
	if os.Getenv(raceOnPurpose) != "" {
		count, done := 0, make(chan struct{})
		go func() {
			count++
			close(done)
		}()
		count++
		<-done
		os.Exit(count)
	}
}

func TestTheBinaryHasTheRaceDetector(t *testing.T) {
	t.Parallel()
	path, err := buildBinary()
	livetest.Must(t, err)
	info, err := buildinfo.ReadFile(path)
	livetest.Must(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Errorf("it was built with %v", info.Settings)
	}
}

// errorRecorder is a test whose Error only keeps the text.
type errorRecorder struct {
	testing.TB
	errors string
}

func (r *errorRecorder) Error(args ...any) { r.errors += fmt.Sprint(args...) }

func TestARaceInAnyProcessFailsItsTest(t *testing.T) {
	t.Parallel()
	var recorder errorRecorder
	t.Run("with a process whose output and exit code are ignored", func(t *testing.T) {
		recorder.TB = t
		self, err := os.Executable()
		livetest.Must(t, err)
		c := newCLI(t, livetest.Sandbox(&recorder), raceOnPurpose+"=1")
		c.launch(c.command(self))()
	})
	if !strings.Contains(recorder.errors, "WARNING: DATA RACE") {
		t.Errorf("the test's errors are %q", recorder.errors)
	}
}
