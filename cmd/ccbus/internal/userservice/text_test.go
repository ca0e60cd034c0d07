package userservice

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/config/paths"
)

const awkward = `/a b/50%h/$HOME/"q"/it's/<&>/é\n`

func textOf(t *testing.T, goos, program string) string {
	t.Helper()
	s := &Service{Name: "ccbus", Program: program, Env: map[string]string{"PATH": awkward}, paths: paths.Under("/state"), manager: managerOf(goos)}
	text, err := s.Text()
	if err != nil || !strings.Contains(text, signature) {
		t.Fatalf("%v in\n%s", err, text)
	}
	return text
}

func TestAUnitKeepsAwkwardPaths(t *testing.T) {
	for program, want := range map[string]string{
		"/a b/50%/ccbus": `ExecStart="/a b/50%%/ccbus" service run`,
		awkward:          `ExecStart=/bin/sh -c "exec \"$$0\" \"$$@\"" "/a b/50%%h/$$HOME/\"q\"/it's/<&>/é\\n" service run`,
	} {
		lines := strings.Split(textOf(t, "linux", program), "\n")
		for _, want := range []string{want, `Environment="PATH=/a b/50%%h/$HOME/\"q\"/it's/<&>/é\\n"`, "UnsetEnvironment=CCBUS_HOME", "KillMode=process"} {
			if !slices.Contains(lines, want) {
				t.Errorf("%q lacks %s", lines, want)
			}
		}
	}
}

func TestAPropertyListKeepsAwkwardPaths(t *testing.T) {
	var got struct {
		Arguments []string `xml:"dict>array>string"`
		Values    []string `xml:"dict>dict>string"`
	}
	text := textOf(t, "darwin", awkward)
	err := xml.Unmarshal([]byte(text), &got)
	if err != nil || !slices.Equal(got.Arguments, []string{awkward, "service", "run"}) || !slices.Equal(got.Values, []string{awkward}) ||
		!strings.Contains(text, "<key>AbandonProcessGroup</key><true/>") {
		t.Errorf("%+v (%v) from\n%s", got, err, text)
	}
}

func TestATaskKeepsAwkwardPathsOrRefusesThem(t *testing.T) {
	const program = `C:\R&D 5%\José\ccbus.exe`
	var got struct {
		Arguments string `xml:"Actions>Exec>Arguments"`
	}
	text := textOf(t, "windows", program)
	if err := xml.Unmarshal([]byte(text), &got); err != nil || !strings.HasPrefix(got.Arguments, `--headless "`+program+`" service run --supervise "`) || strings.Contains(text, "é") {
		t.Errorf("%+v (%v) from\n%s", got, err, text)
	}
	if text, err := (&Service{Program: `C:\%TEMP%\ccbus.exe`, manager: taskScheduler{}}).Text(); err == nil {
		t.Errorf("got\n%s", text)
	}
}
