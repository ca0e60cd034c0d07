package plan

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ccbus/ccbus/bus"
)

var folder, _ = filepath.Abs("plans")

func read(t *testing.T, text string) []bus.TaskSpec {
	t.Helper()
	tasks, err := Read(strings.NewReader(text), "plan.yaml", folder)
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return tasks
}

func requireTasks(t *testing.T, text string, want ...bus.TaskSpec) {
	t.Helper()
	got := read(t, text)
	for i := range got {
		got[i].Places = nil
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s\n got %+v\nwant %+v", text, got, want)
	}
}

func requireRefusal(t *testing.T, from io.Reader, want string) {
	t.Helper()
	tasks, err := Read(from, "plan.yaml", folder)
	if !errors.Is(err, bus.ErrBadRequest) || tasks != nil || !strings.HasPrefix(err.Error(), "plan.yaml"+want) || strings.Count(err.Error(), "\n") != strings.Count(want, "\n") {
		t.Errorf("got %v\nwant plan.yaml%s", err, want)
	}
}

const everyKey = `defaults:
  repo: api
  base: trunk
  after: first
  agents: [main, spare]
  on: [desk, no, 010]
  setup: make deps
  check: make test
  merge: true
  push: origin
  then: gh pr create
  rounds: 0
  patience: 0
  checkTimeout: 1h30m
  maxTime: 1d
  maxTokens: 2_000_000
  allowEmpty: yes
tasks:
  - name: a
    prompt: |
      Two lines,
      	one with a tab: é 🙂
`

func TestEveryKeyHasItsFieldAndItsPlace(t *testing.T) {
	requireTasks(t, everyKey, bus.TaskSpec{
		Name: "a", Prompt: "Two lines,\n\tone with a tab: é 🙂\n", Repo: filepath.Join(folder, "api"), Base: "trunk", After: []string{"first"},
		Agents: []bus.AgentName{"main", "spare"}, On: []bus.Machine{"desk", "no", "010"}, Setup: "make deps", Check: "make test", Merge: true, Push: "origin", Then: "gh pr create",
		Rounds: new(0), Patience: new(bus.Duration(0)), CheckTimeout: bus.Duration(90 * time.Minute), MaxTime: bus.Duration(24 * time.Hour), MaxTokens: 2e6, AllowEmpty: true,
	})
	places := read(t, everyKey)[0].Places
	for f := range reflect.TypeFor[bus.TaskSpec]().Fields() {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		before, _, _ := strings.Cut(everyKey, " "+key+":")
		if want := fmt.Sprint("plan.yaml:", strings.Count(before, "\n")+1); key != "places" && places[key] != want {
			t.Errorf("the place of %s is %q, want %s", key, places[key], want)
		}
	}
}

func TestATaskOverridesADefaultAlsoToFalseOrEmpty(t *testing.T) {
	defaults, _, _ := strings.Cut(everyKey, "tasks:")
	requireTasks(t, defaults+`tasks:
  - {name: a, prompt: p, repo: '', base: null, after: [], agents: one, on: [], setup: "", check: ~, merge: false, push: , then: '',
     rounds: 5, patience: , checkTimeout: , maxTime: , maxTokens: , allowEmpty: no}`,
		bus.TaskSpec{Name: "a", Prompt: "p", Repo: folder, Agents: []bus.AgentName{"one"}, Rounds: new(5)})
}

func TestTextStaysAsTyped(t *testing.T) {
	for _, typed := range []string{"true", "no", "1.10", "007", "0x1F", "1e3", "2026-01-02", ".inf", "a && b || c!", "issue#12", "$HOME ~ %x%"} {
		requireTasks(t, strings.ReplaceAll("tasks:\n- name: X\n  prompt: X # a comment\n  check: X\n  base: X", "X", typed),
			bus.TaskSpec{Name: typed, Prompt: typed, Check: typed, Base: typed, Repo: folder})
	}
	requireTasks(t, "tasks: [{name: null, prompt: 'Fix #12', check: '! grep x', setup: !!str 1, after: [null, 1.10, 'a, b']}]",
		bus.TaskSpec{Name: "null", Prompt: "Fix #12", Check: "! grep x", Setup: "1", After: []string{"null", "1.10", "a", "b"}, Repo: folder})
}

func TestRepoGoesByThePlansFolderOrTheHome(t *testing.T) {
	home, dir := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for typed, want := range map[string]string{"": dir, ".": dir, "../x/": filepath.Join(dir, "..", "x"), "~": home, "~/x": filepath.Join(home, "x"), home: home} {
		path := filepath.Join(dir, "plan.yaml")
		if err := os.WriteFile(path, []byte("tasks:\n- name: a\n  prompt: p\n  repo: "+typed), 0o600); err != nil {
			t.Fatal(err)
		}
		if tasks, err := ReadFile(path); err != nil || tasks[0].Repo != want {
			t.Errorf("repo: %s gave %+v, %v; want %s", typed, tasks, err, want)
		}
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	requireTasks(t, `tasks:
- &a {name: a, prompt: &text same, check: first, after: &list [x, y]}
- &b {name: b, prompt: *text, check: second, merge: true}
- {name: c, <<: [*a, *b], after: [*text]}
- {<<: *b, name: d, after: *list}`,
		bus.TaskSpec{Name: "a", Prompt: "same", Repo: folder, Check: "first", After: []string{"x", "y"}},
		bus.TaskSpec{Name: "b", Prompt: "same", Repo: folder, Check: "second", Merge: true},
		bus.TaskSpec{Name: "c", Prompt: "same", Repo: folder, Check: "first", Merge: true, After: []string{"same"}},
		bus.TaskSpec{Name: "d", Prompt: "same", Repo: folder, Check: "second", Merge: true, After: []string{"x", "y"}})
}

func TestAPlanIsTheSameHoweverItIsSaved(t *testing.T) {
	want, crlf := read(t, everyKey), strings.ReplaceAll(everyKey, "\n", "\r\n")
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	for _, saved := range []string{crlf, "\ufeff" + everyKey, "\ufeff" + crlf, little, big, strings.TrimSpace(everyKey), everyKey + "\n\n---\n"} {
		if got := read(t, saved); !reflect.DeepEqual(got, want) {
			t.Errorf("%.30q…\n got %+v\nwant %+v", saved, got, want)
		}
	}
}

func TestAMistakeIsToldWithItsLine(t *testing.T) {
	const task = "tasks:\n- name: a\n  prompt: p\n"
	const code = "tasks:\n- name: a\n  prompt: |\n    x\n    \tif [ ${X} ]; then\n    note: a: b\n"
	for text, want := range map[string]string{
		"":                                       ":1: the plan has no tasks",
		"# nothing\ndefaults: {merge: true}":     ":2: the plan has no tasks",
		"\ntasks:":                               ":2: the plan has no tasks",
		"tasks: []":                              ":1: the plan has no tasks",
		"- name: a":                              `:1: expected lines of "key: value", such as "tasks:"`,
		"tasks:\n  a: {prompt: p}":               ":1: tasks takes a list",
		"tasks:\n- Do it":                        ":2: a task takes lines",
		"tasks:\n- prompt: p":                    ":2: the task has no name",
		"tasks:\n- name: a\n  prompt: ' '":       ":2: the task has no prompt",
		"tasks:\n- name: a\n  promt: p":          `:3: unknown key "promt"; did you mean prompt?`,
		task + "  true: desk":                    `:4: unknown key "true"; did you mean on? A program that reads YAML 1.1`,
		"task:\n- name: a":                       `:1: unknown key "task"; did you mean tasks?`,
		"tasks:\n- {name: a, prompt: Do a, b}":   `:2: unknown key "b"; between braces`,
		"tasks:\n- name: a\n  prompt: Fix #12":   ":3: prompt: YAML would drop all from the # on",
		"tasks:\n- name: a\n  prompt: #12 first": ":2: the task has no prompt",
		"tasks:\n- &a {name: a, <<: *a}":         ":2: the anchor a is merged into itself",
		"defaults: [merge]\n" + task:             ":1: defaults takes lines",
		"defaults:\n  name: x\n" + task:          ":2: name cannot have a default",
		"defaults: {rounds: x}\n" + task + task[7:] + "  rounds: 1": `:1: rounds: "x" is not a whole number`,
		task + "---\n" + task:                         ":5: a second YAML document",
		task + "tasks: []":                            ":4: tasks is set on line 1 too",
		task + "  name: b":                            `:4: name is set on line 2 too; keep one, or begin the next task with "- "`,
		task + "merge: true":                          `:4: unknown key "merge"; it belongs below "defaults:"`,
		task + "  check_timeout: 1m":                  `:4: unknown key "check_timeout"; did you mean checkTimeout?`,
		task + "  depends_on: b":                      `:4: unknown key "depends_on"; did you mean after?`,
		task + "  colour: red":                        `:4: unknown key "colour"; the keys are name, prompt, repo,`,
		task + "  places: {}":                         `:4: unknown key "places"`,
		task + "  <<: x":                              ":4: << takes",
		task + "  merge: maybe":                       `:4: merge: "maybe" is neither true nor false`,
		task + "  rounds: -1":                         ":4: rounds: it must be 0 or more",
		task + "  rounds: 1.5":                        `:4: rounds: "1.5" is not a whole number`,
		task + "  maxTokens: 0":                       ":4: maxTokens: it must be 1 or more",
		task + "  patience: -1m":                      ":4: patience: it must not be below zero",
		task + "  maxTime: 0s":                        ":4: maxTime: it must be above zero",
		task + "  checkTimeout: 30":                   `:4: checkTimeout: "30" is not a duration`,
		task + "  after: [[a]]":                       ":4: after: it takes a name or a list of names",
		task + "  repo: ~other/x":                     `:4: repo: "~other/x" names another user's home`,
		task + "  check: [ -f x ]":                    ":4: check: it takes one value",
		task + "  check: ! grep TODO x":               ":4: check: YAML would drop the ! at the start",
		task + "  check: &c ! grep TODO x":            ":4: check: YAML would drop the ! at the start",
		task + "  check: !grep TODO x":                ":4: check: YAML would drop the ! at the start",
		task + "  check: [ -f x ] && y":               ":4: YAML gives a meaning",
		task + `  check: "$X" test`:                   ":4: YAML gives a meaning",
		task + "  then: `x` y":                        ":4: YAML gives a meaning",
		task + "  then: \x1b[0m":                      ":4: the line has a control character",
		task + "  rounds: x\n  merg: no":              ":4: rounds: \"x\" is not a whole number\nplan.yaml:5: unknown key",
		code + "\tcheck: x":                           ":7: the line is indented with a tab",
		code + "  then: echo a: b":                    ":7: YAML gives a meaning",
		task + "  then: echo a: b\n" + code[7:]:       ":4: YAML gives a meaning",
		code + "  then: 'x":                           ":7: not valid YAML: found unexpected end",
		task + "- name: b\n prompt: q\n" + task[7:]:   ":5: not valid YAML: did not find expected",
		task + "  after: [a,\n" + task[7:]:            ":4: not valid YAML",
		task + "  after: [*b]\n" + task[7:]:           ":4: not valid YAML: unknown anchor",
		"tasks: [{prompt: é🙂!, name: a, check: ! x}]": ":1: check: YAML would drop the !",
	} {
		t.Run(want, func(t *testing.T) { requireRefusal(t, strings.NewReader(text), want) })
	}
}

// endless is a stream that never ends.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestSizeIsLimited(t *testing.T) {
	full := "tasks: [{name: a, prompt: p}]\n#"
	full += strings.Repeat("x", maxSize-len(full)-1) + "\n"
	read(t, "\ufeff"+strings.ReplaceAll(full, "\n", "\r\n"))
	requireRefusal(t, strings.NewReader(full+"\n"), ": a plan may have at most 1 MiB")
	requireRefusal(t, endless{}, ": a plan may have at most 1 MiB")
	requireRefusal(t, strings.NewReader("tasks:\n- &a {name: a, prompt: p}\n"+strings.Repeat("- *a\n", 1000)), ":1002: a plan may have at most 1000 tasks")
}

// Each of these would take hours, or all memory, if it were written out.
func TestAnAliasBombIsNotWrittenOut(t *testing.T) {
	lists, merges := "tasks:\n- name: a\n  prompt: p\n  after:\n  - &l0 [x]\n", "tasks:\n- &m0 {name: a, prompt: p}\n"
	for i := range 60 {
		lists += fmt.Sprintf("  - &l%d [*l%d, *l%[2]d, *l%[2]d]\n", i+1, i)
		merges += fmt.Sprintf("- &m%d {<<: [*m%d, *m%[2]d, *m%[2]d]}\n", i+1, i)
	}
	requireRefusal(t, strings.NewReader(lists), ":4: after: it takes a name or a list of names")
	if tasks := read(t, merges); len(tasks) != 61 {
		t.Errorf("got %d tasks", len(tasks))
	}
	wide := "tasks:\n- name: &x " + strings.Repeat("x", 100_000) + "\n  prompt: p\n  after: [" + strings.Repeat("*x,", 10_000) + "]"
	requireRefusal(t, strings.NewReader(wide), ":2: with its defaults and aliases written out, the plan has more than 4 MiB")
}

// A search of the line for each of its values would take the square of its length.
func TestAPlanOnOneLineIsReadInOnePass(t *testing.T) {
	if tasks := read(t, "tasks: [{name: a, prompt: 'Go!', after: ["+strings.Repeat("a,", 50_000)+"]}]"); len(tasks[0].After) != 50_000 {
		t.Errorf("got %d names", len(tasks[0].After))
	}
}
