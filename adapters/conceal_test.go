package adapters_test

import (
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
)

func TestAJobsArgumentsAreConcealedButForNamesAndModes(t *testing.T) {
	job := adapters.Job{Env: adapters.Environment{"KEY=in-a-variable"}, Args: []string{
		"--permission-mode", "acceptEdits", "--sandbox=workspace-write", "--api-key=after-a-flag", "cGFkZGVkLw==",
		"-c", `provider.token="in-a-setting"`, `{"crossSessionInbound": "hold", "headers": "Bearer within-json"}`,
	}}
	const want = `$KEY --permission-mode acceptEdits --sandbox=workspace-write --api-key=$ARG4 $ARG5== ` +
		`-c provider.token="$ARG7" {"crossSessionInbound": "hold", "headers": "Bearer $ARG8"}`
	if got := job.Secrets().Conceal("in-a-variable " + strings.Join(job.Args, " ")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
