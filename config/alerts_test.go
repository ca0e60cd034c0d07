package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestAlertTargets(t *testing.T) {
	p := home(t)
	save(t, p, `alerts:
  - url: ntfy://ntfy.example.com/SECRET   # a comment
  - desktop: true
  - command: [~/bin/page-me, ~/SECRET, "$HOME", -v, -v]
    on: [attention, task_failed]
  - {URL: "ntfy://ntfy.example.com/SECRET", previews: yes, on: "limit, Task-Done"}
  - {desktop: true, previews: false}
  - desktop: false
  - command: page-me
`)
	c := mustLoad(t, p)
	var got []string
	ids := map[string]bool{}
	for _, target := range c.AlertTargets() {
		got, ids[target.ID] = append(got, fmt.Sprint(target.Label, target.Kinds(), target.HasPreviews())), true
	}
	want := []string{
		"ntfy[attention task_failed] false", "desktop[attention task_failed] true", "page-me[attention task_failed] true",
		"ntfy #2[limit task_done] true", "desktop #2[attention task_failed] false", "page-me #2[attention task_failed] true",
	}
	if !reflect.DeepEqual(got, want) || len(ids) != len(want) {
		t.Errorf("got %q, with the ids %v", got, ids)
	}
	if want := []string{filepath.Join(p.State, "bin", "page-me"), p.State + "/SECRET", "$HOME", "-v", "-v"}; !reflect.DeepEqual(c.Alerts[2].Command, want) {
		t.Errorf("the command is %q", c.Alerts[2].Command)
	}
	settings, err := schema.Settings(p, nil)
	data, _ := json.Marshal(c.Alerts[0])
	if shown := fmt.Sprintf("%v %+v %s", settings, c.Alerts[0], data); err != nil || strings.Contains(shown, "SECRET") {
		t.Errorf("they are shown as %s, %v", shown, err)
	}

	save(t, p, "alerts:\n  - desktop: true\n  - {url: 'ntfy://ntfy.example.com/SECRET', on: limit}\n")
	if edited := mustLoad(t, p); edited.AlertTargets()[1].ID != c.AlertTargets()[0].ID {
		t.Error("an entry that has moved is taken for a new target")
	}
}

func TestABadAlertEntryNamesItsLineAndNoSecret(t *testing.T) {
	p := home(t)
	for entry, want := range map[string]string{
		"- ntfy://host/SECRET":           `:3: alerts takes a list of objects, in config.yaml; begin each with a key, as in "- url: "`,
		"-":                              ":3: alerts takes a list of objects",
		"- url:\u00a0ntfy://host/SECRET": ":3: the line has a no-break space",
		"- url:":                         ":3: alerts: the entry says nowhere to send",
		"- on: [limit]":                  ":3: alerts: the entry says nowhere to send",
		"- url: ntfy://host/SECRET\n  desktop: true":      ":3: alerts: the entry has url and desktop",
		"- url: https://host/SECRET":                      ":3: alerts.url: for a webhook, begin it with generic+https://",
		"- url: SECRET":                                   ":3: alerts.url: it does not begin with SERVICE://; the services are bark, ",
		"- url: SECRET://host":                            ":3: alerts.url: it does not begin with SERVICE://",
		"- url: logger://SECRET":                          ":3: alerts.url: it does not begin with SERVICE://",
		"- url: $SECRET":                                  ":3: alerts.url: it does not begin with SERVICE://",
		"- url: ntfy://user:SECRET/%zz@host/topic":        ":3: alerts.url: it is not a URL",
		"- url: ntfy://host/SECRET\n    previews true":    ":3: alerts.url: it is not a URL",
		"- url: ntfy:///SECRET":                           ":3: alerts.url: it has no host",
		"- url: ntfy://host/topic?SECRET=1":               ":3: alerts.url: it is not what the service ntfy takes (not a valid config key); see",
		"- url: ntfy://host/topic?priority=SECRET":        ":3: alerts.url: it is not what the service ntfy takes",
		"- url: telegram://SECRET@telegram?chats=1":       ":3: alerts.url: it is not what the service telegram takes",
		"- url: slack://SECRET":                           ":3: alerts.url: it is not what the service slack takes",
		"- url: smtp://me:SECRET@host:25/":                ":3: alerts.url: it is not what the service smtp takes (fromAddress missing",
		"- url: [ntfy://host/SECRET]":                     ":3: alerts.url takes one URL",
		"- {url: ntfy://host/a, b&token=SECRET}":          ":3: the line has what seems a part of a URL",
		"- ntfy://host/SECRET: true":                      ":3: the line has what seems a part of a URL",
		"- desktop: ntfy://host/SECRET":                   `:3: alerts.desktop: "…://…" is neither true nor false`,
		"- desktop: true\n  previews: sometimes":          `:4: alerts.previews: "sometimes" is neither`,
		"- desktop: true\n  on: [stalled]":                `:4: alerts.on: "stalled" is not a kind of alert; use attention, limit,`,
		"- desktop: true\n  on: []":                       ":4: alerts.on: the list is empty",
		"- desktop: true\n  when: [limit]":                `:4: unknown key "alerts.when"`,
		"- command: []":                                   ":3: alerts.command: it names no program",
		"- command: page-me --token SECRET":               ":3: alerts.command: no program has that name, and no shell splits it",
		"- command: ~/bin/page-me --token SECRET":         ":3: alerts.command: no program has that name, and no shell splits it",
		"- command: [TOKEN=SECRET, page-me]":              ":3: alerts.command: it begins with a variable",
		"- command: [https://host/SECRET]":                ":3: alerts.command: it begins with a URL",
		"- command: [curl, -H, Authorization: SECRET]":    ":3: alerts.command takes a list such as",
		"- url: ntfy://host/a\n  url: ntfy://host/SECRET": ":4: alerts.url is set on line 3 too",
	} {
		save(t, p, "alerts:\n- desktop: true\n"+entry+"\n")
		_, err := schema.Load(p, nil)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), p.ConfigFile()+want) || strings.Contains(strings.ToUpper(strings.ReplaceAll(err.Error(), p.State, "")), "SECRET") {
			t.Errorf("%q: %v\nwant %s", entry, err, want)
		}
	}
}
