//go:build live

package codexsetup_test

import (
	"encoding/json"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/codextest"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

type listedServer struct {
	Name      string
	Transport struct {
		Command string
		Args    []string
		Env     map[string]string
	}
}

func TestLiveCodexLoadsEachFormBeforeAndAfter(t *testing.T) {
	box := livetest.Sandbox(t)
	rig := codextest.New(t, box)
	var program string
	for _, pair := range rig.Env() {
		if value, ok := strings.CutPrefix(pair, "CCBUS_CODEX_COMMAND="); ok {
			program = value
		}
	}
	list := func(text string) (ours listedServer, others []listedServer) {
		t.Helper()
		livetest.Put(t, box.Path(".codex", "config.toml"), text)
		var stderr strings.Builder
		codex := exec.CommandContext(t.Context(), program, "mcp", "list", "--json")
		codex.Env, codex.Dir, codex.Stderr = append(box.Env(), rig.Env()...), box.Home, &stderr
		out, err := codex.Output()
		if err != nil {
			t.Fatalf("%v: %s, given\n%s", err, &stderr, text)
		}
		livetest.Must(t, json.Unmarshal(out, &others))
		if i := slices.IndexFunc(others, func(s listedServer) bool { return s.Name == "ccbus" }); i >= 0 {
			ours = others[i]
			others = slices.Delete(others, i, i+1)
		}
		return ours, others
	}
	files := forms(t).Files
	for i := 0; i < len(files); i += 3 {
		for saving, saved := range savings {
			text := saved(string(files[i].Data))
			_, want := list(text)
			text = after(t, rig.Dir, text, install)
			if ours, others := list(text); ours.Transport.Command != install.Program || ours.Transport.Args[0] != "mcp" ||
				ours.Transport.Env["CCBUS_HOME"] != install.Env["CCBUS_HOME"] || !reflect.DeepEqual(others, want) {
				t.Errorf("%s, %s: after setup Codex has %+v and %+v", files[i].Name, saving, ours, others)
			}
			if ours, others := list(after(t, rig.Dir, text, remove)); ours.Name != "" || !reflect.DeepEqual(others, want) {
				t.Errorf("%s, %s: after the removal Codex has %+v and %+v", files[i].Name, saving, ours, others)
			}
		}
	}
}
