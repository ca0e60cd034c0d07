package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

const maxMachineName = 63

// ParseDuration is [time.ParseDuration] with two more units: d, for 24 hours, and w, for 7 days.
func ParseDuration(text string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration; use a number and a unit, such as 90s, 15m, 12h or 8d", text)
	}
	return d, nil
}

func period(text, _ string) (time.Duration, string, error) {
	d, err := ParseDuration(text)
	if err == nil && d <= 0 {
		err = fmt.Errorf("%q is too short; use a duration above zero, such as 12h or 8d", text)
	}
	return d, text, err
}

// subjectSafe maps what may not be in a machine's name to a hyphen.
func subjectSafe(r rune) rune {
	if r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '-'
}

func machineName(text, _ string) (string, string, error) {
	if text == "" || len(text) > maxMachineName || strings.Map(subjectSafe, text) != text {
		return "", "", fmt.Errorf("%q is not a machine name; use 1 to %d of A-Z, a-z, 0-9, _ and -", text, maxMachineName)
	}
	return text, text, nil
}

func portNumber(text, _ string) (int, string, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, "", fmt.Errorf("%q is not a port; use 1 to 65535, or 0 for any free one", text)
	}
	return int(port), strconv.FormatUint(port, 10), nil
}

func boolean(text, _ string) (bool, string, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, "true", nil
	case "false", "no", "off", "0":
		return false, "false", nil
	}
	return false, "", fmt.Errorf("%q is neither true nor false", text)
}

func logLevel(text, _ string) (slog.Level, string, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(text)); err != nil {
		return 0, "", fmt.Errorf("%q is not a level; use debug, info, warn or error", text)
	}
	return level, strings.ToLower(level.String()), nil
}

func folder(text, base string) (string, string, error) {
	path, err := absolute(text, base, func(dir string) string { return dir })
	return path, path, err
}

func folderPattern(text, base string) (string, string, error) {
	// Match stops checking where the name stops matching, so it gets no star.
	if _, err := filepath.Match(strings.ReplaceAll(text, "*", "x"), ""); err != nil {
		return "", "", fmt.Errorf("%q is not a glob pattern; write a plain [ as [[]", text)
	}
	pattern, err := absolute(text, base, quoteGlob)
	return pattern, pattern, err
}

// program leaves a bare name to be looked up in PATH.
func program(text, base string) (string, string, error) {
	if text == filepath.Base(text) {
		return text, text, nil
	}
	return folder(text, base)
}

// absolute expands ~ and resolves a relative path, since the daemon does not run
// where it was started. quote is applied to the folder that it puts in front.
func absolute(path, base string, quote func(string) string) (string, error) {
	var err error
	switch {
	case path == "":
		return "", errors.New("the path is empty; give one, such as ~/agents")
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	case path == "~" || path[0] == '~' && os.IsPathSeparator(path[1]):
		base, err = os.UserHomeDir()
		path = path[1:]
	case path[0] == '~':
		return "", fmt.Errorf("%q names another user's home; give the full path", path)
	default:
		base, err = filepath.Abs(base)
	}
	if err != nil {
		return "", fmt.Errorf("%w; give the full path", err)
	}
	return filepath.Join(quote(base), path), nil
}

// quoteGlob makes a pattern that matches only path. It uses classes, since a
// backslash escapes nothing on Windows.
func quoteGlob(path string) string {
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
}
