package projections_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
	"github.com/ccbus/ccbus/projections"
)

func TestARemotesURLLosesItsCredentials(t *testing.T) {
	for raw, want := range map[string]events.RemoteURL{
		"https://me:SECRET@host/org/app.git":       "https://host/org/app.git",
		"https://SECRET@host:8443/app":             "https://host:8443/app",
		"https://me@corp:SE@CRET@host/app":         "https://host/app",
		"http://host/app.git?private_token=SECRET": "http://host/app.git",
		"https://host/my%20app#SECRET":             "https://host/my%20app",
		"git://SECRET@host/app":                    "git://host/app",
		"ssh://me:SECRET@host:2222/~/app":          "ssh://me@host:2222/~/app",
		"ssh://me@mail.example@host/p/app":         "ssh://me@mail.example@host/p/app",
		"ssh://git@[2001:db8::1]:22/app":           "ssh://git@[2001:db8::1]:22/app",
		"git@[::1]:app":                            "git@[::1]:app",
		"git@host:org/app.git":                     "git@host:org/app.git",
		"work_alias:app":                           "work_alias:app",
		"/srv/my repos/a@b:c.git":                  "/srv/my repos/a@b:c.git",
		"file:///C:/repos/app":                     "file:///C:/repos/app",
	} {
		got, err := projections.PublicRemoteURL(raw)
		if got != want || err != nil || projections.CheckRemote(got, "release/1.x") != nil {
			t.Errorf("%s gave %q, %v", raw, got, err)
		}
		if err := projections.CheckRemote(events.RemoteURL(raw), "main"); (err == nil) != (raw == string(want)) || err != nil && strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s from another machine: %v", raw, err)
		}
	}
}

func TestARemotesURLIsNoOptionAndNoCommand(t *testing.T) {
	for why, urls := range map[string][]string{
		"empty":         {"", "host:", "https://host", "https://host/", "/" + strings.Repeat("a", 3000)},
		"begins with -": {"--upload-pack=SECRET", "-oProxyCommand=SECRET:app", "host:-SECRET", "[::1]::SECRET"},
		"helper":        {"ext::sh -c SECRET", "fd::3", "hg::https://me:SECRET@host/app"},
		"protocol":      {"ftp://host/app", "HTTPS://host/app", "s3://SECRET@bucket/app"},
		"host":          {"ssh://-oProxyCommand=SECRET/app", "git@-oSECRET:app", "ssh://%2dSECRET/app", "ssh://a`SECRET`/app", "https:///app", "[-oSECRET]:app", "ssh://[::1%$(SECRET)]/a", "file://me:SECRET@/app", "https://host?t=a@SECRET/app"},
		"user":          {"ssh://-SECRET@host/app", "a$(SECRET)@host:app", "ssh://%2dSECRET@host/app"},
		"control":       {"https://host/a\nSECRET", "/srv/a\x00", "host:a\x1b[2J", "host:a\u202e", "host:\xff"},
		"printable":     {"https://host/a%0aSECRET", "https://host/100%"},
		"relative":      {"../app.git", "app", "./a:b", "~/app"},
		"drive":         {`C:\repos\app`},
		"port":          {"https://me:SE/CRET@host/app", "ssh://git@host:org/app"},
		"password":      {"me:SECRET@host:app", "https://me:12/SECRET@host/app"},
	} {
		for _, url := range urls {
			err := projections.CheckRemote(events.RemoteURL(url), "main")
			if !errors.Is(err, bus.ErrBadRequest) || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "CRET") || projections.RepositoryKey(events.RemoteURL(url)) != "" {
				t.Errorf("%.80q: got %v, want %s", url, err, why)
			}
		}
	}
	for _, base := range []string{"", "-x", "--upload-pack=x", "a:refs/heads/b", "*", "a..b", "a b", "a\n", "a/", "/a", ".a", "a.", "a.lock/b", "a@{1}", "a^", "HEAD"} {
		if err := projections.CheckRemote("git@host:app", base); !errors.Is(err, bus.ErrBadRequest) {
			t.Errorf("the base %q: %v", base, err)
		}
	}
}

func TestOnlyTheSpellingsOfOneRepositoryShareAKey(t *testing.T) {
	repositories := [][]events.RemoteURL{
		{"https://host/org/app", "https://HOST:443/org/app.git/", "git@host:org/app.git", "ssh://git@host:22/org/app", "ann@host:/org/app", "git://host/org/%61pp"},
		{"https://host/org/App"}, {"https://host/fork/app"}, {"https://other/org/app"}, {"https://host/org/app2"}, {"https://host:8443/org/app"}, {"ssh://git@host:2222/org/app"},
		{"ann@host:org/app", "ssh://ann@host/~/org/app.git", "bob@host:~ann/org/app"}, {"bob@host:org/app"}, {"host:org/app"},
		{"/org/app", "file:///org/app/"}, {"/org/app.git"},
	}
	seen := map[string]bool{}
	for _, urls := range repositories {
		key := projections.RepositoryKey(urls[0])
		for _, url := range urls {
			if got := projections.RepositoryKey(url); got != key || got == "" || seen[got] {
				t.Errorf("%s has the key %q, and %s has %q", url, got, urls[0], key)
			}
		}
		seen[key] = true
	}
}
