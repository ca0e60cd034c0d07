//go:build live

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/ccbus/ccbus/adapters/rigs/hosts"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/bus"
)

// In each race a racer on each of three hosts asks for one claim at the same moment, and some races meet a fault.
// The holders keep a ledger, which is the judge: ccbus is asked nothing.
func TestLiveRacesForAClaim(t *testing.T) {
	t.Parallel()
	races, faultEvery := 12, 3
	if *long {
		races, faultEvery = 1000, 10
	}
	onHosts(t, func(s site) {
		c := newContest(s)
		c.cutOffAHolder()
		// A command that waits for the claim that it runs under is refused.
		c.members[1].run(5, "claim", "nested", "--on", "desk", "--", "sh", "-c", "ccbus claim nested --on desk --wait -- true; exit $?")
		struck := map[string]int{}
		for race := range races {
			var f claimFault
			if race%faultEvery == faultEvery-1 {
				f = claimFaults[race/faultEvery%len(claimFaults)]
				struck[f.name]++
			}
			c.race(race, f)
			if _, err := judge(c.lines()); err != nil || t.Failed() {
				t.Fatalf("race %d, with the fault %q: %v", race, f.name, err)
			}
		}
		grants, _ := judge(c.lines())
		t.Logf("%d races; grants: %v; faults: %v", races, grants, struck)
		if len(grants) != len(c.members) {
			t.Errorf("not every host has held the claim")
		}
	})
}

// claimFault befalls a member, or the hub. begin returns what ends it.
type claimFault struct {
	name  string
	begin func(c *contest, m hostedMember) (end func())
}

func cutting(d hosts.Direction) func(*contest, hostedMember) func() {
	return func(_ *contest, m hostedMember) func() { m.host.Cut(d); return m.host.Mend }
}

// A short run has the first four.
var claimFaults = []claimFault{
	{"a cut", cutting(hosts.Both)},
	{"a daemon's crash", func(c *contest, m hostedMember) func() {
		if status, err := m.client.Status(c.t.Context()); err == nil {
			livetest.Must(c.t, syscall.Kill(status.PID, syscall.SIGKILL))
		}
		return func() { c.startDaemon(m) }
	}},
	{"a cut inwards", cutting(hosts.Inbound)},
	{"a host's crash", func(c *contest, m hostedMember) func() {
		m.host.Sleep()
		c.note("crash %s", m.name)
		m.crash()
		return func() { m.host.Wake(); c.startDaemon(m) }
	}},
	{"a cut outwards", cutting(hosts.Outbound)},
	{"sleep", func(_ *contest, m hostedMember) func() { m.host.Sleep(); return m.host.Wake }},
	{"the hub's crash", func(c *contest, _ hostedMember) func() { c.hub.kill(); return c.hub.restart }},
	{"loss", func(_ *contest, m hostedMember) func() { m.host.Lose(25); return m.host.Mend }},
	{"delay", func(_ *contest, m hostedMember) func() {
		m.host.Delay(150*time.Millisecond, 50*time.Millisecond)
		return m.host.Mend
	}},
}

// contest is three members, of which the first is the claim's home.
type contest struct {
	t       *testing.T
	hub     *hubRig
	members []hostedMember
	ledger  string
	random  *rand.Rand
}

func newContest(s site) *contest {
	c := &contest{t: s.t, hub: s.newHub(ownNode), random: rand.New(rand.NewPCG(*accidentSeed, 0))}
	c.ledger = c.hub.write("ledger", "")
	for _, name := range []bus.Machine{"desk", "laptop", "server"} {
		m := s.newMember(name, 1)
		c.hub.join(m.cli, string(name))
		c.members = append(c.members, m)
	}
	c.members[0].run(0, "accept", "laptop,server")
	return c
}

// cutOffAHolder checks what each side says during a cut that outlasts its patience.
func (c *contest) cutOffAHolder() {
	desk, laptop := c.members[0], c.members[1]
	laptop.run(0, "claim", "db", "--on", "desk", "--session", "w0")
	laptop.host.Cut(hosts.Both)
	for _, step := range []struct {
		end   func() outcome
		code  int
		words string
	}{
		{laptop.start("claim", "free", "--on", "desk", "--session", "w0", "--wait", "--timeout", "1ms"), 4, `machine desk has not answered`},
		{laptop.start("claims"), 0, `db +1 +w0 +laptop +desk +idle .*its home has not confirmed`},
		{desk.start("claim", "db", "--session", "w0"), 5, `w0 .* on laptop, which is unknown: machine laptop .*out of reach`},
	} {
		o := step.end()
		if o.want(c.t, step.code); !regexp.MustCompile(step.words).MatchString(o.stdout + o.stderr) {
			c.t.Errorf("%+v lacks %s", o, step.words)
		}
	}
	laptop.host.Mend()
	(&racer{contest: c, m: laptop, ctx: c.t.Context()}).release()
	// The home may have got the request that has timed out, and must not keep that grant.
	desk.run(0, "claim", "free", "--session", "w0", "--wait")
}

func (c *contest) startDaemon(m hostedMember) {
	livetest.Poll(c.t, 100*time.Millisecond, "a daemon", func() bool { return m.start("env")().code == 0 })
}

func (c *contest) note(format string, args ...any) {
	ledger, err := os.OpenFile(c.ledger, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = fmt.Fprintf(ledger, format+"\n", args...)
		err = errors.Join(err, ledger.Close())
	}
	if err != nil {
		c.t.Error(err)
	}
}

func (c *contest) lines() []string {
	data, err := os.ReadFile(c.ledger)
	livetest.Must(c.t, err)
	lines := strings.Split(string(data), "\n")
	return lines[:len(lines)-1]
}

// judge reads a ledger, and counts each host's grants. A line is "enter RACER HOST TOKEN" or "exit RACER". The test
// writes the exit of a racer before it kills that, and "crash HOST" once a host's processes can do no more.
func judge(lines []string) (grants map[string]int, _ error) {
	grants = map[string]int{}
	exited := map[string]bool{}
	var holder, holderHost string
	var highest uint64
	for i, line := range lines {
		var what, who, host string
		var token uint64
		_, _ = fmt.Sscan(line, &what, &who, &host, &token) // Only an entry has them all.
		switch lately := lines[max(i-8, 0) : i+1]; {
		case what == "exit":
			exited[who] = true
		case what == "crash":
			exited[holder] = exited[holder] || who == holderHost && !strings.HasPrefix(holder, "session")
		case holder != "" && !exited[holder]:
			return nil, fmt.Errorf("two holders:\n%s", strings.Join(lately, "\n"))
		case token <= highest:
			return nil, fmt.Errorf("a token has not risen:\n%s", strings.Join(lately, "\n"))
		default:
			holder, holderHost, highest = who, host, token
			grants[host]++
		}
	}
	return grants, nil
}

// race runs the racers to their ends. A fault strikes either as they set out, or the first holder's host or another while that holds.
func (c *contest) race(number int, f claimFault) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*livetest.Timeout)
	defer cancel()
	// A holder holds until the gate is opened.
	gate, opener, err := os.Pipe()
	livetest.Must(c.t, err)
	defer gate.Close()
	open := sync.OnceFunc(func() { _ = opener.Close() })
	before, patient := len(c.lines()), number%len(c.members)
	var running sync.WaitGroup
	defer running.Wait()
	defer open()
	var racers []*racer
	for i, m := range c.members {
		r := &racer{contest: c, m: m, ctx: ctx, gate: gate, name: fmt.Sprint(number, m.name), patience: time.Duration(1+c.random.IntN(150)) * time.Millisecond}
		styles := []func(){r.waits, r.waitsAsSession, r.waitsAsSessionThatEnds, r.triesOnce, r.givesUp, r.isKilled}
		if i == patient || f.begin != nil && c.random.IntN(3) > 0 {
			styles = styles[:3]
		}
		racers = append(racers, r)
		running.Go(styles[c.random.IntN(len(styles))])
	}
	if f.begin != nil {
		c.strike(f, before, open)
	}
	open()
	running.Wait()
	for _, r := range racers {
		if r.hasEnded {
			livetest.Must(c.t, r.m.sessions[0].Resume())
			r.release() // It still holds the claim if nobody has asked for it.
		}
	}
}

func (c *contest) strike(f claimFault, before int, open func()) {
	victim, spans := c.members[c.random.IntN(len(c.members))], []time.Duration{300 * time.Millisecond}
	if *long {
		// A home gives a holder's machine 5 s to answer, a member is out of reach after 15 s, and a call ends after 20 s more.
		spans = append(spans, time.Second, time.Second, 2*time.Second, 7*time.Second, 7*time.Second, 12*time.Second, 40*time.Second)
	}
	span := spans[c.random.IntN(len(spans))]
	if c.random.IntN(3) == 0 {
		open()
		time.Sleep(time.Duration(c.random.IntN(150)) * time.Millisecond)
	} else {
		var entry []string
		livetest.WaitFor(c.t, "a holder", func() bool {
			for _, line := range c.lines()[before:] {
				if strings.HasPrefix(line, "enter") {
					entry = strings.Fields(line)
				}
			}
			return entry != nil
		})
		for _, m := range c.members {
			if string(m.name) == entry[2] && c.random.IntN(4) > 0 {
				victim = m
			}
		}
	}
	end := f.begin(c, victim)
	time.Sleep(span * 9 / 10)
	if c.random.IntN(2) == 0 {
		open()
	}
	time.Sleep(span / 10)
	end()
}

// racer is one host's part in one race.
type racer struct {
	*contest
	m        hostedMember
	ctx      context.Context
	gate     *os.File
	name     string
	patience time.Duration
	// tries numbers its commands, and hasEnded means that it has ended its session.
	tries    int
	hasEnded bool
}

const holderScript = `echo "enter $1 $2 $CCBUS_CLAIM_TOKEN" >>"$3"; read -r gate; sleep 0.02; echo "exit $1" >>"$3"`

func (r *racer) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, r.m.path, append(args[:1:1], append([]string{"db", "--on", "desk"}, args[1:]...)...)...)
	cmd.Env, cmd.WaitDelay = r.m.env, time.Second
	return cmd
}

// holding returns a command that holds the claim, and its name in the ledger.
func (r *racer) holding(flags ...string) (*exec.Cmd, string) {
	r.tries++
	name := fmt.Sprint("process", r.name, r.tries)
	cmd := r.command(append(append([]string{"claim"}, flags...), "--", "sh", "-c", holderScript, "sh", name, string(r.m.name), r.ledger)...)
	cmd.Stdin = r.gate
	return cmd, name
}

// until runs a command until it has an exit code that no fault explains, requires one of some codes, and returns the output.
func (r *racer) until(command func() *exec.Cmd, codes ...int) (output string) {
	for ; r.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		cmd := command()
		var stderr strings.Builder
		cmd.Stderr = &stderr
		stdout, _ := cmd.Output() // The exit code says how it has ended.
		output = stderr.String()
		for _, code := range codes {
			if code == cmd.ProcessState.ExitCode() {
				return string(stdout)
			}
		}
		if cmd.ProcessState.ExitCode() > 1 {
			break
		}
	}
	r.t.Errorf("%s has not had the exit code %v, and said: %s", r.name, codes, output)
	return ""
}

func (r *racer) hold(codes []int, flags ...string) {
	r.until(func() *exec.Cmd { cmd, _ := r.holding(flags...); return cmd }, codes...)
}

func (r *racer) waits()     { r.hold([]int{0}, "--wait") }
func (r *racer) triesOnce() { r.hold([]int{0, 5}) }
func (r *racer) givesUp()   { r.hold([]int{0, 4}, "--wait", "--timeout", r.patience.String()) }

func (r *racer) isKilled() {
	cmd, name := r.holding("--wait")
	if err := cmd.Start(); err != nil {
		r.t.Error(err)
		return
	}
	time.Sleep(r.patience)
	r.note("exit %s", name)
	_ = cmd.Process.Kill() // It may have ended.
	_ = cmd.Wait()
}

func (r *racer) holdAsSession() {
	var token uint64
	output := r.until(func() *exec.Cmd { return r.command("claim", "--session", "w0", "--wait") }, 0)
	if _, err := fmt.Sscanf(output, `w0 holds "db", with token %d.`, &token); err != nil {
		r.t.Errorf("%s was told %q", r.name, output)
		return
	}
	r.note("enter session%s %s %d", r.name, r.m.name, token)
	_, _ = r.gate.Read(make([]byte, 1)) // It returns when the gate is opened.
	time.Sleep(20 * time.Millisecond)
	r.note("exit session%s", r.name)
}

func (r *racer) release() {
	r.until(func() *exec.Cmd { return r.command("release", "--session", "w0") }, 0, 5)
}

func (r *racer) waitsAsSession() {
	r.holdAsSession()
	r.release()
}

func (r *racer) waitsAsSessionThatEnds() {
	r.holdAsSession()
	r.m.sessions[0].Kill()
	r.hasEnded = true
}
