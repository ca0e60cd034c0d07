//go:build live

package dashboard

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// page is the dashboard in headless Chromium. An exception, or anything that
// the content policy has to block, fails the test.
type page struct {
	t   *testing.T
	ctx context.Context
}

func (w world) open(width int) page {
	t := w.t
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoInheritEnv, chromedp.Env(w.box.Env()...), chromedp.UserDataDir(w.box.Path("chromium")),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	read := make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err == nil && (message.IsException() || message.Source == "security") {
				t.Errorf("the console says: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // A browser that is killed goes on writing to the sandbox.
		stopBrowser()
		stopAllocator()
		<-read
	})
	p := page{t, ctx}
	p.do(chromedp.EmulateViewport(int64(width), 900), chromedp.Navigate(w.URL))
	return p
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, livetest.Timeout)
	defer cancel()
	livetest.Must(p.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](p page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	livetest.Must(p.t, err)
	return value
}

// waitFor polls until done returns true, and shows the page if the test has failed.
func (p page) waitFor(what string, done func() bool) {
	p.t.Helper()
	defer func() {
		if p.t.Failed() {
			p.t.Logf("The page says:\n%.3000s", evaluate[string](p, "document.body.innerText"))
		}
	}()
	livetest.Poll(p.t, 50*time.Millisecond, what, done)
}

// until waits for an expression to be true.
func (p page) until(expression string) {
	p.t.Helper()
	p.waitFor(expression, func() bool { return evaluate[bool](p, "Boolean("+expression+")") })
}

// element is an expression for the first match of selector that has all the texts.
func element(selector string, texts ...string) string {
	var quoted []string
	for _, text := range texts {
		quoted = append(quoted, fmt.Sprintf("%q", text))
	}
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => [%s].every((text) => e.textContent.includes(text)))", selector, strings.Join(quoted, ", "))
}

func (p page) sees(selector string, texts ...string) {
	p.t.Helper()
	p.until(element(selector, texts...))
}

func (p page) seesNo(selector string, texts ...string) {
	p.t.Helper()
	p.until("!" + element(selector, texts...))
}

// click uses the mouse, so it cannot reach what is hidden or covered. A live page
// may move under the pointer, so a click that lands elsewhere is swallowed and made again.
func (p page) click(selector string, texts ...string) {
	p.t.Helper()
	p.sees(selector, texts...)
	target := element(selector, texts...)
	p.until(fmt.Sprintf(`(window.aim = new AbortController(), addEventListener("click", (event) => {
		if (%s?.contains(event.target)) return aim.abort();
		event.preventDefault();
		event.stopImmediatePropagation();
	}, { capture: true, signal: aim.signal }), true)`, target))
	p.waitFor("a click on "+target, func() bool {
		p.do(chromedp.Click(chromedp.JSPath(target)))
		return evaluate[bool](p, "aim.signal.aborted")
	})
}

func (p page) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// shortcut presses a key that moves the focus. press would also type it there, even though the page prevents that.
func (p page) shortcut(key string) {
	p.t.Helper()
	p.until(fmt.Sprintf(`(document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key: %q, bubbles: true})), true)`, key))
}

func TestAClickFollowsWhatMovesUnderIt(t *testing.T) {
	p := newWorld(t).open(wide)
	p.sees(".empty", "No sessions yet")
	// The first mouse press puts another button in the place of the pressed one.
	p.until(`(() => {
		const button = (id) => Object.assign(document.createElement("button"), { id, textContent: "press", onclick: () => clicked.push(id) });
		const wanted = button("wanted");
		window.clicked = [];
		document.body.prepend(wanted);
		addEventListener("mousedown", () => wanted.before(button("other")), { once: true });
		return true;
	})()`)
	p.click("#wanted")
	if got := evaluate[string](p, "clicked.join()"); got != "wanted" {
		t.Errorf("clicked %q, want one click on the wanted button", got)
	}
}
