//go:build unix

package codex_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/codexsim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// script writes a shell script that stands in for one of Codex's commands. codex becomes a link to sh, so `codex exec`
// runs the file exec in the current folder. A newly written program could fail with ETXTBSY.
func script(t *testing.T, box *sandbox.Sandbox, path, text string) {
	t.Helper()
	livetest.Put(t, path, text)
	program := box.Path("bin", "codex")
	livetest.Must(t, errors.Join(os.MkdirAll(filepath.Dir(program), 0o700), os.Symlink("/bin/sh", program)))
}

func TestAMessageIsRetriedWhenItsWokenRunIsTerminated(t *testing.T) {
	d, th, box := start(t)
	script(t, box, box.Path("exec"), `cat >part; mv part prompt; until [ ! -e prompt ]; do sleep 0.05; done`)
	th.Type("hello")
	th.Reply("ok")
	th.Kill()
	woken := func(end func()) {
		livetest.WaitFor(t, "the run", func() bool {
			_, err := os.Stat(box.Path("prompt"))
			return err == nil
		})
		th.Load()
		th.Begin("exec")
		th.Message("", livetest.Read(t, box.Path("prompt")))
		end()
		th.Kill()
		livetest.Must(t, os.Remove(box.Path("prompt")))
	}
	d.Send(bus.Message{To: th.ID, Body: "message", Wake: true})
	woken(th.Interrupt)
	d.AwaitReceipts(th.ID, "hello acked", "message retrying session_exited")
	woken(func() { th.Reply("done") })
	d.AwaitReceipts(th.ID, "hello acked", "message acked")
}

func TestAWakeQueuesNoSecondCopyForAPausedThread(t *testing.T) {
	box := livetest.Sandbox(t)
	th := codexsim.Start(t, box)
	th.Type("stop")
	th.Interrupt()
	th.Kill()
	// The app server lists the first attempt as queued, in a database that ccbus cannot find.
	script(t, box, box.Path(".codex", "app-server"),
		`read l; echo '{"id":1,"result":{}}'; read l; read l; echo '{"id":2,"result":{"data":[{"clientUserMessageId":"ccbus-m"}]}}'`)
	a := codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}, Command: box.Path("bin", "codex"), Env: box.Env()})
	a.Open(livetest.DeafHost{})
	defer a.Close()
	id := events.SessionID(th.ID)
	seen, err := a.Observe(id, nil, events.At(time.Now().Add(time.Minute)))
	livetest.Must(t, err)
	err = a.Wake(t.Context(), events.Delivery{BusMessage: events.BusMessage{ID: "m", Body: "message"}, To: id, Attempt: 2}, seen.Cursor, nil)
	if !errors.Is(err, adapters.ErrNotDelivered) || !strings.Contains(err.Error(), "earlier attempt") {
		t.Errorf("the wake gave %v", err)
	}
}

func TestAWakeResumesAThreadAsItWas(t *testing.T) {
	const waits, resumed = `-c mcp_optional_startup_grace_ms=20000 `, ` -c model_provider="local" resume ID -`
	for context, want := range map[string]string{
		`"model":"big","effort":"high","sandbox_policy":{"type":"read-only"}`: `-s read-only -m big -c model_reasoning_effort="high"`,
		`"sandbox_policy":{"type":"workspace-write","writable_roots":["/a b"],"network_access":true,"exclude_slash_tmp":true}`: `-s workspace-write ` +
			`-c sandbox_workspace_write={writable_roots=["/a b"],network_access=true,exclude_tmpdir_env_var=false,exclude_slash_tmp=true}`,
		`"sandbox_policy":{"type":"read-only"},"active_permission_profile":{"id":"mine"}`:          `-c default_permissions="mine"`,
		`"sandbox_policy":{"type":"danger-full-access"},"active_permission_profile":{"id":"mine"}`: `-s workspace-write -c approval_policy="on-request"`,
		`"sandbox_policy":{"type":"external-sandbox"}`:                                             `-s workspace-write -c approval_policy="on-request"`,
		`"sandbox_policy":"of an unknown shape"`:                                                   `-s read-only`,
	} {
		box := livetest.Sandbox(t)
		th := codexsim.New(t, box)
		th.Meta(codex.Version, `"model_provider":"local"`)
		th.Type("hello")
		th.Record("turn_context", context)
		th.Reply("ok")
		script(t, box, box.Path("exec"), `printf %s "$*" >arguments`)
		a := codex.New(adapters.Options{Dirs: []string{box.Path(".codex")}, Command: box.Path("bin", "codex"), Env: box.Env()})
		a.Open(livetest.DeafHost{})
		id := events.SessionID(th.ID)
		seen, err := a.Observe(id, nil, events.At(time.Now().Add(time.Minute)))
		livetest.Must(t, err)
		livetest.Must(t, a.Wake(t.Context(), events.Delivery{To: id, Attempt: 1}, seen.Cursor, nil))
		a.Close()
		if got := strings.Replace(livetest.Read(t, box.Path("arguments")), th.ID, "ID", 1); got != waits+want+resumed {
			t.Errorf("after %s\n got %s\nwant %s", context, got, waits+want+resumed)
		}
	}
}
