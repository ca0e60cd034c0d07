package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

// AlertURL is a shoutrrr URL. Any part of it but the scheme may be a secret, so it prints as its scheme alone.
type AlertURL string

// Scheme returns the name of the URL's service.
func (u AlertURL) Scheme() string {
	end := strings.IndexAny(string(u), "+:")
	return strings.ToLower(string(u[:max(end, 0)]))
}

func (u AlertURL) String() string { return u.Scheme() + "://…" }

// MarshalText keeps the URL out of JSON and of the daemon's log.
func (u AlertURL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// Service returns the URL's service, ready to send. Matrix logs in for that. The error may quote the URL.
func (u AlertURL) Service() (_ types.Service, err error) {
	defer func() {
		if recover() != nil { // Some services index a URL's parts without counting them.
			err = errors.New("a part is missing")
		}
	}()
	return new(router.ServiceRouter).Locate(string(u))
}

// alertURL checks a URL without using the network. No error quotes any of it but a scheme that is known.
func alertURL(text, _ string) (string, error) {
	u, services := AlertURL(text), new(router.ServiceRouter).ListServices()
	// The service logger would accept every alert and send none.
	services = slices.DeleteFunc(services, func(name string) bool { return name == "logger" })
	parsed, err := url.Parse(text)
	switch scheme := u.Scheme(); {
	case scheme == "http" || scheme == "https":
		return "", fmt.Errorf("for a webhook, begin it with generic+%s://; for a service, with its name, as in ntfy://", scheme)
	case !slices.Contains(services, scheme) || !strings.Contains(text, "://"):
		slices.Sort(services)
		return "", fmt.Errorf("it does not begin with SERVICE://; the services are %s", strings.Join(services, ", "))
	case err != nil || strings.ContainsFunc(text, unicode.IsSpace) && parsed.RawQuery == "":
		return "", errors.New("it is not a URL; percent-encode each space, and each %, /, ? or # in a password")
	case parsed.Host == "":
		return "", errors.New("it has no host")
	case scheme == "matrix":
		return text, nil
	}
	if _, err := u.Service(); err != nil {
		return "", fmt.Errorf("it is not what the service %s takes%s; see shoutrrr's page for that service", u.Scheme(), u.harmless(err))
	}
	return text, nil
}

// harmless returns the root of an error in brackets, or "" if that has any word of the URL.
func (u AlertURL) harmless(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	_, typed, _ := strings.Cut(string(u), "://")
	decoded, _ := url.PathUnescape(typed)
	for _, word := range words(err.Error()) {
		// A service may cut a token into parts, so a word within one counts too.
		if all := typed + " " + decoded; slices.Contains(words(all), word) || len(word) > 3 && strings.Contains(strings.ToLower(all), word) {
			return ""
		}
	}
	return " (" + err.Error() + ")"
}
