package copilot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tailscale/hujson"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/tail"
)

// Foresee implements [adapters.Worker].
func (*Adapter) Foresee(job adapters.Job) []string {
	_, missing := job.Program()
	return adapters.Obstacles(missing, job.CheckArgs(refusedArgs, nil), checkExtension(job), checkEnabled(job), checkTrust(job))
}

// readSettings decodes one of an account's files, which may have comments. A file that is not there has no keys.
func readSettings[T any](account, name string, into *T) error {
	data, err := os.ReadFile(filepath.Join(account, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// hujson wants a line end after a final comment.
	if data, err = hujson.Standardize(append(bytes.TrimPrefix(data, []byte("\uFEFF")), '\n')); err != nil {
		return err
	}
	return json.Unmarshal(data, into, lenient)
}

// checkEnabled fails if the user's settings keep the client from running the extension.
func checkEnabled(job adapters.Job) error {
	var settings struct {
		Extensions struct {
			Mode     string   `json:"mode"`
			Disabled []string `json:"disabledExtensions"`
		} `json:"extensions"`
	}
	if readSettings(job.Account, "settings.json", &settings) != nil {
		return nil //nolint:nilerr // Nothing is sure.
	}
	if e := settings.Extensions; e.Mode == "disabled" || slices.Contains(e.Disabled, "user:ccbus") && installedExtension(job.Account) != "" {
		return fmt.Errorf(`"extensions" in %s turns off the ccbus extension, through which a worker takes mail; turn it on with /extensions in Copilot CLI`,
			filepath.Join(job.Account, "settings.json"))
	}
	return nil
}

// Distrust implements [adapters.Worker].
func (*Adapter) Distrust(job adapters.Job) string {
	if trusted, _ := trusts(job); trusted {
		return ""
	}
	return fmt.Sprintf("run `%s` in %s once, and tell it to remember the folder", job.Invocation(Declaration), job.Repo)
}

// checkTrust fails if the client would ask whether to trust the worktree.
func checkTrust(job adapters.Job) error {
	if trusted, unsure := trusts(job); !job.Terminal || job.Repo == "" || trusted || unsure != nil {
		return nil //nolint:nilerr // Nothing is sure.
	}
	return fmt.Errorf("Copilot CLI will ask whether you trust %s; run `%s` there once, and tell it to remember the folder", //nolint:staticcheck // It begins with a name.
		job.Repo, job.Invocation(Declaration))
}

// trusts reports whether the client trusts the worktree, the main checkout, or a folder above either.
func trusts(job adapters.Job) (bool, error) {
	var config struct {
		Trusted []string `json:"trustedFolders"`
		Older   []string `json:"trusted_folders"`
	}
	err := readSettings(job.Account, "config.json", &config)
	return job.Env.Get("COPILOT_ALLOW_ALL") == "true" || slices.ContainsFunc(slices.Concat(config.Trusted, config.Older), func(trusted string) bool {
		return within(job.Repo, trusted) || within(job.Dir, trusted)
	}), err
}

func within(dir, folder string) bool {
	for ; dir != filepath.Clean(folder) && !tail.SameFile(dir, folder); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return false
		}
	}
	return true
}
