package claude

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ccbus/ccbus/adapters/tail"
	"github.com/ccbus/ccbus/events"
)

const settingsName = "settings.json"

// settings reads what a user's settings do to mail. It is safe for concurrent use.
type settings struct {
	mu    sync.Mutex
	files map[string]settingsFile
}

type settingsFile struct {
	Inbound  string `json:"crossSessionInbound"`
	Disabled bool   `json:"disableAllHooks"`
	Hooks    struct {
		UserPromptSubmit []struct {
			Hooks []struct{ Command string }
		}
	} `json:"hooks"`

	stamp tail.Stamp
}

func (s *settings) read(path string) settingsFile {
	now := tail.StampOf(path)
	if !now.Exists() {
		return settingsFile{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files == nil {
		s.files = map[string]settingsFile{}
	}
	if s.files[path].stamp != now || !now.Settled() {
		file := settingsFile{stamp: now}
		// While it cannot be read, the client too goes by what it said before.
		if _, err := readJSON(path, &file); err == nil {
			s.files[path] = file
		}
	}
	return s.files[path]
}

// gate is what the settings do to mail for one session.
type gate struct {
	// set is the strictest value that any file gives, and in is that file.
	set     string
	in      string
	guarded bool
	// userFile is where a setting for all of the account's sessions goes.
	userFile string
}

var strictness = map[string]int{"accept": 1, "hold": 2, "refuse": 3}

// gateOf returns what the settings of a process do to mail.
func (o *observation) gateOf(h *host) gate {
	return o.settings.gate(h.configDir(), cmp.Or(h.Cwd, o.cursor.Track.Facts.Cwd))
}

func (s *settings) gate(configDir, cwd string) gate {
	g := gate{userFile: filepath.Join(configDir, settingsName)}
	paths := []string{g.userFile}
	if cwd != "" {
		paths = append(paths, filepath.Join(cwd, ".claude", settingsName), filepath.Join(cwd, ".claude", "settings.local.json"))
	}
	disabled := false
	for _, path := range paths {
		file := s.read(path)
		if strictness[file.Inbound] > strictness[g.set] {
			g.set, g.in = file.Inbound, path
		}
		disabled = disabled || file.Disabled
		for _, group := range file.Hooks.UserPromptSubmit {
			for _, hook := range group.Hooks {
				g.guarded = g.guarded || strings.HasSuffix(hook.Command, " hook claude") && strings.Contains(hook.Command, "ccbus")
			}
		}
	}
	g.guarded = g.guarded && !disabled
	return g
}

// effect says what becomes of mail in a permission mode, and how to let it in.
func (g gate) effect(mode string) (events.Gate, string) {
	switch {
	case g.set == "hold" || g.set == "refuse":
		return events.Gate(g.set), fmt.Sprintf(`"crossSessionInbound" is %q in %s; set it to "accept" there to let messages in`, g.set, g.in)
	case g.set == "" && mode == "bypassPermissions":
		return events.GateHold, fmt.Sprintf(`the session bypasses permissions, so it holds messages from outside for 5 minutes; `+
			`approve the message in its terminal, or set "crossSessionInbound": "accept" in %s`, g.userFile)
	}
	return events.GateOpen, ""
}
