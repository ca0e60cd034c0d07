package config

import (
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/ccbus/ccbus/config/paths"
)

// Variables are the names of the variables that config.yaml depends on.
type Variables struct {
	// Passed are those of passEnv, and InValues those that a value has, as in $WORK/.claude.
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
		names.InValues = append(names.InValues, variablesIn(e.value)...)
		if k, _ := keys.find(e.name, ""); k.name == "passEnv" {
			_, names.Passed, _ = k.check(value{node: resolved(e.value)})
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
