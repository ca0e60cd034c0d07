//go:build live

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// fate is something that befalls a task during the night.
type fate int

const (
	// limited: half-way through, its account reaches a usage limit that lasts the night.
	limited fate = 1 << iota
	// crashed and rebooted: its worker is killed in mid-turn, alone or with all else.
	crashed
	rebooted
	// idle, untidy and faulty: until it is told of that, its worker changes nothing, commits nothing, or breaks the check.
	idle
	untidy
	faulty
	// awaited: its worker keeps its last reply back until the test lets it go.
	awaited
)

// complaints has the words by which the agent knows each fault that comes back to it.
var complaints = map[fate]string{idle: "no new commit", untidy: "not committed", faulty: "a-file-is-broken"}

const conflictComplaint = "conflicts with"

// nightTask is a task of the night's plan. It adds the file NAME.txt, which it can do only beside those of the tasks that it comes after.
type nightTask struct {
	name, agents string
	fate         fate
	after        []string
	// losesTo names a task that starts from the same version of a file, changes that as well, and lands first.
	losesTo string
	// on is the machine that it is sent to, if any.
	on bus.Machine
}

// actor is the scripted agent of one task, in whichever client. It keeps no count: a conversation shows what is to be done.
type actor struct {
	nightTask
	// rival is the other task of a conflict, and shared the file that both change.
	rival  *actor
	shared string
	// gate holds back the agent's last reply while the test has something to do first.
	gate *livetest.Gate

	began, isHeld, wasCut, wasToldAgain bool
	// told has the complaints that it has read.
	told []string
}

// cast is the agents of a night. mu guards them, since the mock models call move.
type cast struct {
	mu     sync.Mutex
	actors map[string]*actor
	// isLimited says that the profile main is at its limit.
	isLimited bool
	// never is a gate that stays shut.
	never *livetest.Gate
}

// move is a model's answer: a limit, a shell command, or else the last reply once gate is open.
type move struct {
	limit   bool
	command string
	gate    *livetest.Gate
}

var (
	envelope   = regexp.MustCompile(`ccbus [0-9a-f-]{36} attempt \d+`)
	assignment = regexp.MustCompile(`night-task:([a-z0-9-]+)`)
	baseTip    = regexp.MustCompile(`which is at ([0-9a-f]+), into your branch`)
)

// The output of an agent's command ends in ranMark, which the command's own text does not have.
const ranMark, printRanMark = "command-has-run", "echo command-has-''run"

func (c *cast) move(profile, conversation string) move {
	c.mu.Lock()
	defer c.mu.Unlock()
	letters := envelope.FindAllStringIndex(conversation, -1)
	if letters == nil {
		return move{}
	}
	mail, lastLetter := conversation[letters[0][0]:], conversation[letters[len(letters)-1][0]:]
	named := assignment.FindStringSubmatch(mail)
	if named == nil {
		return move{}
	}
	a, hasRun := c.actors[named[1]], strings.Contains(lastLetter, ranMark)
	a.began, a.wasToldAgain = true, a.wasToldAgain || strings.Contains(mail, "sent before and did not complete")
	if c.isLimited = c.isLimited || a.fate&limited != 0 && hasRun; c.isLimited && profile == "main" {
		return move{limit: true}
	}
	switch {
	case !hasRun:
		return move{command: a.command(profile, mail) + "; " + printRanMark}
	case a.fate&(crashed|rebooted) != 0 && !a.wasCut:
		a.isHeld = true
		return move{gate: c.never}
	}
	a.isHeld = a.isHeld || a.fate&awaited != 0
	return move{gate: a.gate}
}

// command does the task, or what is left of it, given all the mail of a session.
func (a *actor) command(profile, mail string) string {
	reads := func(complaint string) bool {
		found := strings.Contains(mail, complaint)
		if found && !slices.Contains(a.told, complaint) {
			a.told = append(a.told, complaint)
		}
		return found
	}
	errs := func(f fate) bool { return a.fate&f != 0 && !reads(complaints[f]) }
	mayCommit := !strings.Contains(mail, "sandbox cannot commit")
	steps := []string{"printenv " + adapters.WorkerVariable}
	for _, before := range a.after {
		steps = append(steps, "test -f "+before+".txt")
	}
	switch {
	case errs(idle):
		return "true"
	case a.fate&limited != 0 && profile == "main":
		return "echo half >" + a.name + ".txt"
	case a.fate&limited != 0:
		steps = append(steps, "test -f "+a.name+".txt") // The first worker's half is there.
	case a.losesTo != "" && reads(conflictComplaint):
		if tips := baseTip.FindAllStringSubmatch(mail, -1); mayCommit && tips != nil {
			steps = append(steps, "{ git merge -q "+tips[len(tips)-1][1]+"; true; }")
		}
		steps = append(steps, fmt.Sprintf("echo %s %s >%s", a.losesTo, a.name, a.shared))
	case a.rival != nil:
		steps = append(steps, fmt.Sprintf("echo %s >%s", a.name, a.shared))
	}
	content := a.name
	if errs(faulty) {
		content = "broken"
	}
	steps = append(steps, fmt.Sprintf("echo %s >%s.txt", content, a.name))
	// The worker that is to be cut off has committed nothing by then.
	if mayCommit && !errs(untidy) && (a.fate&(crashed|rebooted) == 0 || a.wasCut) {
		steps = append(steps, "git add -A", "git commit -qm 'Add "+a.name+"'")
	}
	return strings.Join(steps, " && ")
}
