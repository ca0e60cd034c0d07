//go:build unix

package alert

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/proc"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/config"
)

// shell returns a command that runs a script, in which $0 is a file to write to.
func shell(t *testing.T, script string) (command []string, written func() string) {
	file := filepath.Join(t.TempDir(), "out")
	return []string{"sh", "-c", script, file}, func() string {
		data, _ := os.ReadFile(file)
		return string(data)
	}
}

var sender = Sender{Env: adapters.Environment{"PATH=/usr/bin:/bin", "XDG_RUNTIME_DIR=/run/mine", "KEY=SECRET-key", "OTHER=other", "MARK=mark"}, Marks: []string{"MARK"}}

func TestACommandGetsALineOfJSONAndAWorkersVariables(t *testing.T) {
	command, written := shell(t, `{ cat; echo "$KEY,$OTHER,$MARK,$1"; } > "$0"`)
	failure := sender.Send(t.Context(), config.Alert{Command: append(command, "$(id) *")}, []string{"KEY", "MARK"}, marked)
	if want := jsonOf(marked) + "\nSECRET-key,,,$(id) *\n"; failure != nil || written() != want {
		t.Errorf("it got %q, and gave %v", written(), failure)
	}
}

func TestACommandsFailureHasItsCauseAndNoSecret(t *testing.T) {
	noisy := []string{"sh", "-c", `head -c 100000 /dev/zero | tr '\0' x >&2; echo " bad $KEY at https://host/SECRET: $0" >&2; exit 3`, "SECRET-argument"}
	for want, command := range map[string][]string{
		"{it ended with exit status 3 bad $KEY at … …}":               noisy,
		"{its program is not on the daemon's PATH }":                  {"no-such-program"},
		"{its program cannot be started: no such file or directory }": {filepath.Join(t.TempDir(), "missing")},
	} {
		if failure := sender.Send(t.Context(), config.Alert{Command: command}, []string{"KEY"}, marked); failure == nil || fmt.Sprint(*failure) != want {
			t.Errorf("got %#v, want %s", failure, want)
		}
	}
}

func TestACommandThatHangsIsKilledWithItsChildren(t *testing.T) {
	// With job control, a child has a process group of its own. The command exits 0 if it outlives its first child.
	command, written := shell(t, `trap '' TERM; sleep 600 & a=$!; set -m; for i in {1..20}; do sleep 600 & done; echo $$ $(jobs -p) > "$0"; wait $a; exit 0`)
	command[0] = "bash"
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan *Failure)
	go func() { ended <- sender.Send(ctx, config.Alert{Command: command}, nil, marked) }()
	livetest.WaitFor(t, "the command to start", func() bool { return strings.HasSuffix(written(), "\n") })
	var started []proc.ID
	for word := range strings.FieldsSeq(written()) {
		pid, _ := strconv.Atoi(word)
		id, err := proc.Identify(pid)
		livetest.Must(t, err)
		started = append(started, id)
	}
	if cancel(); <-ended == nil {
		t.Error("it counts as arrived")
	}
	for _, id := range started {
		livetest.WaitFor(t, "a process to end", func() bool { return proc.Check(id).State != proc.Alive })
	}
}

func TestACommandThatLeavesAChildRunningHasArrived(t *testing.T) {
	command, written := shell(t, `sleep 600 & echo $! > "$0"`)
	failure := sender.Send(t.Context(), config.Alert{Command: command}, nil, marked)
	pid, _ := strconv.Atoi(strings.TrimSpace(written()))
	child, err := os.FindProcess(pid)
	livetest.Must(t, err)
	if err := child.Kill(); failure != nil || err != nil {
		t.Errorf("it gave %v, and its child %v", failure, err)
	}
}

func TestTheDesktopGetsInertTextAndTheSessionBus(t *testing.T) {
	s, alert := sender, marked
	var written func() string
	s.Desktop, written = shell(t, `{ cat; echo " $DBUS_SESSION_BUS_ADDRESS$KEY"; } > "$0"`)
	alert.Text = "Session <b>a_b</b> & $(calc) `n ]]> \\074"
	want := "Session ＜b＞a_b＜/b＞ ＆ ＄(calc) ｀n ]]＞ ＼074 "
	if runtime.GOOS == "linux" {
		want += "unix:path=/run/mine/bus"
	}
	if failure := s.Send(t.Context(), config.Alert{Desktop: true}, []string{"KEY"}, alert); failure != nil || written() != want+"\n" {
		t.Errorf("it got %q, and gave %v", written(), failure)
	}
}
