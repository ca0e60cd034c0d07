package daemontest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

func get(t testing.TB, url string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	livetest.Must(t, err)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	livetest.Must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	livetest.Must(t, err)
	return response.StatusCode, string(data)
}

// Scrape returns the metrics of a daemon or a hub, which must pass Prometheus's linter.
func Scrape(t testing.TB, address string) string {
	t.Helper()
	status, text := get(t, "http://"+address+"/metrics")
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	if status != http.StatusOK || err != nil || len(problems) > 0 {
		t.Fatalf("status %d, %v, %v:\n%s", status, err, problems, text)
	}
	return text
}

// WantMetrics requires whole lines of the metrics, and returns them all.
func WantMetrics(t testing.TB, address string, lines ...string) string {
	t.Helper()
	text := Scrape(t, address)
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Fatalf("the metrics lack %s:\n%s", line, text)
		}
	}
	return text
}

// AwaitHealth waits until /healthz answers with a text, and requires the status that goes with it.
func AwaitHealth(t testing.TB, address, want string) {
	t.Helper()
	livetest.WaitFor(t, "the health to be "+want, func() bool {
		status, text := get(t, "http://"+address+"/healthz")
		if (status == http.StatusOK) != (text == "ok\n") {
			t.Fatalf("status %d with %q", status, text)
		}
		return text == want+"\n"
	})
}
