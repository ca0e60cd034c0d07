package doctor

import (
	"fmt"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/display"
	"github.com/ccbus/ccbus/cmd/ccbus/internal/render"
)

const (
	findingHubLinked           findingCode = "hub_linked"
	findingHubUnreachable      findingCode = "hub_unreachable"
	findingHubRefused          findingCode = "hub_refused"
	findingHubProblem          findingCode = "hub_problem"
	findingMachineIncompatible findingCode = "machine_incompatible"
	findingMachineAway         findingCode = "machine_away"
)

func hubFindings(hub *bus.HubStatus, members []bus.Member) []finding {
	switch {
	case hub == nil:
		return nil
	case hub.Link == bus.LinkRefused:
		return []finding{{findingHubRefused, severityError, "This machine is kept off its hub: " + string(hub.Problem) + ".",
			"Mend what it names, or run `ccbus leave`. Local sessions are not affected."}}
	case hub.Link != bus.LinkUp:
		return []finding{{findingHubUnreachable, severityWarning, "The hub is out of reach: " + string(hub.Problem) + ".",
			"Check the network, and that the hub runs. Messages for other machines wait here."}}
	}
	findings := []finding{{findingHubLinked, severityOK,
		fmt.Sprintf("This machine is on a hub of %s, and accepts messages from %s.", display.Count(len(members), "member"), render.MachineNames(hub.AcceptFrom)), ""}}
	if hub.Problem != "" {
		findings = append(findings, finding{findingHubProblem, severityWarning, "The hub fails at " + string(hub.Problem) + ".",
			"Check that most of its nodes run. If a team's cluster has lost its streams, run `ccbus hub attach`."})
	}
	for _, m := range members {
		switch {
		case m.State == bus.MachineIncompatible:
			findings = append(findings, finding{findingMachineIncompatible, severityWarning,
				fmt.Sprintf("Machine %s cannot work with this one: %s.", m.Machine, m.Detail), "Run the same version on both."})
		case m.State != bus.MachineOnline && m.WaitingMail > 0:
			findings = append(findings, finding{findingMachineAway, severityWarning,
				fmt.Sprintf("Machine %s has %s waiting, but %s.", m.Machine, display.Count(m.WaitingMail, "message"), m.Detail),
				bus.Text(fmt.Sprintf("Start ccbus there. If it is not coming back, `ccbus hub revoke %s` nacks those messages.", m.Machine))})
		}
	}
	return findings
}
