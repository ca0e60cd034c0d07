package adapters

import (
	"slices"
	"testing"
)

func TestAClientGetsOnlyOrdinaryAndNamedVariables(t *testing.T) {
	kept := Environment{"HOME=/h", "XDG_RUNTIME_DIR=/r", "LC_ALL=C", "https_proxy=p", "SSH_AUTH_SOCK=s", "CCBUS_HOME=/c", "MY_KEY=a=b"}
	dropped := Environment{
		"AWS_SECRET_ACCESS_KEY=x", "ANTHROPIC_API_KEY=x", "MY_KEY_2=x", "HOMEBREW_TOKEN=x", "NODE_OPTIONS=x", "COPILOT_ALLOW_ALL=true",
		"CLAUDECODE=1", "CLAUDE_CODE_MESSAGING_TOKEN=t", "CODEX_THREAD_ID=c", "CODEX_SANDBOX_NETWORK_DISABLED=1",
	}
	if got := slices.Concat(dropped, kept).ForClient([]string{"MY_KEY", "UNSET", "CLAUDE_CODE_MESSAGING_TOKEN"}); !slices.Equal(got, kept) {
		t.Errorf("it gets %v", got)
	}
	if got := dropped.ForClient(nil); got == nil {
		t.Error("with nothing left, it would inherit everything")
	}
}
