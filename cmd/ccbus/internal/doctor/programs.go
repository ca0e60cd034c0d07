package doctor

import (
	"fmt"

	"github.com/ccbus/ccbus/adapters/catalog"
	"github.com/ccbus/ccbus/adapters/setup"
	"github.com/ccbus/ccbus/config"
)

// checkPrograms names each setting of a client that runs ccbus from a place where it no longer is. It needs no daemon.
func (r *report) checkPrograms(settings config.Config) {
	for _, client := range catalog.Clients {
		for _, dir := range settings.Dirs(string(client.Name)) {
			uses, err := client.Setup.Uses(dir)
			if err != nil {
				r.add(severityWarning, "settings_unreadable", fmt.Sprintf("The settings of %s cannot be checked: %v.", client.Title, err),
					"Mend what it names. Until then `ccbus setup "+string(client.Name)+"` changes nothing.")
			}
			for _, use := range uses {
				if err := setup.CheckProgram(use.Program); err != nil {
					r.add(severityWarning, "program_missing", fmt.Sprintf("The %s in %s runs %s, which %v.", use.What, use.Path, use.Program, err),
						"If ccbus has moved, run `ccbus setup "+string(client.Name)+"` again.")
				}
			}
		}
	}
}
