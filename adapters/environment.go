package adapters

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"
)

// Environment is a process's variables, as KEY=VALUE pairs. Nil is this process's.
type Environment []string

// ordinary are the variables that every client gets. A final * matches any rest.
// docs/configuration.md lists them.
var ordinary = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "TMPDIR", "XDG_*", "CCBUS_HOME",
	"LANG", "LANGUAGE", "LC_*", "TZ",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CODEX_CA_CERTIFICATE",
	"SSH_AUTH_SOCK", "SSH_AGENT_PID",
}

// ordinaryOnWindows are the further variables that programs need on Windows.
var ordinaryOnWindows = []string{
	"SystemRoot", "SystemDrive", "windir", "ComSpec", "PATHEXT", "OS", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS", "PSModulePath",
	"USERPROFILE", "USERNAME", "USERDOMAIN", "COMPUTERNAME", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP",
	"ProgramData", "ProgramFiles*", "ProgramW6432", "CommonProgramFiles*",
}

// MarksSession reports whether a variable is among marks, the variables that make a
// command part of a session. The daemon has them if an agent started it.
func MarksSession(name string, marks []string) bool { return named(name, marks...) }

func isOrdinary(name string) bool {
	return named(name, ordinary...) || runtime.GOOS == "windows" && named(name, ordinaryOnWindows...)
}

func named(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		name := name
		if runtime.GOOS == "windows" {
			name, pattern = strings.ToUpper(name), strings.ToUpper(pattern)
		}
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}

func (e Environment) pairs() []string {
	if e == nil {
		return os.Environ()
	}
	return e
}

// Get returns a variable's value, or "". If it is set twice, the later value counts.
func (e Environment) Get(name string) (value string) {
	for _, pair := range e.pairs() {
		if key, v, _ := strings.Cut(pair, "="); named(key, name) {
			value = v
		}
	}
	return value
}

// ForClient returns the environment for a client that the daemon starts: the ordinary
// variables and those named in pass, less those named in marks. The daemon's other
// variables belong to whichever shell happened to start it.
func (e Environment) ForClient(pass, marks []string) Environment {
	return e.where(func(name string) bool {
		return (isOrdinary(name) || named(name, pass...)) && !MarksSession(name, marks)
	})
}

// Without returns e less one variable.
func (e Environment) Without(name string) Environment {
	return e.where(func(key string) bool { return !named(key, name) })
}

// With returns e with some KEY=VALUE pairs in the place of any others of their names.
func (e Environment) With(pairs ...string) Environment {
	for _, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		e = append(e.Without(name), pair)
	}
	return e
}

// LookPath finds a program as a start with these variables would. It does not resolve links.
func (e Environment) LookPath(program string) (string, error) {
	return findProgram(program, e.Get("PATH"))
}

func (e Environment) where(keep func(name string) bool) Environment {
	kept := Environment{}
	for _, pair := range e.pairs() {
		if name, _, _ := strings.Cut(pair, "="); keep(name) {
			kept = append(kept, pair)
		}
	}
	return kept
}

// shortestSecret keeps values such as 1 or true from being taken for keys.
const shortestSecret = 8

// Conceal replaces with $NAME, in text, the value of each variable that may be a secret:
// any that is not ordinary, and a proxy's address, which may hold a password.
func (e Environment) Conceal(text string) string {
	value := func(pair string) string { return pair[strings.IndexByte(pair, '=')+1:] }
	added := e.where(func(name string) bool {
		return !isOrdinary(name) || named(strings.ToUpper(name), "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
	})
	// The longest value goes first, since it may contain a shorter one.
	slices.SortFunc(added, func(a, b string) int { return cmp.Compare(len(value(b)), len(value(a))) })
	for _, pair := range added {
		if name, secret, _ := strings.Cut(pair, "="); len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "$"+name)
		}
	}
	return text
}
