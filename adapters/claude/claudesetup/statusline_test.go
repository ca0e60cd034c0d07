package claudesetup

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/setup"
)

func tapped(program string) setup.Edit {
	return statusLine(setup.Request{Dir: "account", Program: program, Tap: true})
}

func TestTheStatusLineComesBackByteForByte(t *testing.T) {
	for _, before := range []string{
		`{"model": "x"}`,
		`{"statusLine": {"padding": 2, "command": "~/line.sh", "type": "command"}}`,
		`{"statusLine":{"type":"command","command":""}}`,
		`{"statusLine":{"type":"command","command":":"}}`,
		`{"statusLine":{"type":"command","command":"jq -r '.a' \u0026\u0026 echo \u0027\u001B\/\\u0027 é \u00e9 \ud83d\ude00 \ud83d '\\''\n# end"}}`,
	} {
		installed := settingsAfter(t, before, tapped("/it's here/ccbus"))
		if twice := settingsAfter(t, installed, tapped("/it's here/ccbus")); twice != installed || strings.Count(installed, " statusline claude") != 1 {
			t.Errorf("installed\n%s\nand again\n%s", installed, twice)
		}
		if plain := settingsAfter(t, before, statusLine(request(false))); plain != before {
			t.Errorf("a setup without the flag gives %s", plain)
		}
		moved := settingsAfter(t, installed, statusLine(request(false)))
		if moved != settingsAfter(t, before, tapped("/new/ccbus")) {
			t.Errorf("after ccbus has moved: %s", moved)
		}
		if removed := settingsAfter(t, moved, statusLine(request(true))); removed != before {
			t.Errorf("removed\n%s\nwant\n%s", removed, before)
		}
	}
}

func TestARemovalKeepsWhatTheUserHasEdited(t *testing.T) {
	file := func(command string) string { return `{"statusLine":{"command":"` + command + `","type":"command"}}` }
	own, none := settingsAfter(t, file("line"), tapped("/new/ccbus")), settingsAfter(t, `{"a":1}`, tapped("/new/ccbus"))
	var decoded any
	livetest.Must(t, json.Unmarshal([]byte(own), &decoded))
	respelt, err := json.Marshal(decoded)
	livetest.Must(t, err)
	for edited, want := range map[string]string{
		strings.Replace(own, "'line'", "'line --short'", 1):     file("line --short"),
		strings.Replace(own, "'line'", "'jq '.a''", 1):          file(`exec \"$0\" -c 'jq '.a''`),
		strings.Replace(own, `"exec`, `"date; exec`, 1):         file(`date; exec \"$0\" -c 'line'`),
		strings.Replace(own, `"type"`, `"padding":1,"type"`, 1): strings.Replace(file("line"), `"type"`, `"padding":1,"type"`, 1),
		strings.Replace(none, `": <<`, `"mine <<`, 1):           `{"a":1, "statusLine": {"type":"command","command":"mine"}}`,
		string(respelt):  file("line"),
		file("replaced"): file("replaced"),
	} {
		if got := settingsAfter(t, edited, statusLine(request(true))); got != want {
			t.Errorf("removed from\n%s\ngot\n%s\nwant\n%s", edited, got, want)
		}
	}
}

func TestAStatusLineThatIsNoCommandIsLeftAlone(t *testing.T) {
	for _, value := range []string{`null`, `"line.sh"`, `{"type":"command"}`, `{"type":"text","command":"x"}`, `{"type":"command","command":["x"]}`} {
		text := `{"statusLine":` + value + `}`
		if err := tapped("/new/ccbus").Rewrite(&setup.Draft{Text: text}); err == nil || !strings.Contains(err.Error(), "statusLine needs") {
			t.Errorf("%s: %v", value, err)
		}
		if got := settingsAfter(t, text, statusLine(request(false)), statusLine(request(true))); got != text {
			t.Errorf("without the flag %s becomes %s", text, got)
		}
	}
}
