package wire_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/bus/internal/wire"
)

var update = flag.Bool("update", false, "rewrite the table of verbs in docs/nats.md")

const verbsHeader = "| Verb | Request | Optional | Reply | For another machine's target |\n|---|---|---|---|---|\n"

func verbsTable() string {
	remote := map[wire.Remote]string{
		wire.Refused: "Refused", wire.ForAnyMember: "Goes to the owner", wire.ForAccepted: "Goes to the owner, which must accept this machine",
		wire.ForGranted: "Goes to the owner, which must take tasks from this machine",
	}
	var table strings.Builder
	table.WriteString(verbsHeader)
	for _, name := range slices.Sorted(maps.Keys(wire.Verbs)) {
		verb, fields := wire.Verbs[name], map[string][]string{}
		for _, field := range reflect.VisibleFields(verb.Request) {
			if field.Anonymous {
				continue
			}
			key, option, _ := strings.Cut(field.Tag.Get("json"), ",")
			option = strings.Replace(option, "omitzero", "omitempty", 1)
			fields[option] = append(fields[option], "`"+key+"`")
		}
		row := fmt.Sprintf("| `%s` | %s | %s | %s | %s |\n", name, strings.Join(fields[""], ", "), strings.Join(fields["omitempty"], ", "), verb.Reply, remote[verb.Remote])
		table.WriteString(strings.ReplaceAll(row, "  ", " "))
	}
	return table.String()
}

func TestTheReferenceFollowsFromTheDeclarations(t *testing.T) {
	const file = "../../../docs/nats.md"
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(data), "\r\n", "\n")
	table := regexp.MustCompile(regexp.QuoteMeta(verbsHeader) + `(\|.*\n)*`)
	if *update {
		err = os.WriteFile(file, []byte(table.ReplaceAllLiteralString(page, verbsTable())), 0o644)
	} else if table.FindString(page) != verbsTable() {
		err = fmt.Errorf("the table of verbs is outdated; -update would write:\n%s", verbsTable())
	}
	if err != nil {
		t.Error(err)
	}
}
