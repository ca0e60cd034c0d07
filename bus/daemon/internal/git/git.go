// Package git tells which repository a session's folder is in, which commit is checked out
// there, and how much is not pushed or not committed.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// timeout bounds all that is asked about one folder.
const timeout = 10 * time.Second

// Git runs the git program with the variables in Env, or with this process's if Env is nil.
type Git struct {
	Env []string
	// Program is the path of git. Without one it is sought in this process's PATH.
	Program string
}

// Checkout is what is known of a folder. It is zero for a folder in no repository.
type Checkout struct {
	// Head is the commit that is checked out. It is empty before the first commit.
	Head string
	// Unpushed counts the commits of Head that are on no remote, if that was asked for.
	Unpushed *int
	// Dirty counts the files of the whole checkout with changes that are not committed, if that was asked for.
	Dirty *int
}

// Counts chooses the counts of a Checkout.
type Counts struct{ Unpushed, Dirty bool }

// Inspect says what is checked out in dir. It returns an error if dir may be or have been in a repository, and git gives no answer.
func (g Git) Inspect(ctx context.Context, dir string, counts Counts) (Checkout, error) {
	if _, err := os.Stat(dir); !filepath.IsAbs(dir) || errors.Is(err, fs.ErrNotExist) {
		return Checkout{}, errors.New("the folder does not exist")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("git has not answered in %v", timeout))
	defer cancel()
	head, err := g.head(ctx, dir)
	if err != nil && checkoutOf(dir) == "" {
		return Checkout{}, nil
	}
	checkout := Checkout{Head: head}
	if err == nil && counts.Unpushed {
		checkout.Unpushed, err = g.countUnpushed(ctx, dir, head)
	}
	if err == nil && counts.Dirty {
		checkout.Dirty, err = g.countDirty(ctx, dir)
	}
	return checkout, err
}

func (g Git) countUnpushed(ctx context.Context, dir, head string) (*int, error) {
	if head == "" {
		return new(0), nil
	}
	out, err := g.run(ctx, dir, "rev-list", "--count", head, "--not", "--remotes", "--")
	if err != nil {
		return nil, err
	}
	count, err := strconv.Atoi(out)
	if err != nil {
		return nil, fmt.Errorf("git gave %.40q as a count of commits", out)
	}
	return &count, nil
}

// countDirty overrides the settings that would hide a change. Each file is one line, since git quotes a name that has a line end.
func (g Git) countDirty(ctx context.Context, dir string) (*int, error) {
	out, err := g.run(ctx, dir, "status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none")
	switch {
	case err != nil:
		return nil, err
	case out == "":
		return new(0), nil
	}
	return new(strings.Count(out, "\n") + 1), nil
}

// Unpushed counts the commits checked out in dir that are on no remote, or returns nil if git cannot say.
func (g Git) Unpushed(ctx context.Context, dir string) *int {
	checkout, _ := g.Inspect(ctx, dir, Counts{Unpushed: true}) // A failure leaves the count nil.
	return checkout.Unpushed
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

func (g Git) head(ctx context.Context, dir string) (string, error) {
	head, err := g.run(ctx, dir, "rev-parse", "--verify", "HEAD^{commit}")
	switch {
	case err == nil && commitID.MatchString(head):
		return head, nil
	case err == nil:
		return "", fmt.Errorf("git gave %.40q as a commit", head)
	case g.isUnborn(ctx, dir):
		return "", nil
	}
	return "", err
}

// isUnborn reports whether git says that HEAD names a branch, and that this branch does not exist yet.
func (g Git) isUnborn(ctx context.Context, dir string) bool {
	branch, err := g.run(ctx, dir, "symbolic-ref", "--quiet", "HEAD")
	if err != nil {
		return false
	}
	_, err = g.run(ctx, dir, "show-ref", "--verify", "--quiet", branch)
	exit, exited := errors.AsType[*exec.ExitError](err)
	return exited && exit.ExitCode() == 1
}

// run returns git's output. If git fails, the error has what it said.
func (g Git) run(ctx context.Context, dir string, args ...string) (string, error) {
	// A look must take no lock that the session's own git would trip over, and start no monitor that the repository names.
	cmd := exec.CommandContext(ctx, cmp.Or(g.Program, "git"), append([]string{"--no-optional-locks", "-c", "core.fsmonitor="}, args...)...)
	// A child of git's must not keep the output open once git has been killed.
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, g.Env, time.Second
	// A daemon that a git hook started has inherited these variables, which name the hook's repository.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_COMMON_DIR" || name == "GIT_INDEX_FILE"
	})
	out, err := cmd.Output()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(string(exit.Stderr))))
	}
	return strings.TrimSpace(string(out)), err
}
