package adapters_test

import (
	"slices"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/catalog"
)

func TestAClientGetsOnlyOrdinaryAndNamedVariables(t *testing.T) {
	kept := adapters.Environment{"HOME=/h", "XDG_RUNTIME_DIR=/r", "LC_ALL=C", "https_proxy=p", "SSH_AUTH_SOCK=s", "CCBUS_HOME=/c", "MY_KEY=a=b"}
	dropped := adapters.Environment{
		"AWS_SECRET_ACCESS_KEY=x", "ANTHROPIC_API_KEY=x", "MY_KEY_2=x", "HOMEBREW_TOKEN=x", "NODE_OPTIONS=x", "COPILOT_ALLOW_ALL=true",
		"CLAUDECODE=1", "CLAUDE_CODE_MESSAGING_TOKEN=t", "CODEX_THREAD_ID=c", "CODEX_SANDBOX_NETWORK_DISABLED=1",
	}
	if got := slices.Concat(dropped, kept).ForClient([]string{"MY_KEY", "UNSET", "CLAUDE_CODE_MESSAGING_TOKEN"}, catalog.SessionVariables()); !slices.Equal(got, kept) {
		t.Errorf("it gets %v", got)
	}
	if got := dropped.ForClient(nil, catalog.SessionVariables()); got == nil {
		t.Error("with nothing left, it would inherit everything")
	}
}
