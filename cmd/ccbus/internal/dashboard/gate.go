package dashboard

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
)

// contentPolicy lets the page load its own files and nothing else, and makes the
// browser refuse any string that a script offers it as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// gate decides who may use the dashboard. Any user of the dashboard can prompt every agent.
type gate struct {
	token       string
	launchToken string
	launched    atomic.Bool
	// A browser sends a cookie to every port of a host, so to other users' servers too. This one
	// therefore opens only the page's own files, and the page keeps the token for its requests.
	cookie http.Cookie
}

func newGate(port int) *gate {
	cookie := http.Cookie{Name: "ccbus-" + strconv.Itoa(port), Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode}
	return &gate{token: rand.Text(), launchToken: rand.Text(), cookie: cookie}
}

// guard serves a request that has the token from all, and one that has only the cookie from files.
func (g *gate) guard(files, all http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		switch token := r.URL.Query().Get("token"); {
		case foreign(r):
			http.Error(w, "The dashboard answers only its own page, at 127.0.0.1 or localhost.", http.StatusForbidden)
		case same(token, g.token):
			http.SetCookie(w, &g.cookie)
			all.ServeHTTP(w, r)
		case same(token, g.launchToken) && !g.launched.Swap(true):
			http.Redirect(w, r, "/?token="+g.token, http.StatusSeeOther)
		case g.admitsCookie(r) && !strings.HasPrefix(r.URL.Path, "/api/"):
			files.ServeHTTP(w, r)
		default:
			http.Error(w, "Open the link that `ccbus ui` printed, with its token.", http.StatusUnauthorized)
		}
	})
}

// foreign reports whether r names another host, as after DNS rebinding, or comes from
// another page. Any port is accepted, so that a forwarded port works.
func foreign(r *http.Request) bool {
	if host := (&url.URL{Host: r.Host}).Hostname(); host != "127.0.0.1" && host != "localhost" {
		return true
	}
	origin := r.Header.Get("Origin")
	return origin != "" && origin != "http://"+r.Host
}

func (g *gate) admitsCookie(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookie.Name)
	return err == nil && same(cookie.Value, g.cookie.Value)
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
