package config

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ccbus/ccbus/config/paths"
)

// separators are what people put between two paths: a comma, a semicolon, and what PATH has.
const separators = ",;" + string(filepath.ListSeparator)

// nextPath matches the gap before what can only be the start of a path.
var nextPath = regexp.MustCompile(`([\s` + separators + `]+)(?:(?:~|\.\.?|\$[\w{}:]+|%\w+%|[A-Za-z]:)?[/\\]|~$)`)

// splitPaths returns the paths in a text such as "~/a:~/b" or "~/a, ~/b".
func splitPaths(text string) (list []string) {
	for text = strings.Trim(text, separators+" \t\n"); ; {
		at := nextPath.FindStringSubmatchIndex(text)
		if at == nil {
			return append(list, text)
		}
		list, text = append(list, text[:at[2]]), text[at[3]:]
	}
}

// pathsOf returns the paths in the items of a value. A separator that is not followed by the start of a
// path may be part of a name. That is so in an item of a YAML list, and in a folder that exists.
func pathsOf(items []string, v value, base string) (all []string, err error) {
	if v.exact {
		return items, nil
	}
	for _, item := range items {
		for _, typed := range splitPaths(item) {
			if !v.listedInFile() && mayBeList(typed, base) {
				return nil, fmt.Errorf("%q may be one path or several; begin each of several with ~/, ./ or /, or create the folder of that name first", typed)
			}
			all = append(all, typed)
		}
	}
	return all, nil
}

func mayBeList(typed, base string) bool {
	path, _ := folder(typed, base) // The setting's own check reports a path that is wrong.
	last := strings.LastIndexAny(path, separators)
	return last >= 0 && !paths.ExistsUpTo(path, last)
}
