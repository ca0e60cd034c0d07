package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/userservice"
	"github.com/ccbus/ccbus/config/paths"
)

// fakeSystemctl runs one service, and does not start it again after a crash. It fails at a verb while a file no-VERB exists.
const fakeSystemctl = `cd "$HOME"
test ! -e "no-$2" || { echo "Failed to $2"; exit 1; }
case $2 in
is-enabled) echo enabled ;;
stop | restart)
  flock -sn "$CCBUS_HOME/service.lock" true || kill "$(cat service.pid)"
  flock -s "$CCBUS_HOME/service.lock" true
  test "$2" = stop || { setsid ccbus service run >/dev/null 2>&1 & echo $! >service.pid; } ;;
esac
`

// withManager returns ccbus beside stand-ins for systemctl and loginctl.
func withManager(t *testing.T) *cli {
	t.Parallel()
	box := livetest.Sandbox(t)
	c := newCLI(t, box, "PATH="+box.Path("fake")+":"+os.Getenv("PATH"))
	livetest.Put(t, box.Path("scripts", "systemctl"), "#!/bin/sh\n"+fakeSystemctl)
	livetest.Put(t, box.Path("scripts", "loginctl"), "#!/bin/sh\ntest \"$2\" != enable-linger || echo Linger=yes >~/linger\ncat ~/linger\n")
	c.launch(c.command("sh", "-c", "cp -r scripts fake && chmod +x fake/*"))().want(t, 0) // See copyTo.
	return c
}

func (c *cli) serviceStatus() userservice.Status {
	c.t.Helper()
	o := c.start("service", "status", "--json")()
	status := decode[userservice.Status](c.t, o.stdout)
	if (o.code == 0) != (status.State == userservice.Running) {
		c.t.Errorf("%+v", o)
	}
	return status
}

func (c *cli) awaitService(state userservice.State) {
	c.t.Helper()
	livetest.Poll(c.t, pollInterval, "the service to be "+string(state), func() bool { return c.serviceStatus().State == state })
}

func TestTheServiceTakesOverTheDaemonAndCommandsStartIt(t *testing.T) {
	c := withManager(t)
	c.blocked("worker")
	c.run(0, "send", "worker", "first")
	c.run(0, "send", "worker", "waits", "--id", "waits")
	before := c.status().PID

	installer := c.with("CLAUDE_CONFIG_DIR="+c.box.Path("work"), "CCBUS_CLAUDE_DIRS="+c.box.Path(".claude")+":"+c.box.Path("work"), "KEY=s3cret", "SSH_AUTH_SOCK=/s3cret")
	livetest.Put(t, c.box.Path("ccbus", "config.yaml"), "passEnv: [KEY]\n")
	if shown := installer.run(0, "service", "install", "--dry-run"); !strings.Contains(shown, "KillMode=process") || c.serviceStatus().State != userservice.NotInstalled {
		t.Fatalf("a dry run showed\n%s", shown)
	}
	said := installer.run(0, "service", "install", "--json")
	status := c.serviceStatus()
	if status.State != userservice.Running || status.StartsAt != userservice.AtBoot || status.Problem != "" || c.status().PID == before || !strings.Contains(said, "passEnv: KEY") {
		t.Fatalf("install said %s, and then the service is %+v", said, status)
	}
	if unit := livetest.Read(t, string(status.File)); strings.Contains(unit+livetest.Read(t, c.box.Path("ccbus", "service.json")), "s3cret") || !strings.Contains(unit, c.box.Path("fake")) {
		t.Errorf("the unit is\n%s", unit)
	}

	c.run(0, "stop")
	c.awaitService(userservice.Stopped)
	if got := query[bus.Receipt](c, "receipt", "waits"); got.State.Final() || c.serviceStatus().State != userservice.Running {
		t.Errorf("after a stop and a command: %+v, %+v", got, c.serviceStatus())
	}
	if said := c.run(0, "doctor", "--json"); !strings.Contains(said, "service_running") {
		t.Errorf("doctor said %s", said)
	}

	if c.run(0, "service", "uninstall", "--dry-run"); !strings.Contains(c.run(0, "config", "get", "claude.dirs"), "work") {
		t.Error("the installer's folder is not recorded")
	}
	c.run(0, "service", "uninstall")
	c.run(1, "status")
	if c.serviceStatus().State != userservice.NotInstalled || livetest.Exists(string(status.File)) || livetest.Exists(c.box.Path("ccbus", "folders.json")) {
		t.Error("uninstall left something")
	}
	c.run(0, "service", "uninstall")
}

func TestTheServiceStandsByForAnotherDaemonAndForGoodSettings(t *testing.T) {
	c := withManager(t)
	c.run(0, "service", "install")
	boot := func() { c.launch(c.command(c.box.Path("fake", "systemctl"), "--user", "restart"))().want(t, 0) }
	outside := func() {
		c.run(0, "stop")
		// The command cannot reach the manager, so it starts a daemon itself.
		livetest.Put(t, c.box.Path("no-restart"), "")
		c.run(0, "ls")
		livetest.Must(t, os.Remove(c.box.Path("no-restart")))
		boot()
		c.awaitService(userservice.Waiting)
	}
	outside()
	livetest.Must(t, syscall.Kill(c.status().PID, syscall.SIGKILL))
	c.awaitService(userservice.Running)

	outside()
	if c.run(0, "stop"); c.serviceStatus().State != userservice.Stopped {
		t.Errorf("after a stop: %+v", c.serviceStatus())
	}

	livetest.Put(t, c.box.Path("ccbus", "config.yaml"), "colour: red\n")
	boot()
	livetest.WaitFor(t, "the cause in the log", func() bool { return strings.Contains(livetest.Read(t, c.box.Path("ccbus", "daemon.log")), "colour") })
	c.awaitService(userservice.Waiting)
	livetest.Put(t, c.box.Path("ccbus", "config.yaml"), "")
	c.awaitService(userservice.Running)
}

// This is how the service runs on Windows.
func TestASupervisingServiceOutlivesACrashButNotAStop(t *testing.T) {
	c := withManager(t)
	c.with("LANG=xx").run(0, "service", "install")
	c.run(0, "stop")
	ended := c.with("CCBUS_HOME=").start("service", "run", "--supervise", paths.Under(c.box.BusHome).Service())
	c.awaitService(userservice.Running)
	first := c.status().PID
	if !slices.Contains(c.daemonVariables(), "LANG=xx") {
		t.Errorf("the daemon has %q", c.daemonVariables())
	}
	livetest.Must(t, syscall.Kill(first, syscall.SIGKILL))
	livetest.Poll(t, pollInterval, "another daemon", func() bool {
		o := c.start("status", "--json")()
		return o.code == 0 && decode[bus.Status](t, o.stdout).PID != first
	})
	c.awaitService(userservice.Running)
	c.run(0, "stop")
	ended().want(t, 0)
}

func TestServiceInstallChangesNothingWhenItCannotWork(t *testing.T) {
	c := withManager(t)
	refused := func(c *cli, want string) {
		t.Helper()
		o := c.start("service", "install")()
		if o.code != 1 || !strings.Contains(o.stderr, want) || c.serviceStatus().State != userservice.NotInstalled || livetest.Exists(c.box.Path("ccbus", "folders.json")) {
			t.Errorf("want %q: %+v", want, o)
		}
	}
	refused(c.with("PATH=/nowhere"), "Run `ccbus serve` under")
	refused(c.with("LANG=a\nExecStart=b"), "the variable LANG has a control character")
	livetest.Put(t, c.box.Path("no-enable"), "")
	refused(c, "Failed to enable")
	own := c.box.Path(".config", "systemd", "user", c.serviceStatus().Name+".service")
	livetest.Put(t, own, "mine")
	refused(c, "ccbus did not write")
	if c.run(0, "service", "uninstall"); livetest.Read(t, own) != "mine" {
		t.Error("the user's own unit was changed")
	}
	c.run(2, "service")
}

func TestTheServiceRunsALinkAndDoctorSaysWhenThatHasGone(t *testing.T) {
	c := withManager(t)
	link := c.box.Path("current")
	livetest.Must(t, os.Symlink(c.copyTo("v1"), link))
	c.launch(c.command(link, "service", "install"))().want(t, 0)
	if status := c.serviceStatus(); string(status.Program) != link {
		t.Errorf("%+v", status)
	}
	c.run(0, "stop")
	livetest.Must(t, os.Remove(link))
	if said := c.run(0, "doctor", "--json"); !strings.Contains(said, "service_problem") || !strings.Contains(said, "runs ~/current, which is not there") {
		t.Errorf("doctor said %s", said)
	}
	// The state folder may be deleted, or copied for a second daemon.
	c.launch(c.command("sh", "-c", "mkdir copy && mv ccbus/service.json copy"))().want(t, 0)
	if status := c.with("CCBUS_HOME=" + c.box.Path("copy")).serviceStatus(); status.State != userservice.NotInstalled {
		t.Errorf("another state folder's service: %+v", status)
	}
	if status := c.serviceStatus(); !strings.Contains(string(status.Problem), "service.json is missing") {
		t.Errorf("%+v", status)
	}
	if c.run(0, "service", "uninstall"); c.serviceStatus().State != userservice.NotInstalled {
		t.Error("it is still installed")
	}
}

func TestNoServiceIsInstalledThatWouldEraseWhatTheUsersVariableKeeps(t *testing.T) {
	c := withManager(t)
	shell := c.with("CCBUS_RETENTION=52w")
	if o := shell.start("service", "install")(); o.code != 1 || !strings.Contains(o.stderr, "ccbus config set retention") || c.serviceStatus().State != userservice.NotInstalled {
		t.Fatalf("%+v", o)
	}
	c.run(0, "config", "set", "retention", "52w")
	if said := shell.run(0, "service", "install", "--dry-run"); strings.Contains(said, "would fail") {
		t.Errorf("once the file has it, a dry run says %s", said)
	}
}
