//go:build live

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ccbus/ccbus/adapters/rigs/hosts"
	"github.com/ccbus/ccbus/adapters/rigs/livetest"
	"github.com/ccbus/ccbus/adapters/rigs/sandbox"
	"github.com/ccbus/ccbus/bus"
)

// site is a network on which a hub, members and a git remote each have a host and a home.
type site struct {
	t     *testing.T
	net   *hosts.Network
	hosts map[*cli]*hosts.Host
}

// onHosts runs a test on a network of its own. What precedes it is done twice, as hosts.Run says.
func onHosts(t *testing.T, body func(site)) {
	t.Helper()
	_, err := buildBinary()
	livetest.Must(t, err)
	hosts.Run(t, func(net *hosts.Network) { body(site{t, net, map[*cli]*hosts.Host{}}) }, builtEnv+"="+binDir)
}

// newCLI is the function of that name on a new host. Every program that the result runs, runs there.
func (s site) newCLI(name string, box *sandbox.Sandbox, env ...string) *cli {
	s.t.Helper()
	host, c := s.net.Add(name), newCLI(s.t, box, env...)
	script := fmt.Sprintf("#!/bin/sh\nexec %s '%s' \"$@\"\n", strings.Join(host.Prefix(), " "), c.path)
	c.path, c.prefix = box.Path("ccbus-on-"+name), host.Prefix()
	livetest.Must(s.t, os.WriteFile(c.path, []byte(script), 0o700))
	s.t.Cleanup(host.Crash) // A host that sleeps could not be asked to stop.
	s.hosts[c] = host
	return c
}

// host returns the host of a member's or a hub node's cli.
func (s site) host(c *cli) *hosts.Host { return s.hosts[c] }

// newHub starts a hub of ccbus's own, with each node on a host. The administrator works on the first.
func (s site) newHub(kind hubKind) *hubRig {
	s.t.Helper()
	h := &hubRig{kind: kind}
	for i := 1; i == 1 || i <= 3 && kind != ownNode; i++ {
		c := s.newCLI(fmt.Sprint("hub", i), livetest.Sandbox(s.t))
		h.nodes = append(h.nodes, &hubNode{name: fmt.Sprint("ccbus-hub-", i), address: s.host(c).Address(7411), route: s.host(c).Address(7412), machine: c})
	}
	h.cli = h.nodes[0].machine
	h.startOwn()
	return h
}

// hostedMember is a member and its host.
type hostedMember struct {
	*member
	host *hosts.Host
}

// newMember is the function of that name on a new host. The member has yet to join.
func (s site) newMember(name bus.Machine, sessions int) hostedMember {
	s.t.Helper()
	c := s.newCLI(string(name), livetest.Sandbox(s.t))
	return hostedMember{c.asMember(name, sessions), s.host(c)}
}

// crash cuts the member's power.
func (m hostedMember) crash() {
	m.host.Crash()
	m.daemon.kill()
}

// boot starts a member that has crashed.
func (m hostedMember) boot() {
	m.host.Wake()
	m.daemon.start()
}

// gitRemote is a bare repository that any host can fetch from and push to. Its branch main has one commit.
type gitRemote struct {
	*cli
	dir, url string
}

func (s site) newRemote() *gitRemote {
	s.t.Helper()
	c := s.newCLI("git", livetest.Sandbox(s.t))
	r := &gitRemote{cli: c, dir: c.box.Path("project.git"), url: "git://" + s.host(c).IP + "/project.git"}
	c.launch(c.command("sh", "-ec", `git init -q -b main first
		git -C first -c user.name=A -c user.email=a@example.invalid commit -q --allow-empty -m Begin
		git clone -q --bare first project.git`))().want(s.t, 0)
	c.service("git", append(s.host(c).Prefix(), "git", "daemon", "--export-all", "--enable=receive-pack", "--base-path="+c.box.Home, c.box.Home)...).start()
	livetest.Poll(s.t, pollInterval, "the git remote", func() bool { return c.launch(c.command("git", "ls-remote", r.url))().code == 0 })
	return r
}
