package copilot

import (
	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/copilot/copilotsetup"
	"github.com/ccbus/ccbus/events"
)

// Declaration is Copilot CLI's entry in the catalog of clients.
var Declaration = adapters.Declaration{
	Name: events.Copilot, Title: "Copilot CLI", Command: "copilot",
	Dir: ".copilot", DirVariable: "COPILOT_HOME",
	IdentityVariables: []string{sessionVariable},
	New:               func(o adapters.Options) adapters.Adapter { return New(o) },
	Setup:             copilotsetup.Client(Extension),
}
