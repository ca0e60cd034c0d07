package dashboard

import (
	"context"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// site is a dashboard that runs until stop is called, or the test ends.
type site struct {
	*Server
	t    *testing.T
	stop func()
}

func serve(t *testing.T, client *bus.Client, port uint16) site {
	server, err := Listen(client, port, "")
	livetest.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := server.Serve(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop := func() {
		cancel()
		<-ended
	}
	t.Cleanup(stop)
	return site{server, t, stop}
}

func (s site) port() uint16 { return uint16(s.listener.Addr().(*net.TCPAddr).Port) }

func (s site) cookie() string { return s.gate.cookie.Name + "=" + s.gate.cookie.Value }

// ask makes a request such as "GET /", with headers given as name and value.
func (s site) ask(request, body string, headers ...string) (*http.Response, string) {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.listener.Addr().String()+path, strings.NewReader(body))
	livetest.Must(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	livetest.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	livetest.Must(s.t, err)
	return response, string(text)
}

func (s site) expect(status int, request string, headers ...string) *http.Response {
	s.t.Helper()
	response, text := s.ask(request, "", headers...)
	if response.StatusCode != status {
		s.t.Errorf("%s with %q: %d %s, want %d", request, headers, response.StatusCode, text, status)
	}
	return response
}

func pathOf(t *testing.T, link string) string {
	parsed, err := url.Parse(link)
	livetest.Must(t, err)
	return parsed.RequestURI()
}

// These servers have no client, so a request that got past the gate would fail the test.

func TestEveryPathNeedsTheToken(t *testing.T) {
	s, other := serve(t, nil, 0), serve(t, nil, 0)
	for _, request := range []string{
		"GET /", "GET /main.js", "GET /icon.svg", "GET /missing", "GET //api/../", "HEAD /", "OPTIONS /api/claims",
		"GET /api/events", "GET /api/sessions/a", "POST /api/sessions/a/send", "POST /api/messages/a/resend",
		"GET /?token=", "GET " + pathOf(t, other.URL),
	} {
		s.expect(http.StatusUnauthorized, request)
		s.expect(http.StatusUnauthorized, request, "Cookie", s.gate.cookie.Name+"="+other.gate.cookie.Value)
	}
}

func TestTheTokenBecomesACookie(t *testing.T) {
	s := serve(t, nil, 0)
	if !strings.HasPrefix(s.URL, "http://127.0.0.1:") {
		t.Errorf("it listens at %s", s.URL)
	}
	for range 2 {
		cookies := s.expect(http.StatusOK, "GET "+pathOf(t, s.URL)).Cookies()
		if len(cookies) != 1 || !cookies[0].HttpOnly || cookies[0].SameSite != http.SameSiteStrictMode {
			t.Fatalf("got the cookies %v", cookies)
		}
		s.expect(http.StatusOK, "GET /main.js", "Cookie", cookies[0].Name+"="+cookies[0].Value)
	}
	s.expect(http.StatusOK, "GET "+pathOf(t, s.LaunchURL))
	s.expect(http.StatusUnauthorized, "GET "+pathOf(t, s.LaunchURL))
}

// A browser sends the cookie to any other server on this host too.
func TestTheCookieReachesNoSession(t *testing.T) {
	s := serve(t, nil, 0)
	cookie := s.expect(http.StatusOK, "GET "+pathOf(t, s.URL)).Cookies()[0]
	for _, request := range []string{"GET /api/events", "GET /%61pi/claims", "POST /api/sessions/a/send", "GET /api/claims?token=" + cookie.Value} {
		s.expect(http.StatusUnauthorized, request, "Cookie", cookie.Name+"="+cookie.Value)
	}
	s.expect(http.StatusNotFound, "GET /a/../api/claims", "Cookie", cookie.Name+"="+cookie.Value)
}

func TestAForeignHostOrOriginIsRefused(t *testing.T) {
	s := serve(t, nil, 0)
	port := ":" + strconv.Itoa(int(s.port()))
	for _, header := range [][2]string{
		{"Host", "example.test" + port}, {"Host", "127.0.0.1.example.test" + port},
		{"Origin", "http://example.test"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
	} {
		s.expect(http.StatusForbidden, "GET "+pathOf(t, s.URL), header[0], header[1])
		s.expect(http.StatusForbidden, "POST /api/sessions/a/seal?token="+s.gate.token, header[0], header[1])
	}
	s.expect(http.StatusOK, "GET /", "Cookie", s.cookie(), "Host", "localhost:8022", "Origin", "http://localhost:8022")
	// A link or an image on another page has no Origin, and must not act.
	s.expect(http.StatusNotFound, "GET /api/sessions/a/seal?token="+s.gate.token)
}

func TestThePageStandsAlone(t *testing.T) {
	s := serve(t, nil, 0)
	files, err := fs.ReadDir(embedded, "web")
	livetest.Must(t, err)
	for _, file := range files {
		response, text := s.ask("GET /"+file.Name(), "", "Cookie", s.cookie())
		if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s: %d, %v", file.Name(), response.StatusCode, response.Header)
		}
		if strings.Contains(strings.ReplaceAll(text, "http://www.w3.org/2000/svg", ""), "://") {
			t.Errorf("%s names another site", file.Name())
		}
	}
}

func TestAPortInUseIsNamed(t *testing.T) {
	port := serve(t, nil, 0).port()
	if _, err := Listen(nil, port, ""); err == nil || !strings.Contains(err.Error(), "port "+strconv.Itoa(int(port))) {
		t.Errorf("got %v", err)
	}
}
