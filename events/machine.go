package events

import "fmt"

// AllMachines and NoMachines each stand for a whole list of machines, so neither can name one.
const (
	AllMachines Machine = "all"
	NoMachines  Machine = "none"
)

const maxMachineName = 63

// CheckMachineName says why a text cannot name a member of a hub, if it cannot.
func CheckMachineName(name Machine) error {
	switch {
	case !SubjectSafe(name) || len(name) > maxMachineName:
		return fmt.Errorf("%.80q is not a machine name; use 1 to %d of A-Z, a-z, 0-9, _ and -", name, maxMachineName)
	case name == AllMachines || name == NoMachines:
		return fmt.Errorf("%q has a meaning in --accept-from, so it cannot name a machine", name)
	}
	return nil
}
