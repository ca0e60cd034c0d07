package runs

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// shell prepares a user's command. cmd does not read its arguments as other programs do, so the text is not escaped.
func shell(text string) *exec.Cmd {
	cmd := exec.Command(cmp.Or(os.Getenv("ComSpec"), "cmd.exe")) //nolint:noctx // Its family is ended instead.
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd /d /s /c "` + text + `"`}
	return cmd
}

// A run on Windows has no terminal, and so no keys and no sockets.

func setApart(*exec.Cmd) {}

func disregardKeys() {}

func isPrivate(fs.FileInfo) bool { return false }
