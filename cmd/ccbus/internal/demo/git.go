package demo

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// The home has git settings of its own, and these variables keep git from reading the machine's.
const gitConfig = "[user]\nname = demo\nemail = demo@localhost\n"

var gitEnv = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1"}

// setUpGit returns the folder of git's own programs. As a PATH that has git, and neither tmux nor any agent.
func (d *Demo) setUpGit(ctx context.Context) (string, error) {
	if err := os.WriteFile(d.box.Path(".gitconfig"), []byte(gitConfig), 0o600); err != nil {
		return "", err
	}
	folder, err := d.git(ctx, d.box.Home, "--exec-path")
	return filepath.FromSlash(folder), err
}

// makeRepository makes a repository with no hooks, and an empty commit for each subject.
func (d *Demo) makeRepository(ctx context.Context, dir string, subjects ...string) error {
	_, err := d.git(ctx, d.box.Home, "init", "--template=", "--initial-branch=main", dir)
	for i := 0; err == nil && i < len(subjects); i++ {
		_, err = d.git(ctx, dir, "commit", "--allow-empty", "--message", subjects[i])
	}
	return err
}

func (d *Demo) git(ctx context.Context, dir string, args ...string) (string, error) {
	var complaint bytes.Buffer
	git := exec.CommandContext(ctx, "git", args...)
	git.Dir, git.Env, git.Stderr = dir, append(d.box.Env(), gitEnv...), &complaint
	out, err := git.Output()
	if complaint.Len() > 0 && err != nil {
		err = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(complaint.Bytes()))
	}
	return strings.TrimSpace(string(out)), err
}
