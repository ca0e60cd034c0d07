package dashboard

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strconv"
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
	// cookie has the port in its name, since all ports of a host share their cookies.
	cookie string
}

func newGate(port int) *gate {
	return &gate{token: rand.Text(), launchToken: rand.Text(), cookie: "ccbus-" + strconv.Itoa(port)}
}

func (g *gate) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		switch {
		case foreign(r):
			http.Error(w, "The dashboard answers only its own page, at 127.0.0.1 or localhost.", http.StatusForbidden)
		case g.admitsLink(r):
			http.SetCookie(w, &http.Cookie{Name: g.cookie, Value: g.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode})
			next.ServeHTTP(w, r)
		case g.admitsCookie(r):
			next.ServeHTTP(w, r)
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

func (g *gate) admitsLink(r *http.Request) bool {
	token := r.URL.Query().Get("token")
	return same(token, g.token) || same(token, g.launchToken) && !g.launched.Swap(true)
}

func (g *gate) admitsCookie(r *http.Request) bool {
	cookie, err := r.Cookie(g.cookie)
	return err == nil && same(cookie.Value, g.token)
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
