package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
)

// moduleRoot is relative to this package, where its tests run.
const moduleRoot = "../../../.."

var binDir string

// builtEnv names the binDir of the test binary that has started this one.
const builtEnv = "CCBUS_TEST_BUILT"

func TestMain(m *testing.M) {
	if binDir = os.Getenv(builtEnv); binDir != "" {
		m.Run()
		return
	}
	var err error
	if binDir, err = os.MkdirTemp("", "ccbus-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// buildFlags gains -race when the tests are built with it. Debug information would only slow the linker.
var buildFlags = []string{"-ldflags=-w"}

// build builds a program into binDir, and returns its path.
func build(name, pkg string) (string, error) {
	path := filepath.Join(binDir, name)
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	if livetest.Exists(path) {
		return path, nil
	}
	if out, err := exec.Command("go", slices.Concat([]string{"build", "-o", path}, buildFlags, []string{pkg})...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
}

// buildBinary builds ccbus once for the whole run.
var buildBinary = sync.OnceValues(func() (string, error) {
	// go test caches a result until a file that the test looked at changes, so look at every source file.
	err := filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		_, _ = os.Stat(path)
		return err
	})
	if err != nil {
		return "", err
	}
	return build("ccbus", moduleRoot+"/cmd/ccbus")
})

// cli runs the built binary in a sandbox. Call it from the test's own goroutine.
type cli struct {
	t   testing.TB
	box *sandbox.Sandbox
	// path is the binary.
	path string
	// env is the whole environment, with the binary first on PATH.
	env []string
	// prefix goes before each command, to run it on another host.
	prefix []string
	// polling is made on first use, by poller.
	polling *bus.Client
}

// newCLI returns ccbus in box, with more KEY=VALUE pairs if given: a rig's Env,
// say. The daemon that a command starts is stopped when the test ends, and its
// log is shown if the test failed.
func newCLI(t testing.TB, box *sandbox.Sandbox, env ...string) *cli {
	t.Helper()
	path, err := buildBinary()
	livetest.Must(t, err)
	// A client that the daemon wakes needs the rig's variables, which point it at the mock, and passes GORACE to any ccbus that it runs.
	names := []string{"GORACE"}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	env = slices.Concat(box.Env(), []string{"CCBUS_PASS_ENV=" + strings.Join(names, ",")}, env)
	var search string
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			search = value
		}
	}
	c := &cli{t: t, box: box, path: path, env: append(env, "PATH="+binDir+string(filepath.ListSeparator)+search)}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), livetest.Timeout)
		defer cancel()
		for c.isStartingDaemon() && ctx.Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		stop := exec.CommandContext(ctx, path, "stop")
		stop.Env = c.env
		_ = stop.Run() // There may be no daemon.
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(box.BusHome, "daemon.log"))
			t.Logf("daemon.log:\n%s", log)
		}
	})
	return c
}

// isStartingDaemon reports whether the hook or the MCP server has left a command behind that is to start the sandbox's daemon.
func (c *cli) isStartingDaemon() bool {
	all, _ := process.Processes() // Where none can be listed, none is waited for.
	return slices.ContainsFunc(all, func(p *process.Process) bool {
		if args, _ := p.CmdlineSlice(); len(args) != 2 || args[1] != "env" {
			return false
		}
		env, _ := p.Environ()
		return slices.Contains(env, "HOME="+c.box.Home)
	})
}

// outcome is how a command ended.
type outcome struct {
	code           int
	stdout, stderr string
}

// command prepares a program in the sandbox. It is killed when the test ends, or
// after livetest.Timeout.
func (c *cli) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.t.Context(), livetest.Timeout)
	c.t.Cleanup(cancel)
	argv := slices.Concat(c.prefix, []string{program}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.box.Home, c.env, time.Second
	return cmd
}

// launch starts cmd, and returns a function that waits for its end.
func (c *cli) launch(cmd *exec.Cmd) (wait func() outcome) {
	c.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	livetest.Must(c.t, cmd.Start())
	wait = sync.OnceValue(func() outcome {
		_ = cmd.Wait() // The outcome has the exit code.
		return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	})
	c.t.Cleanup(func() { wait() })
	return wait
}

// start runs ccbus in the background.
func (c *cli) start(args ...string) (wait func() outcome) {
	c.t.Helper()
	return c.launch(c.command(c.path, args...))
}

// run runs ccbus, requires an exit code, and returns the standard output.
func (c *cli) run(code int, args ...string) string {
	c.t.Helper()
	return c.start(args...)().want(c.t, code)
}

// want requires an exit code, and returns the standard output.
func (o outcome) want(t testing.TB, code int) string {
	t.Helper()
	if o.code != code {
		t.Fatalf("exit %d, want %d\nstdout: %s\nstderr: %s", o.code, code, o.stdout, o.stderr)
	}
	return o.stdout
}

// killDaemon ends the sandbox's daemon as a crash does.
func (c *cli) killDaemon() {
	c.t.Helper()
	daemon, err := os.FindProcess(c.status().PID)
	livetest.Must(c.t, err)
	livetest.Must(c.t, daemon.Kill())
	livetest.WaitFor(c.t, "the daemon to die", func() bool { return c.start("status")().code == 1 })
}

// decode reads the output of --json.
func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}
