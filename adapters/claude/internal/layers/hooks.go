package layers

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// HookEvent is an occasion on which the client runs hooks.
type HookEvent string

// The occasions on which ccbus's hook runs.
const (
	// OnPrompt can refuse the prompt.
	OnPrompt HookEvent = "UserPromptSubmit"
	OnStart  HookEvent = "SessionStart"
)

const disableKey = "disableAllHooks"

// hookFiles returns the files whose hooks the process runs.
func (s *Stack) hookFiles() source {
	all := slices.Concat(s.user, s.project, s.local, s.flag, s.managed)
	switch {
	case s.Launch.bare, s.managed.isTrue(disableKey):
		return nil
	case s.Launch.safeMode, all.isTrue(disableKey), s.managed.isTrue("allowManagedHooksOnly"), s.pluginHooksOnly():
		return s.managed
	}
	return all
}

func (s *Stack) pluginHooksOnly() bool {
	const key = "strictPluginOnlyCustomization"
	return s.managed.isTrue(key) || slices.ContainsFunc(s.managed, func(f file) bool {
		var kinds []string
		return f.get(key, &kinds) && slices.Contains(kinds, "hooks")
	})
}

// ownHooks returns the commands of ccbus's hooks for an event. An async hook cannot refuse a prompt, and a
// command that does more than run ccbus may not pass the refusal on, so both are left out.
func (f file) ownHooks(event HookEvent) (commands []string) {
	var byEvent file
	var groups []struct {
		Hooks []struct {
			Command string `json:"command"`
			Async   bool   `json:"async"`
			Rewake  bool   `json:"asyncRewake"`
		} `json:"hooks"`
	}
	if !f.get("hooks", &byEvent.keys) || !byEvent.get(string(event), &groups) {
		return nil
	}
	for _, group := range groups {
		for _, hook := range group.Hooks {
			if _, plain := ParseHook(hook.Command); plain && strings.Contains(hook.Command, "ccbus") && !hook.Async && !hook.Rewake {
				commands = append(commands, hook.Command)
			}
		}
	}
	return commands
}

// guardDigest is a digest of the files that give the process ccbus's prompt hook, or zero if none does. It covers every
// key whose effect this package does not work out, because one value that fails the client's schema makes the client
// skip the whole file, with the hook.
func (s *Stack) guardDigest() events.Digest {
	var content strings.Builder
	for _, f := range s.hookFiles() {
		if len(f.ownHooks(OnPrompt)) == 0 {
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(f.keys)) {
			var on bool
			if key == InboundKey || key == disableKey && f.get(key, &on) {
				continue
			}
			value := f.keys[key].Clone()
			_ = value.Canonicalize() // A value that has no canonical form is compared as it is written.
			content.WriteString(key + string(value))
		}
	}
	if content.Len() == 0 {
		return 0
	}
	return events.DigestOf(content.String())
}

// hookPrograms returns the program of each of ccbus's prompt hooks. ran stands for one that only the client's shell can find.
func (s *Stack) hookPrograms(ran string) (programs []string) {
	for _, f := range s.hookFiles() {
		for _, command := range f.ownHooks(OnPrompt) {
			if h, _ := ParseHook(command); !h.Expands && filepath.IsAbs(h.Program) {
				programs = append(programs, h.Program)
			} else {
				programs = append(programs, ran)
			}
		}
	}
	return programs
}

// provesGuard reports whether a run of ccbus's hook on an event shows that the process runs the prompt hook too.
func (s *Stack) provesGuard(event HookEvent) bool {
	var ran, onPrompt []string
	for _, f := range s.hookFiles() {
		ran, onPrompt = append(ran, f.ownHooks(event)...), append(onPrompt, f.ownHooks(OnPrompt)...)
	}
	return len(ran) > 0 && !slices.ContainsFunc(ran, func(command string) bool { return !slices.Contains(onPrompt, command) })
}
