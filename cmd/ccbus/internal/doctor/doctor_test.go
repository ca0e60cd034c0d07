package doctor

import (
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
)

func TestDoctorHidesWhoTheUserIs(t *testing.T) {
	id := identity{home: "/data/u.one", names: []string{"u.one"}}
	for text, want := range map[string]string{
		"/data/u.one/.claude/projects/-data-u-one-shop/1.jsonl has 1 broken line.": "~/.claude/projects/<project>/1.jsonl has 1 broken line.",
		`C:\Users\U.One\.claude\projects\C--Users-U-One-shop\1.jsonl`:              `C:\Users\<user>\.claude\projects\<project>\1.jsonl`,
		"in /mnt/u.one/u.one/x, /tmp/ccbus-u.one and /data/u.one.":                 "in /mnt/<user>/<user>/x, /tmp/ccbus-<user> and ~.",
		"/home/other/.codex and /data/u.oneself":                                   "/home/<user>/.codex and /data/u.oneself",
		"tls://name:secret@hub.example:4222":                                       "tls://hub.example:4222",
	} {
		got := id.hiddenIn([]finding{{Message: text, Fix: bus.Text(text)}})[0]
		if got.Message != want || string(got.Fix) != want {
			t.Errorf("got %q and %q, want %q", got.Message, got.Fix, want)
		}
	}
}

func TestDoctorFindings(t *testing.T) {
	clients := []bus.ClientStatus{{Client: bus.Claude, Found: []string{"/c"}, TestedVersion: "2.0.0", Problems: []string{"a file is unreadable"}}}
	sessions := []bus.Session{
		{Client: bus.Claude, ExecutionState: bus.Idle, ClientVersion: "3.0.0", InboxProblem: "change a setting"},
		{Client: bus.Claude, ExecutionState: bus.Gone, ClientVersion: "1.0.0", InboxProblem: "no matter now"},
		{Client: bus.Claude, ExecutionState: bus.Unknown, QueuedMessagesCount: 1},
	}
	var r report
	r.checkStore(bus.StoreStatus{Problems: []string{"a gap"}, FreeBytes: 1})
	r.checkClients(clients, sessions)
	r.checkSessions(sessions)
	r.checkDamage([]bus.Damage{{Broken: 1, UnknownTypes: []string{"a"}}, {UnknownTypes: []string{"a"}}})
	var codes []findingCode
	for _, f := range r {
		if codes = append(codes, f.Code); (f.Fix == "") != (f.Severity == severityOK) {
			t.Errorf("%s is %s with the fix %q", f.Code, f.Severity, f.Fix)
		}
	}
	want := []findingCode{"store_damaged", "disk_low", "client_found", "client_untested", "client_problem",
		"inbox_problem", "state_unknown", "file_damaged", "unknown_records"}
	if !slices.Equal(codes, want) {
		t.Errorf("got %v, want %v", codes, want)
	}
}

func TestDoctorNamesEachVariableThatAWokenClientWouldLack(t *testing.T) {
	var got report
	got.checkPassEnv([]bus.PassedVariable{
		{Name: "GOOD", IsSet: true}, {Name: "UNSET"}, {Name: "CLAUDECODE", IsSet: true, IsWithheld: true},
	})
	want := []string{"UNSET, which is not set in the daemon", "CLAUDECODE, which marks"}
	if len(got) != len(want) {
		t.Fatalf("the findings: %+v", got)
	}
	for i, f := range got {
		if !strings.Contains(f.Message, want[i]) || f.Severity != severityWarning || f.Fix == "" {
			t.Errorf("%+v, want %q", f, want[i])
		}
	}
}
