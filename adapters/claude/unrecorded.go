package claude

import (
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/claude/internal/track"
	"github.com/ccbus/ccbus/events"
)

// writeSlack is how much earlier than its change to busy a process may write the record that starts the turn.
const writeSlack = 2 * time.Second

// unrecorded reports whether a live process keeps no transcript. Either it was told not to and has written nothing, or
// it has been busy for a while without writing a record, as on a full disk.
func (o *observation) unrecorded(h *host) bool {
	written := events.At(o.file.stamp.Time())
	if h.Status == track.Busy && h.StatusAt != 0 && written < h.StatusAt.Add(-writeSlack) {
		due := h.StatusAt.Add(lateFlush)
		if o.Now >= due {
			return true
		}
		o.LookAgain(due)
	}
	return o.tracker.Newest < h.StartedAt && startedWithoutHistory(h.PID)
}

// startedWithoutHistory reports whether a process was told to keep no transcript. It is false if the system does not
// show the process's arguments and environment.
func startedWithoutHistory(pid int) bool {
	p := process.Process{Pid: int32(pid)} //nolint:gosec // The pid is a live process's.
	args, _ := p.CmdlineSlice()
	env, _ := p.Environ()
	return slices.Contains(args, "--no-session-persistence") || slices.ContainsFunc(env, func(pair string) bool {
		value, set := strings.CutPrefix(pair, "CLAUDE_CODE_SKIP_PROMPT_HISTORY=")
		return set && slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(value))
	})
}
