package config

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ccbus/ccbus/config/duration"
	"github.com/ccbus/ccbus/config/paths"
)

const maxMachineName = 63

// kind is a sort of value that a setting can have.
type kind struct {
	check checker
	// takes completes "the key takes" in the error for a list of the wrong shape.
	takes string
	// isPaths says that one item may hold several paths.
	isPaths bool
	// onlyList refuses one value in the place of a list.
	onlyList bool
	// isCommands says that the value is a map from a name to shell text.
	isCommands bool
	// label is the field that names each item of a list of objects. No two may have the same name.
	label string
	// checkObject checks each item of a list of objects as a whole, once its fields are right.
	checkObject func(fields map[string]any) error
}

// checker returns a value's items in their usual spelling, or an error that says what
// would be right. A relative path is taken from the folder base.
type checker func(items []string, base string) ([]string, error)

// kinds is indexed by a field's kind tag, or else by its Go type.
var kinds = map[string]kind{
	"string":        {check: anyText},
	"[]string":      {check: anyText, takes: "a value or a list of values"},
	"int":           {check: parsed(strconv.Atoi, "is not a whole number")},
	"bool":          {check: each(boolean)},
	"time.Duration": {check: each(period)},
	"slog.Level":    {check: parsed(logLevel, "is not a level; use debug, info, warn or error")},
	"machine":       {check: each(machineName)},
	"port":          {check: parsed(portNumber, "is not a port; use 1 to 65535, or 0 for any free one")},
	"program":       {check: each(program)},
	"folder":        {check: each(folder)},
	"folders":       {check: each(plainFolder), takes: "a path or a list of paths", isPaths: true},
	"patterns":      {check: each(folderPattern), takes: "a path or a list of paths", isPaths: true},
	"variables":     {check: variableNames, takes: "a name or a list of names, with no values"},
	"alerts":        {checkObject: oneAlertTarget},
	"alertURL":      {check: each(alertURL), takes: "one URL; give each an entry of its own"},
	"alertKinds":    {check: alertKinds, takes: "a list such as [attention, limit]"},
	"agents":        {label: "name"},
	"agentName":     {check: each(agentName)},
	"account":       {check: each(plainFolder)},
	"agentProgram":  {check: each(agentProgram)},
	"arguments":     {check: arguments, onlyList: true, takes: "a list such as [--model, NAME], since no shell splits a string into words; put an argument that has brackets, braces or a colon between quotes"},
	"assignments":   {onlyList: true, takes: "a list such as [NAME=value, OTHER=value]; put an item that has a comma, brackets or a colon between quotes"},
	"count":         {check: parsed(count, "is not a whole number of at least 1")},
	"commands":      {isCommands: true},
	"commandLine":   {check: commandLine, takes: "a list such as [PROGRAM, ARGUMENT]; put an argument that has brackets, braces or a colon between quotes"},
}

func anyText(items []string, _ string) ([]string, error) { return items, nil }

// each checks the items one by one. It drops a repeated item, since a folder that is
// read twice would count twice.
func each(check func(text, base string) (string, error)) checker {
	return func(items []string, base string) (checked []string, err error) {
		for _, item := range items {
			if item, err = check(item, base); err != nil {
				return nil, err
			}
			if !slices.Contains(checked, item) {
				checked = append(checked, item)
			}
		}
		return checked, nil
	}
}

// parsed makes a checker from a parser. problem follows the quoted text in the error.
func parsed[T any](parse func(string) (T, error), problem string) checker {
	return each(func(text, _ string) (string, error) {
		value, err := parse(text)
		if err != nil {
			return "", fmt.Errorf("%q %s", text, problem)
		}
		return strings.ToLower(fmt.Sprint(value)), nil
	})
}

func period(text, _ string) (string, error) {
	d, err := duration.Parse(text)
	if err == nil && d <= 0 {
		err = fmt.Errorf("%q is too short; use a duration above zero, such as 12h or 8d", text)
	}
	return text, err
}

var notInMachineName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func machineName(text, _ string) (string, error) {
	if text == "" || len(text) > maxMachineName || notInMachineName.MatchString(text) {
		return "", fmt.Errorf("%q is not a machine name; use 1 to %d of A-Z, a-z, 0-9, _ and -", text, maxMachineName)
	}
	return text, nil
}

func portNumber(text string) (uint64, error) { return strconv.ParseUint(text, 10, 16) }

func boolean(text, _ string) (string, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return "true", nil
	case "false", "no", "off", "0":
		return "false", nil
	}
	return "", fmt.Errorf("%q is neither true nor false", text)
}

func logLevel(text string) (level slog.Level, err error) {
	err = level.UnmarshalText([]byte(strings.Replace(strings.ToLower(text), "warning", "warn", 1)))
	return level, err
}

func folder(text, base string) (string, error) {
	return absolute(text, base, func(dir string) string { return dir })
}

// shellSyntax matches what a shell would have replaced in a path: a pattern, a substitution, an escaped space, or a ~ that is not at the start.
var shellSyntax = regexp.MustCompile(`\*|\$[({]|\\ |~[/\\]`)

// plainFolder is folder, but takes shell syntax for part of a name only if a folder has that name.
func plainFolder(text, base string) (string, error) {
	path, err := folder(text, base)
	for _, at := range shellSyntax.FindAllStringIndex(path, -1) {
		if !paths.ExistsUpTo(path, at[0]) {
			return "", fmt.Errorf("%q has %q, which ccbus does not expand there; write out each folder's path", text, path[at[0]:at[1]])
		}
	}
	return path, err
}

func folderPattern(text, base string) (string, error) {
	// Match checks a pattern only up to a star that fails to match, so the stars are replaced.
	if _, err := filepath.Match(strings.ReplaceAll(text, "*", "x"), ""); err != nil {
		return "", fmt.Errorf("%q is not a glob pattern; write a plain [ as [[]", text)
	}
	return absolute(text, base, quoteGlob)
}

// program leaves a bare name to be looked up in PATH.
func program(text, base string) (string, error) {
	if name, err := paths.Expand(text); err != nil || name == filepath.Base(name) {
		return name, err
	}
	return folder(text, base)
}

// fromHome expands a leading ~/ in a text that need not be a path.
func fromHome(text, base string) (string, error) {
	if !strings.HasPrefix(text, "~/") && !strings.HasPrefix(text, `~\`) {
		return text, nil
	}
	home, err := folder("~", base)
	return home + text[1:], err
}

// absolute expands ~ and variables and resolves a relative path, since the daemon does not run
// where it was started. quote is applied to the folder that is put in front of what was typed.
func absolute(typed, base string, quote func(string) string) (string, error) {
	path, err := paths.Expand(typed)
	switch {
	case err != nil:
		return "", err
	case path == "":
		return "", errors.New("the path is empty; give one, such as ~/agents")
	case filepath.IsAbs(path):
		if rest, inHome := strings.CutPrefix(typed, "~"); inHome && strings.HasSuffix(path, rest) {
			return filepath.Join(quote(strings.TrimSuffix(path, rest)), rest), nil
		}
		return filepath.Clean(path), nil
	}
	if base, err = filepath.Abs(base); err != nil {
		return "", fmt.Errorf("%w; give the full path", err)
	}
	return filepath.Join(quote(base), path), nil
}

// quoteGlob makes a pattern that matches only path. It uses classes, since a
// backslash escapes nothing on Windows.
func quoteGlob(path string) string {
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// variableNames checks a list of variables' names. No name holds a space, a comma, a
// colon or a semicolon, so any of these separates two names.
func variableNames(items []string, _ string) ([]string, error) {
	words := strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",:;", r) })
	return each(func(word, _ string) (string, error) { return word, checkName(word, slices.Index(words, word)+1) })(words, "")
}

// checkName says why the nth word of a list is no name, if it is none. It quotes only text that
// looks like a name, since other text may be a secret that was put there by mistake.
func checkName(word string, n int) error {
	if variableName.MatchString(word) {
		return nil
	}
	if name, _, found := strings.Cut(word, "="); found && variableName.MatchString(name) {
		return fmt.Errorf("%s is given a value; write the name alone, and set the variable where the daemon starts", name)
	}
	if name := strings.Trim(word, "${}%"); variableName.MatchString(name) {
		return fmt.Errorf("%q is not a name; write %s", word, name)
	}
	if variableName.MatchString(strings.ReplaceAll(word, "*", "_")) {
		return fmt.Errorf("%q is a pattern; name each variable", word)
	}
	return fmt.Errorf("item %d is not the name of a variable; use letters, digits and _, as in ANTHROPIC_API_KEY", n)
}
