package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// checkCommands is check for a map from a name to shell text. It shows only the names, since the text may hold a secret.
// Viper does not look into a map of strings, so the names keep their letter case and their dots.
func (k key) checkCommands(v value) (commands map[string]string, names []string, problems error) {
	if v.origin == FromDefault {
		return nil, nil, nil
	}
	if v.node.Kind != yaml.MappingNode {
		return nil, nil, invalid{v.source, k.name + ` takes lines of "NAME: shell text" below it, in config.yaml, such as "test: go test ./..."`}
	}
	commands, lines := map[string]string{}, map[string]int{}
	for _, e := range entriesOf(v.node, "") {
		text, problem := resolved(e.value), ""
		switch first, twice := lines[e.name]; {
		case e.name == "" || strings.ContainsFunc(e.name, notInCommandName):
			problem = "the line does not begin with a name; use letters, digits and any of _ . : -, and put a text that has a comma between quotes"
		case twice:
			problem = fmt.Sprintf("%s is set on line %d too; keep one", e.name, first)
		case text.Kind != yaml.ScalarNode:
			problem = e.name + " takes shell text; put it between single quotes"
		case isNull(text):
			commands[e.name] = ""
		default:
			commands[e.name] = text.Value
		}
		if lines[e.name], names = e.key.Line, append(names, e.name); problem != "" {
			problems = errors.Join(problems, invalid{at(v.file, e.key), k.name + ": " + problem})
		}
	}
	return commands, names, problems
}

func notInCommandName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.:-", r)
}
