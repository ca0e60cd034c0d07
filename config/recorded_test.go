package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/config/paths"
)

func TestRecordedFoldersAddToTheDefaultAndYieldToTheFile(t *testing.T) {
	p, schema := paths.Under(t.TempDir()), Schema{{Name: "agent", DirVariable: "AGENT_DIR", Command: "agent"}}
	own, recorded := filepath.Join(p.State, "own"), filepath.Join(p.State, "a $B, *")
	t.Setenv("AGENT_DIR", own)
	load := func(path, text string) ([]string, error) {
		t.Helper()
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := schema.Load(p, nil)
		if err != nil {
			return nil, err
		}
		return c.Clients["agent"].Dirs, nil
	}
	for _, bad := range []string{"", "[", `{"by":["a"]}`, `{"by":{"agent":["relative"]}}`} {
		if _, err := load(p.Recorded(), bad); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), p.Recorded()) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
	got, err := load(p.Recorded(), fmt.Sprintf(`{"one":{"agent":[%q,%q]},"two":{"agent":[%[1]q],"unknown":[]}}`, recorded, own))
	if !slices.Equal(got, []string{recorded, own}) {
		t.Errorf("got %q, %v", got, err)
	}
	if all, toRecord, err := schema.Own(p); !slices.Equal(all["agent"], []string{own}) || !slices.Equal(toRecord["agent"], []string{own}) {
		t.Errorf("Own gave %q, %q, %v", all, toRecord, err)
	}

	if got, err = load(p.ConfigFile(), "agent:\n  dirs: [chosen]\n"); !slices.Equal(got, []string{filepath.Join(p.Config, "chosen")}) {
		t.Errorf("with the file: %q, %v", got, err)
	}
	if _, toRecord, err := schema.Own(p); err != nil || len(toRecord) > 0 {
		t.Errorf("with the file, Own would record %q, %v", toRecord, err)
	}
}

func TestARecordedFolderIsNotWatchedTwiceThroughALink(t *testing.T) {
	p, target := paths.Under(t.TempDir()), t.TempDir()
	link := filepath.Join(p.State, "link")
	t.Setenv("AGENT_DIR", link)
	if err := errors.Join(os.Symlink(target, link), os.WriteFile(p.Recorded(), fmt.Appendf(nil, `{"by":{"agent":[%q]}}`, target), 0o600)); err != nil {
		t.Fatal(err)
	}
	if got, err := (Schema{{Name: "agent", DirVariable: "AGENT_DIR", Command: "agent"}}).Get(p, "agent.dirs"); got.Value != link {
		t.Errorf("got %+v, %v", got, err)
	}
}

// The service's files get the values of these.
func TestOnlyVariablesThatAreExpandedCountAsInAValue(t *testing.T) {
	p := paths.Under(t.TempDir())
	text := "passEnv: [TOKEN]\nagent:\n  dirs: ['${WORK}/a']\nalerts:\n  - command: [$BIN/sh, -c, 'page $TOKEN']\n"
	if err := os.WriteFile(p.ConfigFile(), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := (Schema{{Name: "agent"}}).VariablesOfFile(p); !slices.Equal(got.InValues, []string{"WORK", "BIN"}) || !slices.Equal(got.Passed, []string{"TOKEN"}) {
		t.Errorf("got %+v", got)
	}
}
