package projections

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ccbus/ccbus/bus"
)

// The grant lets a member start programs on this machine, with tasks and with `--wake`. A
// member that has it is always accepted too, since it must be able to answer its task's questions.

// Trust is what a machine takes from the other members. Both lists are as AcceptList returns them.
type Trust struct {
	AcceptFrom []bus.Machine `json:"acceptFrom"`
	TasksFrom  []bus.Machine `json:"tasksFrom"`
}

// Changed returns the lists after a request. A grant also accepts its member, and a member that is no longer accepted loses its grant.
func (t Trust) Changed(request bus.AcceptRequest) (_ Trust, err error) {
	if request.AcceptFrom != nil || request.TasksFrom == nil {
		if t.AcceptFrom, err = AcceptList(request.AcceptFrom); err != nil {
			return Trust{}, err
		}
	}
	if request.TasksFrom == nil {
		t.TasksFrom = inBoth(t.TasksFrom, t.AcceptFrom)
		return t, nil
	}
	if t.TasksFrom, err = AcceptList(request.TasksFrom); err != nil {
		return Trust{}, err
	}
	t.AcceptFrom = inEither(t.AcceptFrom, t.TasksFrom)
	return t, nil
}

// Without returns the lists once a member has been revoked. Its grant ends, since the name may be given to another machine.
func (t Trust) Without(revoked bus.Machine) Trust {
	t.TasksFrom = slices.DeleteFunc(append([]bus.Machine{}, t.TasksFrom...), func(m bus.Machine) bool { return m == revoked })
	return t
}

// GrantsByName reports whether a member has the grant under its name, and not only as one of all.
func (st *State) GrantsByName(member bus.Machine) bool {
	return slices.Contains(st.Settings.TasksFrom, member)
}

func inBoth(a, b []bus.Machine) []bus.Machine {
	if slices.Contains(a, bus.Everyone) {
		return b
	}
	return slices.DeleteFunc(append([]bus.Machine{}, a...), func(m bus.Machine) bool { return !Accepts(b, m) })
}

func inEither(a, b []bus.Machine) []bus.Machine {
	list := append(append([]bus.Machine{}, a...), b...)
	if slices.Contains(list, bus.Everyone) {
		return []bus.Machine{bus.Everyone}
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// CheckGranted refuses to start a program for a member that this machine has not given the grant.
func (st *State) CheckGranted(from bus.Machine) error {
	return CheckGrant(st.machine, st.Settings.TasksFrom, from)
}

// CheckGrant is CheckGranted for any owner, whose list of granted members is known.
func CheckGrant(owner bus.Machine, granted []bus.Machine, from bus.Machine) error {
	if Accepts(granted, from) {
		return nil
	}
	return conflict("refused: %s", lacksGrant(owner, granted, from))
}

// lacksGrant names the present grants in its fix, since the flag replaces the list.
func lacksGrant(owner bus.Machine, granted []bus.Machine, from bus.Machine) string {
	var names []string
	for _, name := range inEither(granted, []bus.Machine{from}) {
		names = append(names, string(name))
	}
	return fmt.Sprintf("machine %s does not let %s start programs, as tasks and --wake do; to allow that, run `ccbus accept --tasks %s` on %[1]s",
		owner, from, strings.Join(names, ","))
}
