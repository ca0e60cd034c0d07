package config

import (
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ccbus/ccbus/config/paths"
)

// team declares a list of objects, as a field of Config would.
type team struct {
	Workers []worker `key:"workers"`
}

type worker struct {
	Name      string        `key:"name"`
	Dir       string        `key:"dir" kind:"folder"`
	Args      []string      `key:"args"`
	MaxAtOnce int           `key:"maxAtOnce" default:"2"`
	Patience  time.Duration `key:"patience"`
	Quiet     bool          `key:"quiet"`
}

func loadTeam(t *testing.T, p paths.Paths, text string) (got team, shown []Setting, err error) {
	t.Setenv("CCBUS_WORKERS", "")
	save(t, p, text)
	shown, err = keysOf(reflect.TypeFor[team](), "").load(p, nil, &got)
	return got, shown, err
}

func TestAFieldDeclaresAListOfObjects(t *testing.T) {
	p := home(t)
	got, shown, err := loadTeam(t, p, `# the team
Workers:
  - {name: 007, args: [-v, "a:b", -v], max_at_once: 3, quiet: yes}
  - NAME: secret
    dir: ~/work
    args: one word
    patience: 1.5d
`)
	want := team{[]worker{
		{Name: "007", Args: []string{"-v", "a:b", "-v"}, MaxAtOnce: 3, Quiet: true},
		{Name: "secret", Dir: filepath.Join(p.State, "work"), Args: []string{"one word"}, MaxAtOnce: 2, Patience: 36 * time.Hour},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	if s := shown[0]; s.Source != p.ConfigFile()+":2" || strings.Contains(s.Value, "secret") {
		t.Errorf("it is shown as %+v", s)
	}
	if got, _, err := loadTeam(t, p, ""); err != nil || len(got.Workers) > 0 {
		t.Errorf("an empty file gives %+v, %v", got, err)
	}
}

func TestAMistakeInAnObjectNamesItsOwnLine(t *testing.T) {
	p := home(t)
	for text, want := range map[string]string{
		"- name: a\n- name: b\n  label: c": `:4: unknown key "workers.label"; the keys are workers.name, workers.dir`,
		"- name: a\n  Name: b":             `:3: workers.name is set on line 2 too`,
		"- name: a\n  maxAtOnce: many":     `:3: workers.maxAtOnce: "many" is not a whole number`,
		"- name: [a, b]":                   `:2: workers.name takes one plain value`,
		"- name: a\n- b":                   `:3: workers takes a list of objects`,
	} {
		if _, _, err := loadTeam(t, p, "workers:\n"+text); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), p.ConfigFile()+want) {
			t.Errorf("%q: %v\nwant %s", text, err, want)
		}
	}
}

func TestAClientInTheSchemaGetsItsKeys(t *testing.T) {
	p := home(t)
	t.Setenv("CCBUS_MY_CLIENT_DIRS", "")
	t.Setenv("CCBUS_MY_CLIENT_COMMAND", "")
	t.Setenv("MINE_HOME", p.State)
	mine := Schema{{Name: "my-client", Dir: ".mine", DirVariable: "MINE_HOME", Command: "mine"}}
	save(t, p, "my_client:\n  command: other\n")
	c, err := mine.Load(p, nil)
	if want := (&Client{Dirs: []string{p.State}, Command: "other"}); err != nil || !reflect.DeepEqual(c.Clients["my-client"], want) {
		t.Errorf("got %+v, %v", c.Clients["my-client"], err)
	}
	if err := mine.Set(p, "my-client.desktopDirs", "x"); !errors.Is(err, ErrInvalid) {
		t.Errorf("a client with no desktop app: %v", err)
	}
}
