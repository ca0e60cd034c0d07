package alert

import (
	"encoding/json"
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// Each chat service and desktop has its own markup, and several have no way to escape it.
// So a character that could act is replaced by its full-width form, which looks alike.

// inertInChat keeps a text from mentioning anyone, and from being taken for Markdown or HTML.
func inertInChat(text string) string { return fullWidth(text, "<>&@*_`~[]|\\$") }

// inertOnDesktop keeps a text from being taken for markup on Linux, and on Windows for XML or for part of a PowerShell script.
func inertOnDesktop(text string) string { return fullWidth(text, "<>&`\\$") }

func fullWidth(text, active string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(active, r) {
			return r - '!' + '！'
		}
		return r
	}, text)
}

func jsonOf(alert bus.Alert) string {
	data, _ := json.Marshal(alert) // A view always encodes.
	return string(data)
}
