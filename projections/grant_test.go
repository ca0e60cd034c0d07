package projections_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/projections"
)

// machineList reads names with commas between them. It is nil for no text.
func machineList(names string) (list []bus.Machine) {
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
		list = append(list, bus.Machine(name))
	}
	return list
}

func TestTheGrantIsItsOwnList(t *testing.T) {
	for _, c := range []struct{ mail, tasks, accept, grant, want string }{
		{"", "", "all", "", "{[all] []}"},
		{"a", "", "", "b", "{[a b] [b]}"},
		{"all", "a", "", "b", "{[all] [b]}"},
		{"a", "", "", "all", "{[all] [all]}"},
		{"a,b", "a,b", "", "none", "{[a b] []}"},
		{"a,b", "a,b", "b,c", "", "{[b c] [b]}"},
		{"a", "a", "all", "", "{[all] [a]}"},
		{"all", "all", "a", "", "{[a] [a]}"},
		{"all", "all", "", "", "{[] []}"},
		{"a", "a", "b", "c", "{[b c] [c]}"},
		{"a", "", "", "all,b", `"all" stands alone, and not in a list of machines`},
	} {
		before := projections.Trust{AcceptFrom: machineList(c.mail), TasksFrom: machineList(c.tasks)}
		after, err := before.Changed(bus.AcceptRequest{AcceptFrom: machineList(c.accept), TasksFrom: machineList(c.grant)})
		got := fmt.Sprint(after)
		if err != nil {
			got = err.Error()
		}
		if got != c.want || err == nil && (after.AcceptFrom == nil || after.TasksFrom == nil) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
