// Package family finds all that a process has started, even after that process has died. No pid is
// kept for this, so a reboot confuses nothing. The members carry a mark that they inherit: on Linux a resource
// limit that has no other effect, on macOS a variable, and on Windows a Job object.
//
// It is not a stable API.
package family

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	system "github.com/shirou/gopsutil/v4/process"

	"github.com/ccbus/ccbus/adapters/proc"
)

// Family names the processes that descend from one that has called [Family.Found]. The name is unique on the machine.
type Family string

// Member is a live process of a family, with its command line as far as that can be read.
type Member struct {
	proc.ID
	Args []string
}

// shared matches the command lines of the helpers that whoever first needs them starts, and that then serve all of the user's programs.
var shared = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\S*[/\\])?(gpg-agent|dirmngr|keyboxd)(\.exe)?( |$)|^\S*git[ -]credential-cache--daemon |^ssh: .* \[mux\]`)
})

// Members lists the family, but for this process, the helpers that the user's programs share, and what those have
// started. An empty list with no error proves that the family has ended.
func (f Family) Members() ([]Member, error) {
	ids, err := f.processes()
	var members []Member
	var spared []int
	for _, id := range ids {
		if id.PID == os.Getpid() {
			continue
		}
		args, _ := (&system.Process{Pid: int32(id.PID)}).CmdlineSlice() // A process may hide its command line.
		if shared().MatchString(strings.Join(args, " ")) {
			spared = append(spared, id.PID)
		} else {
			members = append(members, Member{id, args})
		}
	}
	return slices.DeleteFunc(members, func(m Member) bool {
		return slices.ContainsFunc(spared, func(pid int) bool { return slices.Contains(proc.Ancestors(m.PID), pid) })
	}), err
}

// End ends the members as [proc.End] does.
func (f Family) End(ctx context.Context, grace time.Duration) error {
	return proc.End(ctx, grace, func() (ids []proc.ID, err error) {
		members, err := f.Members()
		for _, m := range members {
			ids = append(ids, m.ID)
		}
		return ids, err
	})
}
