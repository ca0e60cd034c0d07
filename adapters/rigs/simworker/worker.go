// Package simworker is a program that an agent profile can name in place of claude. It takes Claude Code's
// command line, writes that client's files, and plays one [Turn] of a script for each message:
//
//	command, err := simworker.Install(ccbus, folder)     // the profile's command
//	account := simworker.Account(dir)                    // the profile's dir
//	account.Script("api", simworker.Turn{simworker.Write("api.go", "package api\n"), simworker.Commit("Add the API")})
//
// A script is a file in the account's folder. A message only starts the next turn, and its text is never obeyed.
//
// It is not a stable API.
package simworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/ccbus/ccbus/adapters/rigs/claudesim"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
)

// programName is the name under which a program that calls RunIfCalled is the worker.
const programName = "simulated-claude"

// Install gives a program that calls [RunIfCalled] the worker's name in a folder, and returns the path to run.
func Install(program, folder string) (string, error) {
	path := filepath.Join(folder, programName)
	if runtime.GOOS != "windows" {
		return path, os.Symlink(program, path)
	}
	// On Windows a link needs a privilege.
	content, err := os.ReadFile(program)
	if err != nil {
		return "", err
	}
	return path + ".exe", os.WriteFile(path+".exe", content, 0o700)
}

// RunIfCalled is the whole of the worker if this process was started through [Install]'s path. Otherwise it returns at once.
func RunIfCalled() {
	if strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") != programName {
		return
	}
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// run works until a signal comes or, if it is headless, its input ends.
func run(args []string) error {
	if slices.Contains(args, "--version") {
		_, err := fmt.Println(claudesim.Version, "(Claude Code)")
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	home, homeErr := os.UserHomeDir()
	cwd, err := os.Getwd()
	if err := errors.Join(homeErr, err); err != nil {
		return err
	}
	resumed := valueOf(args, "--resume")
	opts := claudesim.Options{
		Name: valueOf(args, "--name"), Cwd: cwd, ConfigDir: cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")),
		SessionID: cmp.Or(resumed, valueOf(args, "--session-id")), Resume: resumed != "", OwnProcess: true,
	}
	opts.Model = player{Account(opts.ConfigDir), cmp.Or(opts.Name, filepath.Base(cwd))}.next
	if slices.Contains(args, "-p") {
		opts.Entrypoint = claudesim.Headless
	}
	session, err := claudesim.Start(&sandbox.Sandbox{Home: home, RuntimeDir: cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), os.TempDir())}, opts)
	if err != nil {
		return err
	}
	if opts.Entrypoint == claudesim.Headless {
		_ = untilInputEnds(ctx, session) // Close has the session's error.
	} else {
		fmt.Println("This worker is simulated, and takes no keys.")
		<-ctx.Done()
	}
	return session.Close()
}

// untilInputEnds lets an open turn finish after that, as the client does.
func untilInputEnds(ctx context.Context, session *claudesim.Session) error {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, os.Stdin) // An error ends the input too.
	}()
	claudesim.On(ended)(ctx)
	return session.WaitStatus(ctx, claudesim.Idle)
}

// valueOf finds a flag among others that only the client knows.
func valueOf(args []string, flag string) string {
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			return value
		} else if arg == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}
