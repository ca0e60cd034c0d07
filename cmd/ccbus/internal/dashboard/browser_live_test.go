//go:build live

package dashboard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/uuid"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

const wide, narrow = 1400, 360

func TestChangesArriveLive(t *testing.T) {
	w := newWorld(t)
	p := w.open(wide)
	p.sees(".empty", "No sessions yet")
	p.until(`!location.href.includes("token")`)

	approved := make(chan struct{})
	worker := w.worker("api", claudesim.Turn{claudesim.Permission(claudesim.On(approved)), claudesim.UsageLimit(time.Now().Add(90 * time.Minute))})
	p.sees(".row", "api", "idle")
	p.sees(".needs", "Nothing needs you")
	worker.Type("deploy it")
	p.sees(".need", "api", "Asks for permission")
	p.until(`document.title === "(1) ccbus"`)
	close(approved)
	p.sees(".row", "usage limited", "resets in 1h 2", "generation 1")
	_, err := w.client.Claim(t.Context(), bus.ClaimRequest{Name: "staging", Session: "api"})
	livetest.Must(t, err)
	p.sees(".row .tag", "staging")

	p.click(".need button", "Dismiss")
	p.sees(".needs", "Nothing needs you")
	p.click(".row")
	p.sees(".timeline .turn", "usage limited")
	p.sees(".timeline .band")

	// The page says which connection it has lost, and catches up when that is back.
	w.daemon.Stop()
	p.sees(".banner", "Lost the daemon")
	worker.Exit()
	w.daemon.Restart()
	p.sees(".row", "gone")
	p.seesNo(".banner", "Lost")
	w.stop()
	p.sees(".banner", "Cannot reach ccbus ui")
	serve(t, w.client, w.port())
	p.sees(".banner", "expired")
}

func TestAStallAndAQuestionNeedYou(t *testing.T) {
	w := newWorld(t)
	w.daemon.Stop()
	w.daemon.Options.Config.StallAfter = time.Second
	w.daemon.Restart()
	asked := make(chan struct{})
	worker := w.worker("api", claudesim.Turn{claudesim.Tool(claudesim.On(asked)), claudesim.Reply("I have asked")})
	sent := w.daemon.Send(bus.Message{To: worker.ID(), Body: "migrate"})
	p := w.open(wide)
	p.sees(".need", "api", "Stalled: writes nothing")

	inWorker := bus.WithCaller(t.Context(), bus.Caller{SessionID: bus.SessionID(worker.ID())})
	_, err := w.client.Nack(inWorker, bus.NackRequest{ID: sent.MessageID, Question: "Which database?"})
	livetest.Must(t, err)
	close(asked)
	p.click(".need a", "Has a question", "Which database?")
	p.sees(".story", "Which database?")
	p.click(".need button", "Dismiss")
	p.sees(".needs", "Nothing needs you")
}

func TestActionsByClick(t *testing.T) {
	w := newWorld(t)
	worker := w.worker("api", claudesim.Turn{claudesim.ServerError()}, claudesim.Turn{claudesim.Reply("pushed")}, claudesim.Turn{claudesim.Tool(claudesim.Forever)})
	worker.Type("push the fix")
	p := w.open(wide)

	p.click(".row", "api")
	p.sees(".need", "Unanswered: error", "push the fix")
	p.click(".need button", "Resend")
	p.click(".message.acked a", "push the fix")
	p.sees(".story .reply", "pushed")
	p.sees(".story .history", "stored", "processing", "acked")
	p.sees(".needs", "Nothing needs you")
	if prompts := worker.Prompts(); len(prompts) != 2 || !strings.HasSuffix(prompts[1].Body(), "push the fix") {
		t.Errorf("the model was asked %+v", prompts)
	}

	worker.Type("take your time")
	p.sees(".row", "running")
	p.click(".panel button", "Seal")
	p.sees(".row", "sealed")
	p.click("#compose")
	p.press("then tag it")
	p.click(".composer button")
	p.sees(".toast", "was sealed by")
	p.click(".panel button", "Unseal")
	p.seesNo(".row", "sealed")
	p.click(".composer button") // the draft has been kept
	p.sees(".message.stored", "then tag it")
	p.until(`document.getElementById("compose").value === ""`)
	p.click(".story button", "Cancel")
	p.sees(".message.nacked", "then tag it", "cancelled")
}

func TestHostileTextIsInertOnANarrowScreen(t *testing.T) {
	const markup = `"><img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	hostile := markup + "\x1b[2J\u202e" + strings.Repeat("W", 100)
	w := newWorld(t)
	worker := w.worker(hostile, claudesim.Turn{claudesim.Reply(hostile)}, claudesim.Turn{claudesim.ServerError()})
	_, err := w.client.Send(t.Context(), bus.Message{To: worker.ID(), Body: hostile, AwaitAck: true})
	livetest.Must(t, err)
	worker.Type(hostile)
	p := w.open(narrow)
	expectInert := func(pane string) {
		t.Helper()
		for _, claim := range []string{
			`!window.ran && !document.querySelector("#app script, .panes img")`,
			`!/[\x1b\u202e]/.test(document.body.textContent)`,
			fmt.Sprintf(`[document.documentElement, document.querySelector(%q)].every((e) => e.scrollWidth <= %d)`, pane, narrow),
		} {
			if !evaluate[bool](p, claim) {
				t.Errorf("in %s this is false: %s", pane, claim)
			}
		}
	}

	p.sees(".need", markup+"␛[2J")
	p.sees(".row", markup)
	expectInert("main")
	p.click(".row")
	p.click(".message.acked a", markup)
	p.sees(".reply", markup+"␛[2J")
	p.sees(".timeline title", markup)
	expectInert(".scroll")
}

func TestAThousandSessionsByKeyboard(t *testing.T) {
	w := newWorld(t)
	for n := range 1000 {
		id, cwd, at := uuid.NewString(), w.box.Path(fmt.Sprint("repo-", n%20)), time.Now().Add(-time.Hour)
		transcript := claudesim.NewTranscript(id, cwd)
		transcript.Prompt(at, claudesim.Typed("hello"))
		transcript.Reply(at, "hello")
		transcript.EndTurn(at)
		path := claudesim.TranscriptPath(w.box.Path(".claude"), cwd, id)
		livetest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		livetest.Must(t, os.WriteFile(path, transcript.Take(), 0o600))
	}
	w.worker("needle-1")
	second := w.worker("needle-2")
	p := w.open(wide)
	p.until(`document.querySelectorAll(".row").length === 1002`)

	// A change touches its own row and no other.
	p.until(`(window.touched = new Set(), new MutationObserver((records) => {
		for (const { target } of records) touched.add(target.parentElement?.closest(".row.gone"));
	}).observe(document.body, { subtree: true, childList: true, attributes: true, characterData: true }), true)`)
	second.Type("hello")
	p.sees(".row", "needle-2", "completed")
	if n := evaluate[int](p, `[...touched].filter(Boolean).length`); n > 0 {
		t.Errorf("%d other rows were drawn again", n)
	}

	p.shortcut("/")
	p.press("NEEDLE")
	p.until(`document.querySelectorAll(".row").length === 2`)
	p.shortcut("Enter")
	p.press("j" + kb.Enter)
	p.sees(".panel h2:focus", "needle-2")
	p.shortcut("m")
	p.press("jk/ ok")
	p.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(kb.ModifierCtrl)))
	p.sees(".message.acked", "jk/ ok")
	p.press(kb.Escape)
	p.sees(".row:focus", "needle-2")

	// The timeline folds a long gap, and keeps the work on either side of it to scale.
	got := evaluate[[]int](p, `import("./scale.js").then(({ foldedScale }) => {
		const { x } = foldedScale([[0, 1000], [9e6, 9003000]], 0, 430);
		return [0, 1000, 9e6, 9003000].map((time) => Math.round(x(time)));
	})`)
	if want := []int{0, 100, 130, 430}; !slices.Equal(got, want) {
		t.Errorf("the scale gives %v, want %v", got, want)
	}
}
