package paths

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// variable matches $NAME, ${NAME}, $env:NAME and %NAME%.
var variable = regexp.MustCompile(`\$(?i:env:)?([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)\}|%([A-Za-z_]\w*)%`)

// Expand replaces a leading ~ and the variables in a path that no shell has seen. What only looks
// like a variable, in the name of a folder that exists, stays. A relative path stays relative.
func Expand(typed string) (string, error) {
	if strings.IndexAny(typed, `"'“”„‘’`) == 0 {
		return "", fmt.Errorf("%q begins with a quotation mark; remove the marks, or put ./ in front if they are part of the name", typed)
	}
	var path string
	rest, fromHome := strings.CutPrefix(typed, "~")
	if fromHome {
		if rest != "" && !os.IsPathSeparator(rest[0]) {
			return "", fmt.Errorf("%q names another user's home; give the full path", typed)
		}
		var err error
		if path, err = os.UserHomeDir(); err != nil {
			return "", fmt.Errorf("%w; give the full path", err)
		}
	}
	for at := variable.FindStringIndex(rest); at != nil; at = variable.FindStringIndex(rest) {
		path += rest[:at[0]]
		text := rest[at[0]:at[1]]
		if !ExistsUpTo(path+rest[at[0]:], len(path)) {
			name := variable.ReplaceAllString(text, "$1$2$3")
			if text = os.Getenv(name); text == "" && name == "HOME" {
				text, _ = os.UserHomeDir() // Windows has no such variable.
			}
			if text == "" {
				return "", fmt.Errorf("%q has the variable %s, which is not set; give the full path", typed, name)
			}
		}
		path, rest = path+text, rest[at[1]:]
	}
	return path + rest, nil
}

// VariablesIn returns the names of the variables that [Expand] may look for in a text.
func VariablesIn(typed string) (names []string) {
	for _, match := range variable.FindAllStringSubmatch(typed, -1) {
		names = append(names, match[1]+match[2]+match[3])
	}
	return names
}

// Abs is [Expand] for a path that is relative to the working folder.
func Abs(typed string) (string, error) {
	path, err := Expand(typed)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// Folder is [Abs] for a folder that must exist.
func Folder(typed string) (string, error) {
	path, err := Abs(typed)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", path)
	}
	return path, err
}

// ExistsUpTo reports whether a path is absolute, and exists as far as the name that holds its byte i.
func ExistsUpTo(path string, i int) bool {
	for i < len(path) && !os.IsPathSeparator(path[i]) {
		i++
	}
	_, err := os.Lstat(path[:i])
	return err == nil && filepath.IsAbs(path)
}
