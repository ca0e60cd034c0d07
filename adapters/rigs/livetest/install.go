package livetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// CacheEnv names the variable that says where packages are installed. The
// default is ccbus-test in the user's cache directory.
const CacheEnv = "CCBUS_TEST_CACHE"

const installTimeout = 10 * time.Minute

// These are read before a test can point the environment at a sandbox: the
// cache has to outlive the sandbox, and npm needs the user's registry settings.
var (
	userEnv         = os.Environ()
	cache, errCache = cacheDir()
)

func cacheDir() (string, error) {
	if dir := os.Getenv(CacheEnv); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set %s", err, CacheEnv)
	}
	return filepath.Join(dir, "ccbus-test"), nil
}

// Package is one version of an npm package.
type Package struct {
	Name    string
	Version string
	Program string // the file that is wanted, as a slash path under node_modules
}

// Install returns the path of the package's program, installing it first if
// the cache lacks it. Install scripts are not run. Any number of tests and
// test binaries may call it at once.
func Install(t testing.TB, p Package) string {
	t.Helper()
	Must(t, errCache)
	ctx, cancel := context.WithTimeout(t.Context(), installTimeout)
	defer cancel()
	dir := filepath.Join(cache, strings.ReplaceAll(p.spec(), "/", "+"))
	if err := p.install(ctx, dir); err != nil {
		t.Fatalf("install %s into %s: %v", p.spec(), dir, err)
	}
	return p.program(dir)
}

func (p Package) spec() string { return p.Name + "@" + p.Version }

func (p Package) program(dir string) string {
	return filepath.Join(dir, "node_modules", filepath.FromSlash(p.Program))
}

// install renames a finished tree into place, so that dir is complete if it exists.
func (p Package) install(ctx context.Context, dir string) (err error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if _, err := os.Stat(p.program(dir)); err == nil {
		return nil
	}
	draft := dir + ".partial"
	if err := errors.Join(os.RemoveAll(dir), os.RemoveAll(draft), os.Mkdir(draft, 0o755)); err != nil {
		return err
	}
	npm := exec.CommandContext(ctx, "npm", "install", "--prefix", draft,
		"--ignore-scripts", "--include=optional", "--no-audit", "--no-fund", p.spec())
	npm.Env = userEnv
	if out, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	// This also catches a platform package that npm could not fetch and passed
	// over in silence, because it is optional.
	if err := os.Chmod(p.program(draft), 0o755); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

// Platform returns npm's name for this system, such as "linux-x64".
func Platform() string {
	names := map[string]string{"amd64": "x64", "windows": "win32"}
	return cmp.Or(names[runtime.GOOS], runtime.GOOS) + "-" + cmp.Or(names[runtime.GOARCH], runtime.GOARCH)
}

// InstallGo is Install for a Go command, given by its package's path.
func InstallGo(t testing.TB, pkg, version string) string {
	t.Helper()
	Must(t, errCache)
	dir := filepath.Join(cache, strings.ReplaceAll(pkg, "/", "+")+"@"+version)
	program := filepath.Join(dir, path.Base(pkg))
	if found, err := exec.LookPath(program); err == nil {
		return found
	}
	ctx, cancel := context.WithTimeout(t.Context(), installTimeout)
	defer cancel()
	// A test runs the command only for a moment, so it is compiled without optimisation.
	// Its own data races must not fail the test, even when GOFLAGS has -race.
	install := exec.CommandContext(ctx, "go", "install", "-race=false", "-gcflags=all=-N -l -dwarf=false", pkg+"@"+version)
	install.Env = slices.Concat(userEnv, []string{"GOBIN=" + dir})
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("install %s@%s into %s: %v\n%s", pkg, version, dir, err, out)
	}
	return program
}
