package codex_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
)

// jobIn returns a job whose program exists, and is never run.
func jobIn(t *testing.T, args string) adapters.Job {
	program, err := os.Executable()
	livetest.Must(t, err)
	home := t.TempDir()
	return adapters.Job{
		Dir: filepath.Join(home, "tree"), Repo: filepath.Join(home, "repo"), Account: filepath.Join(home, ".codex"),
		Command: program, Args: strings.Fields(args), Env: adapters.Environment{},
	}
}

func TestAWorkerRefusesArgumentsThatWouldHaveNoEffect(t *testing.T) {
	for args, cause := range map[string]string{
		"--full-auto":                   "unknown flag: --full-auto; a Codex worker takes",
		"--oss":                         "--oss",
		"-C /elsewhere":                 "-C",
		"-p fast":                       "give its settings with -c",
		"exec":                          "no prompt or subcommand",
		"-s":                            "needs an argument",
		"--sandbox=open":                `"open" is no sandbox`,
		"--yolo -a on-request":          "no other flag",
		"--approve-for-me -s read-only": "no other flag",
	} {
		job, worker := jobIn(t, args), codex.New(adapters.Options{})
		err := worker.Work(t.Context(), job)
		if !errors.Is(err, adapters.ErrCannotWork) || !strings.Contains(err.Error(), cause) {
			t.Fatalf("%s: %v", args, err)
		}
		if warnings := worker.Foresee(job); len(warnings) != 1 || warnings[0] != err.Error() {
			t.Errorf("%s: foreseen as %q", args, warnings)
		}
	}
}

func TestAMissingProgramIsForeseenAndIsNotTriedAgain(t *testing.T) {
	job, worker := jobIn(t, ""), codex.New(adapters.Options{})
	job.Command = "codex"
	if err, warnings := worker.Work(t.Context(), job), worker.Foresee(job); !errors.Is(err, adapters.ErrCannotWork) || len(warnings) != 1 || !strings.Contains(warnings[0], "install it") {
		t.Errorf("%v; foreseen as %q", err, warnings)
	}
}

func TestOnlyWhatIsSureToStopAWorkerIsForeseen(t *testing.T) {
	const trusted, own = "[projects.REPO]\ntrust_level = 'trusted'\n", "model_provider = 'own'\n"
	for name, c := range map[string]struct {
		settings, inRepo, args, want string
		signedIn                     bool
	}{
		"signed in and trusted":           {settings: trusted, signedIn: true},
		"not signed in":                   {settings: trusted, want: "codex login"},
		"signed in, perhaps, in a vault":  {settings: "cli_auth_credentials_store = 'keyring'\n" + trusted},
		"a provider in the arguments":     {settings: trusted, args: "-c model_provider=own"},
		"untrusted":                       {settings: own, want: "does not trust"},
		"only a folder above is trusted":  {settings: own + "[projects.'/']\ntrust_level = 'trusted'", want: "does not trust"},
		"untrusted, with a sandbox":       {settings: own, args: "-s workspace-write"},
		"untrusted, with a setting":       {settings: own, args: "-c sandbox_mode=workspace-write"},
		"untrusted, with a profile":       {settings: own + "default_permissions = 'mine'"},
		"read-only by a flag":             {settings: own + trusted, args: "-s read-only", want: "args make"},
		"read-only by a setting":          {settings: own + "sandbox_mode = 'read-only'\n" + trusted, want: "settings make"},
		"read-only by a profile":          {settings: own + "default_permissions = ':read-only'\n" + trusted, want: "settings make"},
		"read-only, but for a flag":       {settings: own + "sandbox_mode = 'read-only'", args: "--yolo"},
		"read-only, but in that repo":     {settings: own + "sandbox_mode = 'read-only'\n" + trusted, inRepo: "sandbox_mode = 'workspace-write'"},
		"an untrusted repo's own setting": {settings: own, inRepo: "sandbox_mode = 'workspace-write'", want: "does not trust"},
		"settings that cannot be read":    {settings: "["},
	} {
		job := jobIn(t, c.args)
		livetest.Put(t, filepath.Join(job.Account, "config.toml"), strings.ReplaceAll(c.settings, "REPO", fmt.Sprintf("%q", job.Repo)))
		livetest.Put(t, filepath.Join(job.Repo, ".codex", "config.toml"), c.inRepo)
		if c.signedIn {
			livetest.Put(t, filepath.Join(job.Account, "auth.json"), "{}")
		}
		if got := codex.New(adapters.Options{}).Foresee(job); len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}
