package codex

import (
	"github.com/ccbus/ccbus/adapters"
	"github.com/ccbus/ccbus/adapters/codex/codexsetup"
	"github.com/ccbus/ccbus/events"
)

// Declaration is Codex's entry in the catalog of clients.
var Declaration = adapters.Declaration{
	Name: events.Codex, Title: "Codex", Command: "codex",
	Dir: ".codex", DirVariable: "CODEX_HOME",
	Variables:         []string{"CODEX_HOME", sqliteVariable},
	IdentityVariables: []string{threadVariable},
	SessionVariables:  []string{"CODEX_SANDBOX*"},
	New:               func(o adapters.Options) adapters.Adapter { return New(o) },
	Setup:             codexsetup.Client,
}
