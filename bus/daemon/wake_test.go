//go:build unix

package daemon_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

// sleeper is a session with no process. A script stands in for the woken client as far
// as its variables and its input go, and the simulator plays the rest.
type sleeper struct {
	*rig
	worker *claudesim.Session
}

func newSleeper(t *testing.T) sleeper {
	r := newRig(t, func(c *config.Config) { c.PassEnv = []string{"NAMED", "UNSET", "CLAUDECODE"} })
	r.Options.Env = append(r.Options.Env, "NAMED=yes", "OTHER_PROJECT=key", "CLAUDECODE=1", "CLAUDE_CONFIG_DIR="+r.box.Path(".claude"))
	r.Restart()
	livetest.Put(t, r.box.Path("bin", "claude"), "#!/bin/sh\ncd; env >a; echo \"ARGS=$*\" >>a; mv a started; cat >b; mv b input\n")
	livetest.Must(t, os.Chmod(r.box.Path("bin", "claude"), 0o700))
	s := sleeper{r, r.session("worker")}
	r.send(bus.Message{To: "worker", Body: "hello", AwaitAck: true})
	s.worker.Exit()
	return s
}

// take waits for a file that the script writes, and removes it.
func (s sleeper) take(name string) string {
	s.t.Helper()
	var data []byte
	livetest.WaitFor(s.t, "the client's file "+name, func() bool {
		var err error
		data, err = os.ReadFile(s.box.Path(name))
		return err == nil
	})
	livetest.Must(s.t, os.Remove(s.box.Path(name)))
	return string(data)
}

// rise waits for the daemon to start the client, and returns that one's variables.
func (s sleeper) rise() []string {
	s.t.Helper()
	variables := strings.Split(s.take("started"), "\n")
	livetest.Must(s.t, s.worker.Resume())
	return variables
}

// sink waits for the daemon to let the client go, having given it no prompt.
func (s sleeper) sink() {
	s.t.Helper()
	if prompt := s.take("input"); prompt != "" {
		s.t.Errorf("the client was given the prompt %q", prompt)
	}
	s.worker.Exit()
}

func (s sleeper) from(path string) bus.Caller {
	return bus.Caller{Name: "test", Env: map[string]string{"PATH": path + ":" + os.Getenv("PATH")}}
}

func TestAWokenSessionRefusesAsALiveOneAndAResendWakesItAgain(t *testing.T) {
	s := newSleeper(t)
	livetest.Must(t, s.worker.SetInbound(claudesim.Refuse))
	first, err := s.Client.Send(bus.WithCaller(s.ctx, s.from("/senders")), bus.Message{To: "worker", Body: "wake up", Wake: true})
	livetest.Must(t, err)
	variables := s.rise()
	for variable, want := range map[string]bool{
		"PATH=" + s.from("/senders").Env["PATH"]: true, "NAMED=yes": true, "CLAUDE_CONFIG_DIR=" + s.box.Path(".claude"): true,
		"OTHER_PROJECT=key": false, "CLAUDECODE=1": false,
	} {
		if slices.Contains(variables, variable) != want {
			t.Errorf("%s is not as it should be in %q", variable, variables)
		}
	}
	s.sink()
	s.WantReceipts(s.worker.ID(), "hello acked", "wake up nacked refused")

	livetest.Must(t, s.worker.SetInbound(claudesim.Accept))
	_, err = s.Client.Resend(bus.WithCaller(s.ctx, s.from("/resenders")), first.MessageID)
	livetest.Must(t, err)
	if variables := s.rise(); !slices.Contains(variables, "PATH="+s.from("/resenders").Env["PATH"]) {
		t.Errorf("after the resend it had %q", variables)
	}
	s.AwaitReceipts(s.worker.ID(), "hello acked", "wake up nacked refused", "wake up acked")
	s.sink()
}

func TestAWokenSessionIsLetGoWhenItsHoldOutlastsTheMail(t *testing.T) {
	s := newSleeper(t)
	livetest.Must(t, s.worker.SetInbound(claudesim.Hold))
	s.send(bus.Message{To: "worker", Body: "wake up", Wake: true, TTL: bus.Duration(3 * time.Second)})
	s.rise()
	s.sink()
	s.AwaitReceipts(s.worker.ID(), "hello acked", "wake up nacked expired")
}

func TestAStopDuringAWakeEndsTheClientAndSpendsNoAttempt(t *testing.T) {
	s := newSleeper(t)
	s.send(bus.Message{To: "worker", Body: "wake up", Wake: true, NoRetry: true})
	s.take("started")
	s.Stop()
	s.take("input")
	s.Restart()
	s.rise()
	if r := s.AwaitReceipts(s.worker.ID(), "hello acked", "wake up acked")[1]; r.Attempts != 1 {
		t.Errorf("the receipt: %+v", r)
	}
	s.sink()
}

func TestStatusSaysWhatBecomesOfEachNameInPassEnv(t *testing.T) {
	s := newSleeper(t)
	status, err := s.Client.Status(s.ctx)
	want := []bus.PassedVariable{{Name: "NAMED", IsSet: true}, {Name: "UNSET"}, {Name: "CLAUDECODE", IsSet: true, IsWithheld: true}}
	if err != nil || !slices.Equal(status.PassEnv, want) {
		t.Errorf("%+v, %v", status.PassEnv, err)
	}
	_, err = s.Client.Send(bus.WithCaller(s.ctx, s.from("a\x00b")), bus.Message{To: "worker", Body: "wake up", Wake: true})
	if !errors.Is(err, bus.ErrBadRequest) {
		t.Errorf("with a NUL in the PATH: %v", err)
	}
}

func TestWakeDoesTheWaitingMailInOrderWithTheCallersPathAndTheNewSettings(t *testing.T) {
	s := newSleeper(t)
	s.send(bus.Message{To: "worker", Body: "one"})
	s.send(bus.Message{To: "worker", Body: "two"})
	s.Reconfigure(func(c *config.Config) { c.PassEnv = []string{"OTHER_PROJECT"} })
	answer, err := s.Client.Wake(bus.WithCaller(s.ctx, s.from("/wakers")), "worker")
	if err != nil || !answer.IsWaking || len(answer.Receipts) != 2 {
		t.Fatalf("%+v, %v", answer, err)
	}
	variables := s.rise()
	if !slices.Contains(variables, "PATH="+s.from("/wakers").Env["PATH"]) || !slices.Contains(variables, "OTHER_PROJECT=key") || slices.Contains(variables, "NAMED=yes") {
		t.Errorf("the client had %q", variables)
	}
	s.AwaitReceipts(s.worker.ID(), "hello acked", "one acked", "two acked")
	s.sink()
}

func TestAWakeWithAProfileGetsItsProgramArgumentsAndVariablesAndLogsNone(t *testing.T) {
	s := newSleeper(t)
	livetest.Put(t, s.box.Path("refuses"), "#!/bin/sh\necho \"refused $KEY\" \"$@\" | sed 's/-p .* --key //' >&2; exit 1\n")
	livetest.Must(t, os.Chmod(s.box.Path("refuses"), 0o700))
	night := config.Agent{Name: "night", Client: "claude", Args: []string{"--key", "secret-in-args"}, Env: []string{"KEY=secret-in-env", "NAMED=mine"}}
	broken := night
	broken.Name, broken.Command = "broken", s.box.Path("refuses")
	s.Reconfigure(func(c *config.Config) { c.Agents = []config.Agent{night, broken} })

	failed, err := s.Client.Send(s.ctx, bus.Message{To: "worker", Body: "fails", Wake: true, Agent: "broken", NoRetry: true, AwaitAck: true})
	if !errors.Is(err, bus.ErrNacked) || !strings.Contains(string(failed.Detail), "refused $KEY $ARG2") {
		t.Errorf("%+v, %v", failed, err)
	}
	s.send(bus.Message{To: "worker", Body: "waits"})
	_, err = s.Client.WakeAs(bus.WithCaller(s.ctx, s.from("/wakers")), "worker", "night")
	livetest.Must(t, err)
	got := strings.Join(s.rise(), "\n")
	for _, want := range []string{"KEY=secret-in-env\n", "NAMED=mine\n", "PATH=/wakers:", " --key secret-in-args\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("the client lacks %q in\n%s", want, got)
		}
	}
	s.AwaitReceipts(s.worker.ID(), "hello acked", "fails nacked error", "waits acked")
	s.sink()
	s.Stop()
	livetest.Must(t, filepath.WalkDir(s.box.BusHome, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "secret-in-") {
			t.Errorf("%s holds a secret of the profile", path)
		}
		return nil
	}))
}
