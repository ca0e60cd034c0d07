//go:build unix

package runs

import (
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// shell prepares a user's command.
func shell(text string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", "--", text) //nolint:noctx // Its family is ended instead.
}

// setApart gives cmd a process group of its own, so that `kill 0` does not reach its supervisor.
func setApart(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

// disregardKeys keeps a terminal's keys, and a pipe that the daemon has closed, from ending or
// suspending this process. Unlike signal.Ignore, that is not inherited.
func disregardKeys() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGPIPE)
}

func isPrivate(info fs.FileInfo) bool {
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && int(stat.Uid) == os.Getuid() && info.Mode().Perm() == 0o700
}
