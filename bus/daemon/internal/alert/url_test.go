package alert

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/config"
)

var marked = bus.Alert{AlertID: "the-id", Kind: bus.AlertAttention, Text: "Session <!channel> @all *b* [a](b) `c` {{.x}} %s"}

const inert = "Session ＜!channel＞ ＠all ＊b＊ ［a］(b) ｀c｀ {{.x}} %s"

func sendTo(ctx context.Context, url, host string) *Failure {
	return Sender{}.Send(ctx, config.Alert{URL: config.AlertURL(strings.Replace(url, "HOST", host, 1))}, nil, marked)
}

func serve(t *testing.T, start func(http.Handler) *httptest.Server, handler http.HandlerFunc) (host string) {
	server := start(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEachServiceGetsTheTextAsText(t *testing.T) {
	whole, _ := json.Marshal(marked)
	for url, want := range map[string]struct{ contentType, body string }{
		"generic+http://HOST/hook":                        {"application/json", string(whole)},
		"generic://HOST/hook?disabletls=yes&messagekey=m": {"application/json", string(whole)},
		"generic+http://HOST/hook?template=json":          {"application/json", `{"alertId":"the-id","kind":"attention","message":"` + inert + `"}`},
		"ntfy://HOST/topic?scheme=http&markdown=yes":      {"text/plain", marked.Text},
		"mattermost://HOST/token?disabletls=yes":          {"application/json", inert},
		"gotify://HOST/Aaa.bbb.ccc.ddd?disabletls=yes":    {"application/json", inert},
	} {
		got := make(chan [2]string, 1)
		host := serve(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			got <- [2]string{r.Header.Get("Content-Type"), string(body)}
			_, _ = io.WriteString(w, "{}")
		})
		if failure := sendTo(t.Context(), url, host); failure != nil {
			t.Errorf("%s: %v", url, failure)
		} else if r := <-got; !strings.HasPrefix(r[0], want.contentType) || !strings.Contains(r[1], want.body) {
			t.Errorf("%s got %q", url, r)
		}
	}
}

func TestAFailureIsReportedWithoutTheURLOrTheAnswer(t *testing.T) {
	answer := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/login" {
				w.Header().Set("Location", "/login")
				http.Error(w, r.URL.String(), status)
			}
		}
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	for host, want := range map[string]string{
		serve(t, httptest.NewServer, answer(500)):                                                              "the server answered 500 Internal Server Error",
		serve(t, httptest.NewServer, answer(302)):                                                              "the server answered 302 Found",
		serve(t, httptest.NewServer, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }): "the server hung up",
		closed.Listener.Addr().String():                                                                        "the connection failed: ",
	} {
		for _, url := range []string{"generic+http://HOST/SECRET?key=SECRET", "ntfy://me:SECRET@HOST/SECRET?scheme=http", "mattermost://HOST/SECRET?disabletls=yes"} {
			if failure := sendTo(t.Context(), url, host); failure == nil || !strings.HasPrefix(failure.Cause, want) || strings.Contains(failure.Cause+failure.Output, "SECRET") {
				t.Errorf("%s: %+v, want %s", url, failure, want)
			}
		}
	}
}

func TestACertificateIsCheckedUnlessTheURLSaysNotTo(t *testing.T) {
	host := serve(t, httptest.NewTLSServer, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") })
	if failure := sendTo(t.Context(), "ntfy://HOST/topic", host); failure == nil || failure.Cause != "the server's certificate is not trusted" {
		t.Errorf("by default: %v", failure)
	}
	if failure := sendTo(t.Context(), "ntfy://HOST/topic?disabletlsverification=yes", host); failure != nil {
		t.Errorf("with no check: %v", failure)
	}
}

const mailURL = "smtp://HOST/?from=a@example.com&to=b@example.com&auth=none&usehtml=yes"

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	livetest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// takeMail serves one connection, and gives the mail's text. It answers RCPT with a code.
func takeMail(listener net.Listener, code int, got chan<- string) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	peer := textproto.NewConn(conn)
	for reply := 220; peer.PrintfLine("%d SECRET", reply) == nil; {
		line, err := peer.ReadLine()
		switch reply = 250; {
		case err != nil:
			return
		case strings.HasPrefix(line, "RCPT"):
			reply = code
		case line == "QUIT":
			reply = 221
		case line == "DATA":
			_ = peer.PrintfLine("354 go on")
			text, _ := peer.ReadDotBytes()
			got <- string(text)
		}
	}
}

func TestMailIsPlainText(t *testing.T) {
	listener, got := listen(t), make(chan string, 1)
	go takeMail(listener, 250, got)
	if failure := sendTo(t.Context(), mailURL, listener.Addr().String()); failure != nil {
		t.Fatal(failure)
	}
	if mail := <-got; !strings.Contains(mail, marked.Text) || strings.Contains(mail, "text/html") {
		t.Errorf("the mail is %q", mail)
	}
	go takeMail(listener, 550, got)
	if failure := sendTo(t.Context(), mailURL, listener.Addr().String()); failure == nil || failure.Cause != "the mail server answered 550" {
		t.Errorf("a refusal gives %v", failure)
	}
}

func TestAServerThatNeverAnswersIsGivenUp(t *testing.T) {
	for _, url := range []string{"generic+http://HOST/hook", mailURL, "matrix://me:word@HOST/?disabletls=yes"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if failure := sendTo(ctx, url, listen(t).Addr().String()); failure == nil || failure.Cause != "it did not answer in time" {
			t.Errorf("%s: %v", url, failure)
		}
		cancel()
	}
}
