package projections

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/ccbus/ccbus/bus"
	"github.com/ccbus/ccbus/events"
)

// HubRefusal is a failure to connect to a hub that only a person can mend.
type HubRefusal struct {
	Cause error
	// unknownKey means that a node did not know the key, which another node of a cluster may.
	unknownKey bool
}

func (r HubRefusal) Error() string { return r.Cause.Error() }

// The refusals whose words never vary.
var (
	ErrOtherHub   = HubRefusal{Cause: errors.New("the token was made for another hub than the one at that address")}
	ErrSecondCopy = HubRefusal{Cause: errors.New("another daemon is on the hub under this machine's name, with a copy of its store, so this one stays off it; " +
		"stop one and restart the other, or run `ccbus leave` here and join with a token of its own")}
)

// TokenRevoked is the refusal of a machine that the hub's roster lists as revoked.
func TokenRevoked(name bus.Machine) error {
	return HubRefusal{Cause: fmt.Errorf("the token of %s was revoked; get a new one with `ccbus hub invite %[1]s`", name)}
}

// LoginDenied is the refusal of a machine's key, by a hub or by a team's own cluster.
func LoginDenied(name bus.Machine, team bool, cause error) error {
	if team {
		return HubRefusal{fmt.Errorf("%w; have its administrator add the user that `ccbus hub invite` printed, or give --creds or --nkey", cause), true}
	}
	return HubRefusal{fmt.Errorf("%w: the token of %s was revoked, or that node has not met the rest of its cluster yet", cause, name), true}
}

// PermissionsDenied is the refusal of a machine that can log in, but not use the hub's subjects.
func PermissionsDenied(name bus.Machine, cause error) error {
	return HubRefusal{Cause: fmt.Errorf("the cluster does not give %s the permissions that `ccbus hub invite` printed: %w", name, cause)}
}

// CheckNameFree refuses a name whose last heartbeat came from another store than home, unless that has left.
func CheckNameFree(name bus.Machine, home string, last Heartbeat) error {
	if last.Home == "" || last.Home == home || last.State == HeartbeatLeft {
		return nil
	}
	return HubRefusal{Cause: fmt.Errorf("the name %s is in use: this token has joined from another state folder, which the hub has not seen leave; "+
		"run `ccbus leave` there, or `ccbus hub revoke %[1]s` and invite it again", name)}
}

// CheckJoin says why a request to join cannot be tried. team means that the token is for a team's
// own cluster. memberAs is the name that this machine has under another token, or empty.
func CheckJoin(request bus.JoinRequest, team bool, memberAs bus.Machine) error {
	switch file := request.CredsFile + request.NkeyFile; {
	case memberAs != "":
		return fmt.Errorf("this machine is already a member of a hub, as %s; run `ccbus leave` first", memberAs)
	case request.CredsFile != "" && request.NkeyFile != "":
		return errors.New("give --creds or --nkey, not both")
	case file != "" && !team:
		return errors.New("--creds and --nkey are for a team's own NATS cluster; this token has the key for its hub")
	case file != "" && !filepath.IsAbs(file):
		return fmt.Errorf("%s is not an absolute path", file)
	}
	return nil
}

// JoinFailure gives a failed join its code. A refusal is a bad request, and any other failure may pass.
func JoinFailure(err error) error {
	if errors.As(err, new(HubRefusal)) {
		return bus.Errorf(bus.CodeBadRequest, "%v", err)
	}
	return bus.Errorf(bus.CodeUnavailable, "%v", err)
}

// Accepts reports whether a list of machines to accept covers a machine.
func Accepts(list []bus.Machine, machine bus.Machine) bool {
	return slices.Contains(list, bus.Everyone) || slices.Contains(list, machine)
}

// AcceptList checks a list of machines to accept, and returns it sorted. A name
// need not be a member's yet.
func AcceptList(names []bus.Machine) ([]bus.Machine, error) {
	list := slices.Compact(slices.Sorted(slices.Values(names)))
	if len(list) == 0 || slices.Equal(list, []bus.Machine{events.NoMachines}) {
		return []bus.Machine{}, nil
	}
	if slices.Equal(list, []bus.Machine{bus.Everyone}) {
		return list, nil
	}
	for _, name := range list {
		if name == bus.Everyone || name == events.NoMachines {
			return nil, bus.Errorf(bus.CodeBadRequest, "%q stands alone, and not in a list of machines", name)
		}
		if err := events.CheckMachineName(name); err != nil {
			return nil, bus.Errorf(bus.CodeBadRequest, "%v", err)
		}
	}
	return list, nil
}
