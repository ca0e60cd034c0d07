package layers

import (
	"fmt"
	"slices"

	"github.com/ccbus/ccbus/events"
)

// InboundKey is the setting that says what becomes of messages from outside.
const InboundKey = "crossSessionInbound"

// policy is a value of crossSessionInbound. A greater one is stricter.
type policy int

const (
	unset policy = iota
	accept
	hold
	refuse
)

var policyNames = []string{accept: "accept", hold: "hold", refuse: "refuse"}

// ruling is one source's value of crossSessionInbound, and the file that it is in.
type ruling struct {
	policy policy
	in     string
	// unrecognized: the value is none of the three, and policy is what the client does about that.
	unrecognized bool
}

func (s source) ruling(ifUnrecognized policy) ruling {
	f, has := s.decider(InboundKey)
	if !has {
		return ruling{}
	}
	var name string
	f.get(InboundKey, &name)
	if i := slices.Index(policyNames, name); i > int(unset) {
		return ruling{policy: policy(i), in: f.name}
	}
	return ruling{ifUnrecognized, f.name, true}
}

// inbound returns the ruling that applies. The first of the managed settings, --settings and the user's that has a
// value decides, and a repository's settings can only make that stricter. A value that the client does not know means
// refuse in the managed settings, and hold elsewhere.
func (s *Stack) inbound() ruling {
	stands := s.managed.ruling(refuse)
	for _, each := range []source{s.flag, s.user} {
		if r := each.ruling(hold); stands.policy == unset || r.unrecognized && r.policy > stands.policy {
			stands = r
		}
	}
	for _, each := range []source{s.local, s.project} {
		if r := each.ruling(hold); r.policy > max(stands.policy, accept) {
			stands = r
		}
	}
	return stands
}

// HoldsAll reports whether a setting holds messages whatever the permission mode. Such a hold has no dialog.
func (s *Stack) HoldsAll() bool { return s.inbound().policy == hold }

// Gate says what becomes of a message from outside in a permission mode, and how to let it in.
func (s *Stack) Gate(mode string) (gate events.Gate, fix string) {
	r := s.inbound()
	switch {
	case r.policy == unset && s.bypasses(mode):
		where := "in " + s.UserFile()
		if !s.Launch.loads("user") {
			where = "with --settings when you start it"
		}
		return events.GateHold, `the session bypasses permissions, so it holds messages from outside for 5 minutes; ` +
			`approve the message in its terminal, or set "crossSessionInbound": "accept" ` + where
	case r.policy <= accept:
		return events.GateOpen, ""
	}
	value, then := fmt.Sprintf("is %q", policyNames[r.policy]), ""
	if r.unrecognized {
		value = "has a value that Claude Code does not know"
	}
	if len(s.flag) > 0 && r.in == s.flag[0].name {
		then = ", and start the session again,"
	}
	return events.Gate(policyNames[r.policy]), fmt.Sprintf(`%q %s in %s; set it to "accept" there%s to let messages in`, InboundKey, value, r.in, then)
}

// bypasses reports whether a mode bypasses permissions. The client counts plan mode if the session can switch to that.
func (s *Stack) bypasses(mode string) bool {
	return mode == Bypassing || mode == "plan" && (s.Launch.mayBypass || s.StartMode() == Bypassing)
}
