package hosts

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// outsideEnv is set for a test that runs in its own namespaces, and names the network namespace that it has left.
const outsideEnv = "CCBUS_TEST_OUTSIDE"

// firstProcess runs the test and reaps its orphans. When it ends, the kernel kills all that are left.
const firstProcess = `mount -t tmpfs tmpfs /dev/shm && "$@"; exit`

// Run calls body with an empty network. To do so it starts the test binary again, for this one test, with the same flags and
// with env added. So what precedes Run is done twice, and first outside: that is the place to download anything.
func Run(t *testing.T, body func(*Network), env ...string) {
	t.Helper()
	here, err := os.Readlink("/proc/self/ns/net")
	livetest.Must(t, err)
	if outside := os.Getenv(outsideEnv); outside != "" && outside != here && os.Getppid() == 1 {
		body(newNetwork(t))
		return
	}
	binary, err := os.Executable()
	livetest.Must(t, err)
	var pattern []string
	for name := range strings.SplitSeq(t.Name(), "/") {
		pattern = append(pattern, "^"+regexp.QuoteMeta(name)+"$")
	}
	// The last value of a flag counts. The outer run writes the files that go test asks for.
	cmd := exec.CommandContext(t.Context(), "unshare", slices.Concat(
		[]string{"--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c", firstProcess, "sh", binary}, os.Args[1:],
		[]string{"-test.run=" + strings.Join(pattern, "/"), "-test.v=true", "-test.count=1", "-test.testlogfile=", "-test.coverprofile="})...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{
		outsideEnv + "=" + here, "CCBUS_TEST_TMP=/dev/shm", "TMPDIR=/dev/shm", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin",
	})
	var output strings.Builder
	cmd.Stdout = io.MultiWriter(&output, t.Output())
	cmd.Stderr = cmd.Stdout
	// The signal is sent when the thread that has started the command ends.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil || !strings.Contains(output.String(), "--- PASS: "+t.Name()+" ") {
		t.Fatalf("the test has not passed in its own namespaces: %v", err)
	}
}
