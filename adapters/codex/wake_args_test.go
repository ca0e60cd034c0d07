package codex

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAProfilesArgumentsForCodexWinInCodexExec(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "deep.config.toml"), []byte("model_provider = 'x'\nsandbox_mode = 'read-only'\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c := cursor{}
	c.Permissions.Mode, c.Profile.Model, c.Provider = fullAccess, "big", "local"
	const sandbox, asks, model, provider = `-s workspace-write `, `-c approval_policy="on-request" `, `-m big `, `-c model_provider="local" `
	for typed, want := range map[string]string{
		"--yolo":                               model + provider + "--yolo",
		"--sandbox=read-only -msmall":          provider + "--sandbox=read-only -msmall",
		"-a never --no-alt-screen --no-daemon": sandbox + model + provider + `-c approval_policy="never"`,
		"--ask-for-approval=never --search":    sandbox + model + provider + `-c approval_policy="never" -c web_search="live"`,
		"-c model=a --config=sandbox_mode=b":   provider + "-c model=a --config sandbox_mode=b",
		"--add-dir /notes --oss":               sandbox + asks + "--add-dir /notes --oss",
		"-p deep":                              model + "-p deep",
	} {
		got := strings.Join(c.resumeArgs("ID", home, strings.Fields(typed)), " ")
		if want = "exec -c " + awaitTools + " " + want + " resume ID -"; got != want {
			t.Errorf("%s\n got %s\nwant %s", typed, got, want)
		}
	}
}
