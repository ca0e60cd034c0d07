package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/config/paths"
)

// Alert is one target of alerts. It has either a URL, or Desktop, or a Command.
type Alert struct {
	URL     AlertURL `key:"url" kind:"alertURL"`
	Desktop bool     `key:"desktop"`
	// Command is a program and its arguments.
	Command []string `key:"command" kind:"commandLine"`
	// On is empty if the entry leaves it out. Use Kinds.
	On []string `key:"on" kind:"alertKinds"`
	// Previews is nil if the entry leaves it out. Use HasPreviews.
	Previews *bool `key:"previews" kind:"bool"`
}

// Kinds returns the kinds of alert that the target takes.
func (a Alert) Kinds() []string {
	if len(a.On) == 0 {
		return []string{"attention", "task_failed"}
	}
	return a.On
}

// HasPreviews reports whether the target may get the text of messages. By default only one on this machine does.
func (a Alert) HasPreviews() bool {
	if a.Previews == nil {
		return a.URL == ""
	}
	return *a.Previews
}

// AlertTarget is an entry of the setting alerts that is switched on, with names that hold no secret.
type AlertTarget struct {
	Alert
	// ID stays the same for as long as the entry's URL or command does. Label is for people.
	ID, Label string
}

// AlertTargets returns where alerts go.
func (c *Config) AlertTargets() (targets []AlertTarget) {
	count := map[string]int{}
	numbered := func(name string) string {
		if count[name]++; count[name] > 1 {
			return fmt.Sprintf("%s #%d", name, count[name])
		}
		return name
	}
	for _, a := range c.Alerts {
		label := "desktop"
		switch {
		case a.URL != "":
			label = a.URL.Scheme()
		case len(a.Command) > 0:
			label = filepath.Base(a.Command[0])
		case !a.Desktop:
			continue
		}
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", string(a.URL), a.Command))
		targets = append(targets, AlertTarget{a, numbered(fmt.Sprintf("%x", sum[:4])), numbered(label)})
	}
	return targets
}

// oneAlertTarget checks an entry as a whole, which may be switched off with "desktop: false".
func oneAlertTarget(fields map[string]any) error {
	given := slices.DeleteFunc([]string{"url", "desktop", "command"}, func(name string) bool { return fields[name] == nil || fields[name] == "false" })
	switch {
	case len(given) == 0 && fields["desktop"] == nil:
		return errors.New("the entry says nowhere to send; give it a url, a command or desktop: true")
	case len(given) <= 1:
		return nil
	}
	return fmt.Errorf("the entry has %s; begin an entry for each with a dash", strings.Join(given, " and "))
}

func alertKinds(items []string, _ string) ([]string, error) {
	known := []string{"attention", "limit", "task_failed", "task_done"}
	words := strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return r == ',' || r == ' ' })
	if len(words) == 0 {
		return nil, errors.New("the list is empty, so nothing would be sent; name a kind of alert, or remove the entry")
	}
	return each(func(word, _ string) (string, error) {
		if i := slices.IndexFunc(known, func(kind string) bool { return fold(kind) == fold(word) }); i >= 0 {
			return known[i], nil
		}
		return "", fmt.Errorf("%q is not a kind of alert; use %s", word, strings.Join(known, ", "))
	})(words, "")
}

// commandLine checks a program and its arguments. It quotes no argument, since one may be a secret.
func commandLine(items []string, base string) ([]string, error) {
	if len(items) == 0 || strings.TrimSpace(items[0]) == "" {
		return nil, errors.New("it names no program; write it as [PROGRAM, ARGUMENT]")
	}
	if strings.Contains(items[0], "://") {
		return nil, errors.New("it begins with a URL, and not a program; write it as [PROGRAM, ARGUMENT], or use the key url")
	}
	if name, _, has := strings.Cut(items[0], "="); has && !strings.ContainsAny(name, `/\ `) {
		return nil, errors.New("it begins with a variable, and not a program; name the variable in passEnv, or write it as [env, NAME=VALUE, PROGRAM]")
	}
	path, err := program(items[0], base)
	if strings.ContainsAny(items[0], " \t\n") && (err != nil || !paths.ExistsUpTo(path, strings.LastIndexAny(path, " \t\n"))) {
		return nil, errors.New("no program has that name, and no shell splits it into words; write it as [PROGRAM, ARGUMENT]")
	}
	line := []string{path}
	for _, argument := range items[1:] {
		if err == nil {
			argument, err = fromHome(argument, base)
		}
		line = append(line, argument)
	}
	return line, err
}
