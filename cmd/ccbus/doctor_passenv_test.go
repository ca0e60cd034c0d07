package main

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
)

func TestDoctorNamesEachVariableThatAWokenClientWouldLack(t *testing.T) {
	got := passEnvFindings([]string{"GOOD", "UNSET", "ADDED"}, []bus.PassedVariable{
		{Name: "GOOD", IsSet: true}, {Name: "UNSET"}, {Name: "CLAUDECODE", IsSet: true, IsWithheld: true},
	})
	want := []string{"UNSET, which is not set in the daemon", "CLAUDECODE, which marks", "ADDED, but did not when the daemon started"}
	if len(got) != len(want) {
		t.Fatalf("the findings: %+v", got)
	}
	for i, f := range got {
		if !strings.Contains(f.Message, want[i]) || f.Severity != severityWarning || f.Fix == "" {
			t.Errorf("%+v, want %q", f, want[i])
		}
	}
}
