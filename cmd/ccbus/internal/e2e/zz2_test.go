//go:build live

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/claude/claudetest"
)

func TestYY(t *testing.T) {
	r := newClaudeRig(t)
	r.Start(claudetest.Options{Name: "api"})
	r.Start(claudetest.Options{Name: "web"})
	sh := func(c string) {
		o := r.launch(r.command("sh", "-c", "export CCBUS_MACHINE=laptop USER=dev; "+c+" 2>&1"))()
		fmt.Printf("$ %s\n%s [%d]\n", c, o.stdout, o.code)
	}
	r.Model.Script(claudetest.Bash("sleep 1"), claudetest.Text("All 12 tests pass."), claudetest.UsageLimit(time.Now().Add(113*time.Minute)))
	sh(`ccbus send api "Run the tests" --await-ack`)
	sh(`ccbus send web "Fix the login form" --await-ack --timeout 5s`)
	for _, c := range []string{"ls", "show web", "receipts api", "doctor", "status", "unanswered", "--help", "send nobody hi", "barrier api --json", "claims", "config"} {
		sh("ccbus " + c)
	}
}
