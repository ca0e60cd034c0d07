package projections

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/events"
)

// A wake may name an agent profile, whose arguments can grant the session more than it would get back. So the name holds
// only where its caller put it: a resend, a move and a later request without it do not carry it on.

// checkWakeAgent refuses a profile that cannot resume a session of this machine. No profile is always right.
func (st *State) checkWakeAgent(id events.SessionID, name events.AgentName) error {
	if name == "" {
		return nil
	}
	s, agents := st.mailHolder(id), st.Settings.Agents
	i := slices.IndexFunc(agents, func(a events.Agent) bool { return a.Profile == name })
	switch own := s.account(); {
	case i < 0:
		var names []string
		for _, a := range agents {
			names = append(names, string(a.Profile))
		}
		return badRequest("no agent profile is named %.80q; there are: %s", name, cmp.Or(strings.Join(names, ", "), "none"))
	case agents[i].Account.Client != own.Client:
		return badRequest("the profile %s is for %s, and %s is a session of %s", name, agents[i].Account.Client, label(s.view), own.Client)
	case own.Dir == "":
		return badRequest("the files of %s do not show its account, so no profile is known to fit it; wake it without --agent", label(s.view))
	case agents[i].Account != own:
		return badRequest("the profile %s is for the account %s, and %s is in %s", name, st.accountName(agents[i].Account), label(s.view), st.accountName(own))
	}
	return nil
}
