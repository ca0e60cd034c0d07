package config

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

func byDefault(items ...string) input { return input{items: items, origin: FromDefault} }

func fixed(value string) func() input { return func() input { return byDefault(value) } }

func hostName() input {
	host, _ := os.Hostname()
	return byDefault(machineFromHost(host))
}

func machineFromHost(host string) string {
	short, _, _ := strings.Cut(host, ".")
	name := strings.Trim(strings.Map(subjectSafe, short), "-")
	return cmp.Or(name[:min(len(name), maxMachineName)], "localhost")
}

// clientDir finds a client as it finds itself: by its variable, else in the home folder.
func clientDir(variable, inHome string) func() input {
	return func() input {
		if dir := os.Getenv(variable); dir != "" {
			return input{items: []string{dir}, origin: FromEnv, source: variable}
		}
		home, err := os.UserHomeDir()
		if err != nil {
			return byDefault()
		}
		return byDefault(filepath.Join(home, inHome))
	}
}

func desktopDirs() input { return byDefault(desktopPatterns(runtime.GOOS, os.Getenv)...) }

// desktopPatterns ends each pattern in Claude*, for profiles such as Claude-3p.
func desktopPatterns(goos string, getenv func(string) string) []string {
	var patterns []string
	add := func(variable string, below ...string) bool {
		base := getenv(variable)
		if filepath.IsAbs(base) {
			patterns = append(patterns, filepath.Join(quoteGlob(base), filepath.Join(below...), "Claude*"))
		}
		return filepath.IsAbs(base)
	}
	switch goos {
	case "darwin":
		add("HOME", "Library", "Application Support")
	case "windows":
		add("APPDATA")
		add("LOCALAPPDATA", "Packages", "Claude_*", "LocalCache", "Roaming") // the MSIX package
	default:
		if !add("XDG_CONFIG_HOME") {
			add("HOME", ".config")
		}
	}
	return patterns
}
