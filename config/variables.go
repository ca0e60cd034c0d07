package config

import (
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/config/duration"
	"github.com/ccbus/ccbus/config/paths"
)

// Variables are the names of the variables that config.yaml depends on.
type Variables struct {
	// Passed are those of passEnv, and InValues those that a path has, as in $WORK/.claude.
	Passed, InValues []string
}

// VariablesOfFile goes by config.yaml alone, whatever the environment has. It passes over
// the file's mistakes, which [Schema.Load] reports.
func (s Schema) VariablesOfFile(p paths.Paths) (names Variables) {
	f, err := readFile(p.ConfigFile())
	if err != nil {
		return names
	}
	keys := s.keys()
	for _, e := range f.entries(keys) {
		switch k, err := keys.find(e.name, ""); {
		case k.name == "passEnv":
			_, names.Passed, _ = k.check(value{node: resolved(e.value)})
		case k.fields != nil:
			names.InValues = append(names.InValues, variablesInPrograms(resolved(e.value))...)
		case err == nil && !k.kind.isCommands:
			names.InValues = append(names.InValues, variablesIn(e.value)...)
		}
	}
	return names
}

// variablesInPrograms is variablesIn for a list of objects, in which only a dir and a command's program are paths.
// A $NAME in an argument may be a secret for a shell.
func variablesInPrograms(list *yaml.Node) (names []string) {
	for _, object := range list.Content {
		if object = resolved(object); object.Kind != yaml.MappingNode {
			continue
		}
		for _, e := range entriesOf(object, "") {
			if command := resolved(e.value); fold(e.name) == "command" || fold(e.name) == "dir" {
				names = append(names, paths.VariablesIn(append(slices.Clip(command.Content), command)[0].Value)...)
			}
		}
	}
	return names
}

func variablesIn(node *yaml.Node) []string {
	names := paths.VariablesIn(node.Value)
	for _, child := range node.Content {
		names = append(names, variablesIn(child)...)
	}
	return names
}

// VariablesSet returns the CCBUS_* variables that give a setting in this process.
func (s Schema) VariablesSet() (names []string) {
	keys := s.keys()
	spellings, _ := keys.spellings()
	for _, k := range keys {
		if name := spellings[k.variable()]; os.Getenv(name) != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// LongerRetention returns the name of the variable that gives this process a longer retention than
// config.yaml or the default does, or "". A daemon without that variable would erase history.
func (s Schema) LongerRetention(p paths.Paths) string {
	keys := s.keys()
	k, _ := keys.find("retention", "")
	otherwise, _ := duration.Parse(k.fallback.node.Value)
	if f, err := readFile(p.ConfigFile()); err == nil {
		for _, e := range f.entries(keys) {
			if inFile, err := duration.Parse(resolved(e.value).Value); err == nil && fold(e.name) == k.name {
				otherwise = inFile
			}
		}
	}
	spellings, _ := keys.spellings()
	if given, err := duration.Parse(os.Getenv(spellings[k.variable()])); err != nil || given <= otherwise {
		return ""
	}
	return spellings[k.variable()]
}
