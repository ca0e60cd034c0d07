package config

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// keys returns every setting, with the defaults that depend on the machine or on a client.
func (s Schema) keys() keySet {
	keys := keysOf(reflect.TypeFor[Config](), "")
	host, _ := os.Hostname()
	keys[slices.Index(keys.names(), "machine")].fallback.node = scalar(machineFromHost(host))
	for _, client := range s {
		for _, k := range keysOf(reflect.TypeFor[Client](), client.Name+".") {
			k.meaning = strings.NewReplacer("TITLE", client.Title, "APP", client.DesktopApp).Replace(k.meaning)
			switch strings.TrimPrefix(k.name, client.Name+".") {
			case "dirs":
				if dir := os.Getenv(client.DirVariable); dir != "" {
					k.fallback = value{node: scalar(dir), origin: FromEnv, source: client.DirVariable}
				} else if home, err := os.UserHomeDir(); err == nil {
					k.fallback.node = scalar(filepath.Join(home, client.Dir))
				}
			case "command":
				k.fallback.node = scalar(client.Command)
			case "desktopDirs":
				if client.DesktopApp == "" {
					continue
				}
				k.fallback.node = k.node(desktopPatterns(client.DesktopApp))
			}
			keys = append(keys, k)
		}
	}
	return keys
}

func machineFromHost(host string) string {
	short, _, _ := strings.Cut(host, ".")
	name := strings.Trim(strings.Map(subjectSafe, short), "-")
	return cmp.Or(name[:min(len(name), maxMachineName)], "localhost")
}

// desktopPatterns finds an app's folders among the platform's application data. Each
// pattern ends in a star, for profiles such as Claude-3p.
func desktopPatterns(app string) []string {
	var patterns []string
	add := func(variable string, below ...string) bool {
		base := os.Getenv(variable)
		if filepath.IsAbs(base) {
			patterns = append(patterns, filepath.Join(quoteGlob(base), filepath.Join(below...), app+"*"))
		}
		return filepath.IsAbs(base)
	}
	switch runtime.GOOS {
	case "darwin":
		add("HOME", "Library", "Application Support")
	case "windows":
		add("APPDATA")
		add("LOCALAPPDATA", "Packages", app+"_*", "LocalCache", "Roaming") // the MSIX package
	default:
		if !add("XDG_CONFIG_HOME") {
			add("HOME", ".config")
		}
	}
	return patterns
}
