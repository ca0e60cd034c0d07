package alert

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/ccbus/ccbus/adapters/proc"
)

// killWithChildren kills a process and its descendants.
func killWithChildren(p *os.Process) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	kill := exec.CommandContext(ctx, "taskkill", "/T", "/F", "/PID", strconv.Itoa(p.Pid))
	proc.Detach(kill)
	_ = kill.Run() // If it fails, the process itself still ends.
	_ = p.Kill()
}
