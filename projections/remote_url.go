package projections

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ccbus/ccbus/events"
)

// A remote's URL comes from another machine and goes to git, or comes from a user's config and may have a password.
// So only the plainest forms pass, and no error quotes the URL.

const maxRemoteURL = 2048

// defaultPorts has the protocols by which a remote on another host may be reached.
var defaultPorts = map[string]string{"https": "443", "http": "80", "ssh": "22", "git+ssh": "22", "ssh+git": "22", "git": "9418"}

// RemoteProtocols are those protocols and the one for a folder, as GIT_ALLOW_PROTOCOL takes them.
const RemoteProtocols = "https:http:ssh:git:file"

// remoteAddress is a remote's URL in parts, without credentials. A folder has no host, and host:path no scheme.
type remoteAddress struct{ scheme, user, host, port, path string }

// PublicRemoteURL returns a remote's URL without its credentials, or says why another machine could not use it. An ssh user's name stays.
func PublicRemoteURL(raw string) (events.RemoteURL, error) {
	a, err := parseRemote(raw)
	if err != nil {
		return "", err
	}
	return events.RemoteURL(a.String()), nil
}

// CheckRemote refuses a URL or a base's name that git could take for anything else, such as an option or a command, and a URL that has a credential.
func CheckRemote(remote events.RemoteURL, base string) error {
	switch public, err := PublicRemoteURL(string(remote)); {
	case err != nil:
		return badRequest("the remote's URL cannot be used: %v", err)
	case public != remote:
		return badRequest("the remote's URL cannot be used: it has a credential or a query")
	case !isPlainBranch(base):
		return badRequest("the base %.80q cannot be used on another machine: it must be a branch's name that does not begin with -", base)
	}
	return nil
}

// RepositoryKey is the same for the ways to write one repository's URL, and is empty for a URL that cannot be used.
//
// A port that is not the protocol's own may be another server's. A path in the home of an ssh user is not the path
// from the root, but for the user git, whom the hosting services use.
func RepositoryKey(remote events.RemoteURL) string {
	a, err := parseRemote(string(remote))
	if err != nil {
		return ""
	}
	where := a.path
	if a.scheme != "" {
		where, _ = url.PathUnescape(where) // It has been parsed.
	}
	if a.host == "" {
		return path.Clean(where)
	}
	if strings.HasPrefix(where, "/~") {
		where = where[1:]
	}
	if inHome := a.scheme == "" && where[0] != '/' && where[0] != '~'; inHome && a.user != "git" {
		where = "~/" + where
	}
	if rest, own := strings.CutPrefix(where, "~/"); own {
		where = "~" + a.user + "/" + rest
	}
	if a.port == defaultPorts[a.scheme] {
		a.port = ""
	}
	return strings.ToLower(a.host) + ":" + a.port + "/" + strings.Trim(strings.TrimSuffix(strings.TrimRight(where, "/"), ".git"), "/")
}

func (a remoteAddress) String() string {
	server := a.host
	if a.user != "" {
		server = a.user + "@" + server
	}
	if a.port != "" {
		server += ":" + a.port
	}
	if a.scheme != "" {
		return a.scheme + "://" + server + a.path
	} else if a.host != "" {
		return server + ":" + a.path
	}
	return a.path
}

func parseRemote(raw string) (a remoteAddress, err error) {
	colon := strings.IndexByte(raw, ':')
	switch {
	case raw == "" || len(raw) > maxRemoteURL:
		return a, fmt.Errorf("it is empty, or has over %d bytes", maxRemoteURL)
	case !isPrintable(raw):
		return a, errors.New("it has a control character")
	case raw[0] == '-':
		return a, errors.New("it begins with -")
	case raw[0] == '/':
		return remoteAddress{path: raw}, nil
	case colon < 0 || strings.Contains(raw[:colon], "/"):
		return a, errors.New("it is a relative path, which leads elsewhere on another machine")
	case colon == 1 && raw[0] != '[':
		return a, errors.New("it is a path on a drive; write it as a file:// URL")
	case strings.HasPrefix(raw[colon:], "::"):
		if !strings.Contains(raw[:colon], "[") {
			return a, errors.New("it names a remote helper, which is a program")
		}
	case strings.HasPrefix(raw[colon:], "://"):
		return parseRemoteURL(raw[:colon], raw[colon+len("://"):])
	}
	if end := strings.Index(raw, "]:"); end >= 0 && strings.Contains(raw[:colon], "[") {
		colon = end + 1
	}
	a.user, a.host = cutUser(raw[:colon])
	a.path = raw[colon+1:]
	return a, a.check()
}

func parseRemoteURL(scheme, rest string) (a remoteAddress, err error) {
	server, _, _ := strings.Cut(rest, "/")
	a = remoteAddress{scheme: scheme, path: rest[len(server):]}
	if scheme != "file" {
		a.path = a.path[:strings.IndexAny(a.path+"?", "?#")]
	}
	switch plain, err := url.PathUnescape(a.path); {
	case err != nil || !isPrintable(plain):
		return a, errors.New("it has a % that stands for no printable character")
	case scheme == "file" && (server != "" || a.path == ""):
		return a, errors.New("a file:// URL must have a full path and no host")
	case scheme == "file":
		return a, nil
	case strings.ContainsAny(server, "?#"):
		return a, errors.New("it has a ? or a # before the end of its host")
	case defaultPorts[scheme] == "":
		return a, errors.New("its protocol is none of https, http, ssh, git and file")
	}
	a.user, a.host = cutUser(server)
	if a.user, _, _ = strings.Cut(a.user, ":"); !strings.Contains(scheme, "ssh") {
		a.user = "" // It may be a token.
	}
	if colon := strings.LastIndexByte(a.host, ':'); colon > strings.LastIndexByte(a.host, ']') {
		a.host, a.port = a.host[:colon], a.host[colon+1:]
		if _, err := strconv.ParseUint(a.port, 10, 16); err != nil {
			return a, errors.New("its port is no number")
		}
	}
	return a, a.check()
}

func cutUser(server string) (user, host string) {
	at := strings.LastIndexByte(server, '@')
	return server[:max(at, 0)], server[at+1:]
}

// check refuses the parts that ssh or git would take for an option.
func (a remoteAddress) check() error {
	isWord := func(text, marks string) bool {
		return !strings.HasPrefix(text, "-") && !strings.ContainsFunc(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
		})
	}
	ip, _ := netip.ParseAddr(strings.Trim(a.host, "[]"))
	switch isIPv6 := ip.Is6() && ip.Zone() == "" && a.host == "["+strings.Trim(a.host, "[]")+"]"; {
	case a.host == "" || !isIPv6 && !isWord(a.host, "._-"):
		return errors.New("its host is no host's name")
	case !isWord(a.user, "._-+@"):
		return errors.New("its user is no user's name")
	case strings.Trim(a.path, "/") == "" || a.path[0] == '-' || a.path[0] == ':':
		return errors.New("its path is empty, or begins with - or a colon")
	case strings.Contains(a.path, "@"):
		return errors.New("its path has an @, so part of it may be a password")
	}
	return nil
}

func isPrintable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// isPlainBranch has the rules of `git check-ref-format --branch`.
func isPlainBranch(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return len(name) <= maxRemoteURL && isPrintable(name) && name[0] != '-' && name != "HEAD" && name != "@" && !strings.HasSuffix(name, ".") &&
		!strings.ContainsAny(name, ` ~^:?*[\`) && !strings.Contains(name, "..") && !strings.Contains(name, "@{")
}
