package userservice

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// launchd runs the service as an agent of the user's login session, in which a woken client can reach the keychain.
type launchd struct{}

func (launchd) title() string { return "launchd" }

func (launchd) file(s *Service, home string) string {
	return filepath.Join(home, "Library", "LaunchAgents", s.Name+".plist")
}

// propertyList has AbandonProcessGroup for the sessions that the daemon has woken. Exit code 0 follows `ccbus stop`.
const propertyList = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- %s -->
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>
  <key>ProgramArguments</key>
  <array><string>%s</string><string>service</string><string>run</string></array>
  <key>EnvironmentVariables</key>
  <dict>
%s  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>2</integer>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`

func (launchd) text(s *Service) (string, error) {
	var env strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		fmt.Fprintf(&env, "    <key>%s</key><string>%s</string>\n", xmlText(name), xmlText(s.Env[name]))
	}
	return fmt.Sprintf(propertyList, signature, s.Name, xmlText(s.Program), &env), nil
}

// xmlText escapes a text, and leaves only ASCII, so that no reader need know the file's encoding.
func xmlText(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r > '~' || strings.ContainsRune(`<>&`, r) {
			fmt.Fprintf(&out, "&#%d;", r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func (launchd) commands(s *Service) commands {
	domain := fmt.Sprint("gui/", os.Getuid())
	target := domain + "/" + s.Name
	// launchd reads the file only when it loads the service.
	unload := Command{Args: []string{"launchctl", "bootout", target}, optional: true}
	return commands{
		probe:      Command{Args: []string{"launchctl", "print", domain}},
		register:   []Command{unload, {Args: []string{"launchctl", "enable", target}}},
		unregister: []Command{unload},
		restart:    []Command{{Args: []string{"launchctl", "kickstart", "-k", target}, orElse: []string{"launchctl", "bootstrap", domain, s.File}}},
		stop:       []Command{{Args: unload.Args}},
	}
}

func (launchd) startsAt(context.Context, *Service) StartsAt { return AtLogin }

func (launchd) passEnvAdvice() string { return "Run `launchctl setenv NAME VALUE` after each login" }
